"""The two kinds of model that `retrain` makes, and `predict` uses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelaudit.features import Evidence
from labelaudit.training.noise import Noise

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Learnt:
    """`preprocessing` says how a sample becomes the model's input."""

    weights: Weights
    preprocessing: dict[str, Any]
    curve: list[dict[str, Any]]
    test_probabilities: np.ndarray
    delete_checkpoints: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Task:
    """Rows are positions in the evidence's samples; `labels` are class numbers."""

    evidence: Evidence
    labels: np.ndarray
    classes: int
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    noise: Noise
