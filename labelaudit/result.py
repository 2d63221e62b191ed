"""An audit's result, and the tables that users see of it."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.errors import counted
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.decisions import Decisions
from labelaudit.data.samples import DROPPED, NO_LABEL, Samples
from labelaudit.features import Embedded
from labelaudit.features.values import Features
from labelaudit.rate.coverage import Coverage
from labelaudit.rate.estimator import Estimator, Rate
from labelaudit.rate.verdict import Verdict
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.similarity import Groups

COLUMNS = ["rank", "id", "label", "suggested_label", "p_wrong", "loss", "split", "group"]
_SHOWN_ROWS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """The result of an audit.

    Tables are indexed as the dataset is: by a DataFrame's own index, and otherwise by row number.
    The fields are the stages' values, whose arrays have one entry for each of `samples`.

    Attributes:
        noise_rate: The share of wrong training labels: `estimate`, `low` and `high`.
        conclusive: Whether the audit can tell. If not, `reason` says why.
        scores: Every scored sample, worst first.
        suspects: Those of them whose label is probably wrong.
        duplicates: Each sample that has a copy or a near-copy.
        skipped: Each sample that was not scored, and why.
        removed: The rows that a cleaned manifest lacks.
    """

    dataset: Dataset
    settings: Settings
    estimator: Estimator
    decisions: Decisions
    embedded: Embedded  # As the decisions leave it.
    given_labels: np.ndarray  # Before the decisions.
    classes: np.ndarray  # The names of the class numbers in `label_scores`.
    training: np.ndarray  # Trained from, which held-out rows are too if there are no others.
    groups: Groups
    label_scores: LabelScores
    verdict: Verdict

    @property
    def samples(self) -> Samples:
        return self.embedded.samples

    @property
    def features(self) -> Features:
        return self.embedded.features

    @property
    def noise_rate(self) -> Rate:
        return self.verdict.noise_rate

    @property
    def split_rates(self) -> dict[str, Rate]:
        return self.verdict.split_rates

    @property
    def reason(self) -> str | None:
        return self.verdict.reason

    @property
    def conclusive(self) -> bool:
        return self.reason is None

    @property
    def may_remove(self) -> bool:
        """Whether suspects may be acted on: by a verdict, or by the user's own cut."""
        return self.conclusive or self.settings.forget_rate is not None

    @cached_property
    def reviewed(self) -> np.ndarray:
        return self.decisions.reviewed(self.samples.rows)

    @property
    def unassessed(self) -> np.ndarray:
        """Judged by neither the model nor a person."""
        return ~self.label_scores.assessed & ~self.reviewed

    @property
    def removable(self) -> np.ndarray:
        """The suspects that cleaning acts on: never held-out rows, and none without a verdict."""
        return self.verdict.suspect & ~self.samples.held_out & self.may_remove

    @property
    def removed_rows(self) -> list[int]:
        return sorted([*self.samples.rows[self.removable].tolist(), *self.decisions.dropped])

    @property
    def removed(self) -> list[Any]:
        return self.dataset.table.index[self.removed_rows].tolist()

    @cached_property
    def loss(self) -> np.ndarray:
        """A label that a person has settled is right."""
        loss = self.label_scores.loss
        return np.where(self.reviewed, min(loss[self.training].min(), 0), loss)

    @cached_property
    def ranking(self) -> np.ndarray:
        """Places in `samples`, worst first."""
        return np.lexsort((-self.loss, ~self.verdict.suspect))

    @cached_property
    def suggested_labels(self) -> np.ndarray:
        suggested = self.classes[self.label_scores.suggested]
        return np.where(self.reviewed, self.samples.labels, suggested)

    @property
    def scores(self) -> pd.DataFrame:
        return self.table_of(len(self.samples))

    @property
    def suspects(self) -> pd.DataFrame:
        return self.table_of(int(self.verdict.suspect.sum()))[COLUMNS]

    def table_of(self, count: int) -> pd.DataFrame:
        """The worst `count` samples."""
        places = self.ranking[:count]
        samples = self.samples[places]
        values = (
            np.arange(1, len(places) + 1),
            samples.ids,
            samples.labels,
            self.suggested_labels[places],
            self.label_scores.p_wrong[places] * ~self.reviewed[places],
            self.loss[places],
            samples.splits,
            samples.groups,
            self.verdict.suspect[places],
        )
        return self._table(samples.rows, dict(zip([*COLUMNS, "suspect"], values, strict=True)))

    @property
    def skipped(self) -> pd.DataFrame:
        skipped = self.embedded.skipped
        ids = self.dataset.samples.ids[skipped.rows]
        return self._table(skipped.rows, {"id": ids, "reason": skipped.reasons})

    @property
    def duplicates(self) -> pd.DataFrame:
        copies = self.samples[self.groups.has_copy]
        sets = pd.factorize(self.groups.copy_sets[self.groups.has_copy])[0] + 1
        columns = {
            "cluster": sets,
            "id": copies.ids,
            "label": copies.labels,
            "split": copies.splits,
        }
        return self._table(copies.rows, columns).sort_values("cluster", kind="stable")

    @property
    def coverage(self) -> Coverage:
        skipped = self.embedded.skipped
        reasons = pd.Series(skipped.reasons, dtype=object)
        blank = int(reasons.str.startswith(NO_LABEL).sum())
        unreadable = int(skipped.unreadable.sum())
        dropped = int((reasons == DROPPED).sum())
        return Coverage(
            covered=int((self.training & ~self.unassessed).sum()),
            blank=blank,
            held_out=int((~self.training).sum()),
            unassessed=int((self.training & self.unassessed).sum()),
            other=len(skipped) - blank - unreadable - dropped,
            unreadable=unreadable,
        )

    def headline(self) -> list[str]:
        if self.reason:
            return ["Cannot tell how many labels are wrong.", self.reason]
        return [f"Noise rate: {self.noise_rate}", str(self.coverage)]

    def __repr__(self) -> str:
        suspects = f"{counted(int(self.verdict.suspect.sum()), 'suspect')} in {len(self.samples):,}"
        return "\n".join([*self.headline(), f"{suspects} samples."])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in repr(self).split("\n"))
        return lines + self.suspects.head(_SHOWN_ROWS).to_html()

    def _table(self, rows: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        series = {name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()}
        return pd.DataFrame(series).set_axis(self.dataset.table.index[rows])
