"""What an audit tells a training method."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Noise:
    """`rate` is 0 when the audit cannot tell. The flags are by row."""

    rate: float
    forget_rate: float | None  # The user's own.
    suspect: np.ndarray
    reviewed: np.ndarray
    droppable: np.ndarray
    model_can_tell: bool = False  # Wrong labels from hard images, without a review.

    @property
    def assumed(self) -> float:
        return self.rate if self.forget_rate is None else self.forget_rate

    def keep(self, rows: np.ndarray, scores: np.ndarray, forget_rate: float) -> np.ndarray:
        """The rows left when those with the highest scores are forgotten."""
        worst = np.argsort(-scores[rows], kind="stable")[: forgotten(len(rows), forget_rate)]
        return np.delete(rows, worst[self.droppable[rows[worst]]])


def forgotten(rows: int, forget_rate: float) -> int:
    return rows - math.floor((1 - forget_rate) * rows + 1e-9)


def forget_rate_for(rate: float) -> float:
    """A little under the estimate, as in Li and Tarroni's release."""
    return 0.8 * min(max(rate, 0), 0.5)
