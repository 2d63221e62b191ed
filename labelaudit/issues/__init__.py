"""All that deserves a reviewer's look, in the order of review. One small detector a kind."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from labelaudit.core.columns import Columns

Kind = Literal["conflict", "suspect", "doubtful"]
KINDS = get_args(Kind)


@dataclass(frozen=True)
class Issues(Columns):
    """One entry for each sample and kind."""

    places: np.ndarray  # Among the audit's samples.
    kinds: np.ndarray
    details: np.ndarray

    @classmethod
    def of(cls, kind: Kind, places: np.ndarray, details: np.ndarray | str) -> "Issues":
        return cls(places, *(np.full(len(places), text, object) for text in (kind, details)))
