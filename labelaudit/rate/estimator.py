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


@dataclass(frozen=True)
class Rate:
    """The share of wrong labels, with its 90% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimator:
    loss_kind: str
    binning: Binning
    weights: list[float]  # One for each bin's share, then log N, log classes and the intercept.
    samples_range: list[int]
    classes_range: list[int]
    below: list[float]  # The interval's reach on each side, as weights on `spread_terms`.
    above: list[float]
    fitted_on: dict[str, Any]

    def rate(self, counts: np.ndarray, samples: int, classes: int) -> Rate:
        """`samples` counts distinct images. It and `classes` are clamped to the fitted range."""
        inputs = regression_inputs(
            counts, median([samples, *self.samples_range]), median([classes, *self.classes_range])
        )
        estimate = float(np.clip(inputs @ self.weights, 0, 1))
        terms = spread_terms(counts, self.binning, samples, estimate)
        low, high = estimate - terms @ self.below, estimate + terms @ self.above
        return Rate(*(round(float(np.clip(x, 0, 1)), 5) for x in (estimate, low, high)))

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT} | asdict(self), indent=1) + "\n"


def regression_inputs(counts: np.ndarray, samples: float, classes: float) -> np.ndarray:
    return np.r_[counts / counts.sum(), np.log(samples), np.log(classes), 1]


def spread_terms(counts: np.ndarray, binning: Binning, samples: int, rate: float) -> np.ndarray:
    """What makes an estimate uncertain: labels that could go either way, and few samples."""
    p_wrong = binning.p_wrong()
    undecided = counts @ (p_wrong * (1 - p_wrong)) / counts.sum()
    by_chance = np.sqrt(np.array([1, undecided]) / samples)
    return np.r_[1, rate, undecided, undecided**2, by_chance, 1 / samples]


def load_estimator(path: PathLike | None, loss_kind: str) -> Estimator:
    """The user's file, or else the bundled estimator for this kind of loss."""
    model = loss_kind.partition("-")[0]
    file = Path(path) if path else resources.files("labelaudit.estimators") / f"{model}.json"
    try:
        fields = json.loads(file.read_bytes())
        if (version := fields.pop("format")) != FORMAT:
            raise InputError(f"{file} has format {version}. Upgrade labelaudit to read it.")
        estimator = Estimator(**fields | {"binning": Binning(**fields["binning"])})
        estimator.rate(np.ones(estimator.binning.bins), 1, 2)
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
