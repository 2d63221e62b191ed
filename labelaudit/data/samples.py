"""A dataset's rows as arrays, and those that cannot be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns
from labelaudit.data.pixels import Source
from labelaudit.data.splits import is_test, training_splits

NO_LABEL, DROPPED = "no label", "dropped in review"


@dataclass(frozen=True)
class Samples(Columns):
    rows: np.ndarray  # In the manifest, from 0. This, and never the id, says which row is meant.
    ids: np.ndarray
    labels: np.ndarray
    splits: np.ndarray
    groups: np.ndarray  # Patients, or blank.
    held_out: np.ndarray  # In a split that is never cleaned.
    sources: np.ndarray  # Where the pixels lie, or None.

    @classmethod
    def of(
        cls,
        ids: Sequence[str],
        labels: Sequence[str],
        sources: Sequence[Source | None],
        splits: Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
    ) -> "Samples":
        blank = [""] * len(ids)
        names = objects(splits or blank)
        held_out = ~is_in(names, training_splits(pd.unique(names)))
        texts = (objects(ids), objects(labels), names, objects(groups or blank))
        return cls(np.arange(len(ids)), *texts, held_out, objects(sources))

    def in_one_split(self, name: str) -> "Samples":
        held_out = np.full(len(self), not training_splits([name]))
        return replace(self, splits=np.full(len(self), name, object), held_out=held_out)


def training_mask(samples: Samples) -> np.ndarray:
    """The rows to learn from. If all are held out, the validation rows; failing those, the test."""
    if not samples.held_out.all():
        return ~samples.held_out
    test = is_in(samples.splits, [*filter(is_test, pd.unique(samples.splits))])
    return ~test | test.all()


@dataclass(frozen=True)
class Skipped(Columns):
    """Rows that are not scored, in the manifest's order."""

    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    reasons: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    unreadable: np.ndarray = field(default_factory=lambda: np.empty(0, bool))

    def plus(
        self, rows: np.ndarray, reasons: np.ndarray | str, *, unreadable: bool = False
    ) -> "Skipped":
        """A row that was skipped before takes its new reason."""
        both = Skipped(
            np.r_[rows, self.rows].astype(int),
            np.r_[np.full(len(rows), reasons, object), self.reasons],
            np.r_[np.full(len(rows), unreadable), self.unreadable],
        )
        return both[np.unique(both.rows, return_index=True)[1]]


def objects(values: Sequence[object]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def is_in(texts: np.ndarray, wanted: Sequence[str] | np.ndarray) -> np.ndarray:
    """As `np.isin`, which is quadratic on text."""
    return pd.Index(texts, object).isin(wanted)
