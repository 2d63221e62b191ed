"""The noise rate of a set of rows: the regression's estimate, inside what the labels allow.

People err on hard images, so images and labels alone cannot say how many of the model's
disagreements are errors. The interval therefore reaches from the plain errors to the disagreements.
"""

from dataclasses import dataclass

import numpy as np

from labelaudit.rate.estimator import Estimator
from labelaudit.rate.histogram import histogram_of
from labelaudit.scoring.label_scores import LabelScores

# How far it reaches past each, as a share of the gap between them. The head learns systematic
# errors and agrees with some, so it reaches further upwards.
_BELOW, _ABOVE = 0.1, 0.4


@dataclass(frozen=True)
class Rate:
    """The share of wrong labels, with its 90% interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: float, low: float, high: float) -> "Rate":
        return cls(*(round(float(np.clip(value, 0, 1)), 5) for value in (estimate, low, high)))

    def __str__(self) -> str:
        return f"{self.low:.1%} to {self.high:.1%} (90% interval), most likely {self.estimate:.1%}"


def rate_of(scores: LabelScores, classes: int, estimator: Estimator) -> Rate:
    """Of the assessed rows. With too few of them it is a guess about all, and bounds nothing."""
    histogram = histogram_of(scores, classes, estimator.binning)
    estimate = estimator.estimate(histogram)
    if not histogram.recognised:
        return Rate.of(estimate, 0, 1)
    assessed = scores[scores.assessed]
    outside_overlap = assessed.p_wrong * ~assessed.in_overlap
    plain = min(assessed.plain_rate.mean(), outside_overlap.mean())
    return interval_around(estimate, plain, assessed.disputed.mean(), histogram.samples)


def interval_around(estimate: float, plain: float, disputed: float, samples: int) -> Rate:
    low, high = min(plain, estimate), max(disputed, estimate)
    chance = np.sqrt(high / samples) + 1 / samples
    return Rate.of(
        estimate, low - _BELOW * (high - low) - chance, high + _ABOVE * (high - low) + chance
    )
