"""The two kinds of model that `retrain` saves and `predict` uses: a head, or a whole network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelaudit.data.samples import Samples
from labelaudit.features.values import Features
from labelaudit.similarity import Groups
from labelaudit.training.models.file import Preprocessing, Weights
from labelaudit.training.noise import Noise


@dataclass(frozen=True)
class Task:
    """What to learn. `training`, `validation` and `test` are places in `samples`."""

    samples: Samples
    features: Features
    groups: Groups
    labels: np.ndarray  # Class numbers.
    classes: int
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    noise: Noise
    seed: int


@dataclass(frozen=True)
class Trained:
    weights: Weights
    preprocessing: Preprocessing
    curve: list[dict[str, Any]]
    test_probabilities: np.ndarray
    delete_checkpoints: Callable[[], None] = lambda: None
