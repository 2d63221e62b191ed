"""The noise layer's parameters, and the transition matrix that they stand for."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Parameters(NamedTuple):
    log_slope: np.ndarray
    bias: np.ndarray
    shared_rate: np.ndarray  # Logits, like those below.
    class_rates: np.ndarray
    destinations: np.ndarray
    tilt: np.ndarray


def highest_rate(classes: int) -> float:
    return min(0.95 * (classes - 1) / classes, 0.7)


def transition_of(parameters: Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrix, each class's flip rate, and the shares in which its errors fall."""
    classes = len(parameters.bias)
    rates = highest_rate(classes) * expit(parameters.shared_rate + parameters.class_rates) + 1e-9
    shares = softmax(parameters.destinations - 1e9 * np.eye(classes))
    return shares * rates[:, None] + np.diag(1 - rates), rates, shares


def softmax(logits: np.ndarray) -> np.ndarray:
    values = logits - logits.max(axis=1, keepdims=True)
    # The floor keeps products out of the denormal range, where arithmetic crawls.
    np.exp(np.maximum(values, -40, out=values), out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values


def flat(parameters: Parameters) -> np.ndarray:
    return np.concatenate([part.ravel() for part in parameters])
