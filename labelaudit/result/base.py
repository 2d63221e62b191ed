"""What every audit has, however many findings it is of: the images, and what is wrong with them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from labelaudit.core.errors import counted
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.decisions import Decisions
from labelaudit.data.samples import Samples, is_in
from labelaudit.features import Embedded
from labelaudit.features.values import Features, Probabilities
from labelaudit.issues import DatasetWarning, Issues
from labelaudit.issues.inspection import Inspection
from labelaudit.issues.leaks import find_leaks
from labelaudit.issues.shift import find_shifts
from labelaudit.similarity import Groups

if TYPE_CHECKING:
    from labelaudit.result.single import Audit

_SHOWN_ROWS = 10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BaseAudit(ABC):
    dataset: Dataset
    settings: Settings
    decisions: Decisions
    embedded: Embedded  # As the decisions leave it.
    training: np.ndarray  # Trained from, which held-out rows are too if there are no others.
    groups: Groups
    inspection: Inspection

    @property
    @abstractmethod
    def parts(self) -> Sequence["Audit"]:
        """An audit for each label that a sample has."""

    @property
    @abstractmethod
    def suspects(self) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def removed_rows(self) -> list[int]: ...

    @abstractmethod
    def headline(self) -> list[str]: ...

    @property
    def samples(self) -> Samples:
        return self.embedded.samples

    @property
    def features(self) -> Features:
        return self.embedded.features

    @cached_property
    def reviewed(self) -> np.ndarray:
        return self.decisions.reviewed(self.samples.rows)

    @property
    def removed(self) -> list[Any]:
        return self.dataset.table.index[self.removed_rows].tolist()

    @cached_property
    def flaws(self) -> Issues:
        """The leaks, and the unreviewed outliers and images of low quality."""
        odd = self.inspection.odd_images
        leaks = find_leaks(self.samples, self.groups.version_sets, self.training)
        return Issues.join([leaks, odd[~self.reviewed[odd.places]]])

    def rows_with(self, *kinds: str) -> np.ndarray:
        """The rows that have an issue of these kinds."""
        lists = [(self, self.flaws), *((part, part.label_issues) for part in self.parts)]
        rows = (own.samples.rows[found.places[is_in(found.kinds, kinds)]] for own, found in lists)
        return np.unique(np.concatenate([*rows]))

    @cached_property
    def warnings(self) -> list[DatasetWarning]:
        shortcuts = [each for part in self.parts for each in part.shortcuts.warnings]
        if isinstance(self.features, Probabilities):
            return shortcuts
        parts = self.samples, self.features, self.groups.cv_groups
        shifts = find_shifts(*parts, "split", self.samples.splits, self.training)
        for column, values in self.inspection.attributes.items():
            if not (values == self.samples.splits).all():
                shifts += find_shifts(*parts, column, values, values == pd.Series(values).mode()[0])
        return [*shifts, *shortcuts]

    @cached_property
    def set_numbers(self) -> np.ndarray:
        """The sets of copies, numbered from 1 as users see them. 0 is no set."""
        numbers, has_copy = np.zeros(len(self.samples), int), self.groups.has_copy
        numbers[has_copy] = pd.factorize(self.groups.version_sets[has_copy])[0] + 1
        return numbers

    @property
    def issues(self) -> pd.DataFrame:
        tables = [part.listed(part.label_issues) for part in self.parts]
        table = self._joined([*tables, self.listed(self.flaws)])
        sets = pd.Series(self.set_numbers, self.samples.rows, "Int64").replace(0, pd.NA)
        table = table.assign(set=sets.loc[table["set"]].array)
        table.insert(0, "rank", np.arange(1, len(table) + 1))
        return table

    def listed(self, found: Issues) -> pd.DataFrame:
        """With each row's number in `set`."""
        samples = self.samples[found.places]
        columns = {
            "kind": found.kinds,
            "id": samples.ids,
            "label": samples.labels,
            "suggested_label": np.full(len(found), "", object),
            "score": found.scores,
            "set": samples.rows,
            "split": samples.splits,
            "group": samples.groups,
            "detail": found.details,
        }
        return self._table(samples.rows, columns)

    def _joined(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """The issues of each part, and then the flaws, in the order of review."""
        return pd.concat(tables)

    @property
    def skipped(self) -> pd.DataFrame:
        skipped = self.embedded.skipped
        ids = self.dataset.samples.ids[skipped.rows]
        return self._table(skipped.rows, {"id": ids, "reason": skipped.reasons})

    @property
    def duplicates(self) -> pd.DataFrame:
        copies = self.samples[self.groups.has_copy]
        columns = {
            "cluster": self.set_numbers[self.groups.has_copy],
            "id": copies.ids,
            "label": copies.labels,
            "split": copies.splits,
        }
        return self._table(copies.rows, columns).sort_values("cluster", kind="stable")

    def __repr__(self) -> str:
        suspects = counted(sum(int(part.flags.suspect.sum()) for part in self.parts), "suspect")
        return "\n".join([*self.headline(), f"{suspects} in {len(self.samples):,} samples."])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in repr(self).split("\n"))
        return lines + self.suspects.head(_SHOWN_ROWS).to_html()

    def _table(self, rows: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        series = {name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()}
        return pd.DataFrame(series).set_axis(self.dataset.table.index[rows])
