"""The linear regression from a loss histogram, N and the class count to the noise rate."""

import hashlib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from labelaudit.core.errors import InputError
from labelaudit.core.formats import Fields, Format
from labelaudit.core.options import PathLike
from labelaudit.rate.histogram import Binning, LossHistogram
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.scoring.suspects import worst
from labelaudit.training.noise import forget_rate_for, forgotten

# An estimator holds only for the kind of loss that it was fitted on.
LOSS_KINDS = {"probe": "probe-posterior-3", "network": "network-compact-2"}


@dataclass(frozen=True)
class Estimator:
    loss_kind: str
    binning: Binning
    weights: list[float]  # One for each bin's share, then log N, log classes and the intercept.
    samples_range: list[int]
    classes_range: list[int]
    fitted_on: dict[str, Any]

    def estimate(self, histogram: LossHistogram) -> float:
        """N and the class count are clamped to the fitted range."""
        samples = median([histogram.samples, *self.samples_range])
        classes = median([histogram.classes, *self.classes_range])
        inputs = regression_inputs(histogram.counts, samples, classes)
        return float(np.clip(inputs @ self.weights, 0, 1))

    def likely_errors(self, scores: LabelScores, estimate: float) -> np.ndarray:
        """The worst rows, as many as the estimate says. Li and Tarroni stay a little under it."""
        rows = int(scores.assessed.sum())
        if self.loss_kind == LOSS_KINDS["network"]:
            return worst(scores.loss, scores.assessed, forgotten(rows, forget_rate_for(estimate)))
        return worst(scores.loss, scores.assessed & (scores.p_wrong > 0.5), estimate * rows)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.weights).encode()).hexdigest()[:16]

    def to_json(self) -> str:
        return _FORMAT.dumps(self, indent=1) + "\n"


def _from_format_1(old: Fields) -> Fields:
    """It had an interval of its own. Its probe's losses were -ln(1 - p_wrong), as today's are."""
    kind = old["loss_kind"].replace("probe-posterior-2", "probe-posterior-3")
    kept = {n: value for n, value in old.items() if n not in ("below", "above", "most_undecided")}
    return kept | {"loss_kind": kind}


_FORMAT = Format(Estimator, "an estimator", "Make one with fit-estimator.", {1: _from_format_1})


def regression_inputs(counts: np.ndarray, samples: float, classes: float) -> np.ndarray:
    return np.r_[counts / counts.sum(), np.log(samples), np.log(classes), 1]


def load_estimator(path: PathLike | None, model: str) -> Estimator:
    """The user's file, or else the bundled estimator for this model."""
    file = Path(path or str(resources.files("labelaudit.estimators") / f"{model}.json"))
    estimator = _FORMAT.read(file)
    if estimator.loss_kind != LOSS_KINDS[model]:
        raise InputError(
            f"{file} was fitted on another kind of loss ({estimator.loss_kind}, not "
            f"{LOSS_KINDS[model]}). Fit one for this model with fit-estimator."
        )
    if len(estimator.weights) != estimator.binning.bins + 3:
        raise _FORMAT.refusal(file, " (it needs a weight for each bin, and three more)")
    return estimator
