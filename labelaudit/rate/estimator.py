"""The linear regression from a loss histogram, N and the class count to the noise rate."""

import json
from dataclasses import asdict, dataclass
from importlib import resources
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from labelaudit.core.errors import InputError
from labelaudit.core.settings import PathLike
from labelaudit.rate.histogram import Binning

FORMAT = 1
_USELESS_REACH = 0.12


@dataclass(frozen=True)
class Rate:
    """The share of wrong labels, with its 90% interval."""

    estimate: float
    low: float
    high: float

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

    def rate(self, counts: np.ndarray, samples: int, classes: int, overlap: float) -> Rate:
        """`samples` counts distinct images. It and `classes` are clamped to the fitted range."""
        inputs = regression_inputs(
            counts, median([samples, *self.samples_range]), median([classes, *self.classes_range])
        )
        estimate = float(np.clip(inputs @ self.weights, 0, 1))
        undecided = self.binning.undecided(counts)
        terms = spread_terms(undecided, overlap, samples, classes, estimate)
        # No estimate is good to the last few samples.
        below, above = (terms @ side + 3 / samples + 0.001 for side in (self.below, self.above))
        if undecided > self.most_undecided or max(below, above) > _USELESS_REACH:
            return Rate(round(estimate, 5), 0.0, 1.0)
        low, high = estimate - below, estimate + above
        return Rate(*(round(float(np.clip(x, 0, 1)), 5) for x in (estimate, low, high)))

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT} | asdict(self), indent=1) + "\n"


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


def load_estimator(path: PathLike | None, loss_kind: str) -> Estimator:
    """The user's file, or else the bundled estimator for this kind of loss."""
    model = loss_kind.partition("-")[0]
    file = Path(path) if path else resources.files("labelaudit.estimators") / f"{model}.json"
    try:
        fields = json.loads(file.read_bytes())
        if (version := fields.pop("format")) != FORMAT:
            raise InputError(f"{file} has format {version}. Upgrade labelaudit to read it.")
        estimator = Estimator(**fields | {"binning": Binning(**fields["binning"])})
        estimator.rate(np.ones(estimator.binning.bins), 1, 2, 0)
    except OSError as error:
        raise InputError(f"Cannot read the estimator {file}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(f"{file} is not an estimator. Make one with fit-estimator.") from None
    if estimator.loss_kind != loss_kind:
        raise InputError(
            f"{file} was fitted on another kind of loss ({estimator.loss_kind}, not {loss_kind}). "
            "Fit one for this model with fit-estimator."
        )
    return estimator
