"""The linear regression from a loss histogram, N and the class count to the noise rate."""

import hashlib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from labelaudit.core.errors import InputError
from labelaudit.core.formats import Format
from labelaudit.core.options import PathLike
from labelaudit.rate.histogram import Binning, LossHistogram
from labelaudit.training.noise import forget_rate_for, forgotten

# An estimator holds only for the kind of loss that it was fitted on.
LOSS_KINDS = {"probe": "probe-posterior-2", "network": "network-compact-2"}
_USELESS_REACH = 0.12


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
        return f"{self.estimate:.1%} (90% interval {self.low:.1%} to {self.high:.1%})"

    @property
    def is_bounded(self) -> bool:
        """An estimate that could be far off gets the interval 0 to 1."""
        return self.high - self.low < 1


@dataclass(frozen=True)
class Estimator:
    loss_kind: str
    binning: Binning
    weights: list[float]  # One for each bin's share, then log N, log classes and the intercept.
    samples_range: list[int]
    classes_range: list[int]
    below: list[float]  # The interval's reach on each side, as weights on `spread_terms`.
    above: list[float]
    most_undecided: float  # Past this, the estimate may be all hard images and no wrong labels.
    fitted_on: dict[str, Any]

    def rate(self, histogram: LossHistogram) -> Rate:
        """N and the class count are clamped to the fitted range."""
        counts, samples, classes = histogram.counts, histogram.samples, histogram.classes
        inputs = regression_inputs(
            counts, median([samples, *self.samples_range]), median([classes, *self.classes_range])
        )
        estimate = float(np.clip(inputs @ self.weights, 0, 1))
        undecided = self.binning.undecided(counts)
        terms = spread_terms(undecided, histogram.overlap, samples, classes, estimate)
        # No estimate is good to the last few samples.
        below, above = (terms @ side + 3 / samples + 0.001 for side in (self.below, self.above))
        useless = undecided > self.most_undecided or max(below, above) > _USELESS_REACH
        if useless or not histogram.recognised:
            return Rate.of(estimate, 0, 1)
        return Rate.of(estimate, estimate - below, estimate + above)

    def suspects(self, rate: Rate, rows: int) -> int:
        """How many of the worst rows to flag. Li and Tarroni stay a little under their rate."""
        if self.loss_kind == LOSS_KINDS["network"]:
            return forgotten(rows, forget_rate_for(rate.estimate))
        return round(rate.estimate * rows)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.weights).encode()).hexdigest()[:16]

    def to_json(self) -> str:
        return _FORMAT.dumps(self, indent=1) + "\n"


_FORMAT = Format(Estimator, "an estimator", "Make one with fit-estimator.")


def regression_inputs(counts: np.ndarray, samples: float, classes: float) -> np.ndarray:
    return np.r_[counts / counts.sum(), np.log(samples), np.log(classes), 1]


def spread_terms(
    undecided: float, overlap: float, samples: int, classes: int, rate: float
) -> np.ndarray:
    """What makes an estimate uncertain: labels that could go either way, and few samples.

    Errors on look-alike images also hide where classes overlap, most of all between few classes.
    """
    by_chance = np.sqrt(np.array([1, undecided]) / samples)
    return np.r_[
        1,
        rate,
        undecided,
        undecided**2,
        by_chance,
        overlap / max(classes - 1, 1) ** np.array([0.5, 1]),
    ]


def load_estimator(path: PathLike | None, model: str) -> Estimator:
    """The user's file, or else the bundled estimator for this model."""
    file = Path(path or str(resources.files("labelaudit.estimators") / f"{model}.json"))
    estimator = _FORMAT.read(file)
    if estimator.loss_kind != LOSS_KINDS[model]:
        raise InputError(
            f"{file} was fitted on another kind of loss ({estimator.loss_kind}, not "
            f"{LOSS_KINDS[model]}). Fit one for this model with fit-estimator."
        )
    try:
        estimator.rate(LossHistogram(1, 2, 0, True, np.ones(estimator.binning.bins)))
    except ValueError:  # Its lists have the wrong lengths.
        raise _FORMAT.refusal(file) from None
    return estimator
