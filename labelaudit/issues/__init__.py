"""All that deserves a reviewer's look, in the order of review. One small detector a kind."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from labelaudit.core.columns import Columns

Kind = Literal["conflict", "suspect", "doubtful", "leak", "outlier", "quality"]
KINDS = get_args(Kind)
LABEL_KINDS, FLAW_KINDS = KINDS[:3], KINDS[3:]  # A flaw says nothing of the label.


@dataclass(frozen=True)
class Issues(Columns):
    """One entry for each sample and kind."""

    places: np.ndarray  # Among the audit's samples.
    kinds: np.ndarray
    details: np.ndarray
    scores: np.ndarray  # Higher is worse.

    @classmethod
    def of(
        cls,
        kind: Kind,
        places: np.ndarray,
        details: np.ndarray | str,
        scores: np.ndarray | float = np.nan,
    ) -> "Issues":
        kinds, details = (np.full(len(places), text, object) for text in (kind, details))
        return cls(places, kinds, details, np.full(len(places), scores, float))

    def among(self, kept: np.ndarray) -> "Issues":
        """Those of the `kept` samples, which are numbered afresh."""
        left = self[kept[self.places]]
        return Issues((kept.cumsum() - 1)[left.places], left.kinds, left.details, left.scores)


@dataclass(frozen=True)
class DatasetWarning:
    """Of the dataset as a whole, and of no sample in particular."""

    kind: Literal["shift", "shortcut"]
    column: str
    message: str
    samples: int  # How many it touches.
    share: float  # Of their split, or of the dataset.
    examples: dict[str, list[int]]  # Rows to show side by side, by caption. The best come first.
