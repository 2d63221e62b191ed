"""The likelihood of the given labels, and its maximum under Gaussian priors.

With u the standardised scores of an image, z its true class and y its given label:

    P(z | u)    = softmax(slopes * u + biases)[z]
    P(y | z, u) = T[z, y] * pull[y] / sum_k T[z, k] * pull[k],    pull = softmax(tilt * u)

T is the transition matrix. A tilt sends errors towards the classes that the image resembles.
Arrays are classes x rows, since NumPy is slow along an axis as short as a few classes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

# From parameters to the log-likelihood and its gradient.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True)
class Layer:
    """A softmax for the true class, followed by label noise."""

    slopes: np.ndarray
    biases: np.ndarray
    noise: np.ndarray  # The argument of `transition_matrix`.
    tilt: float = 0.0

    def logits(self, scores: np.ndarray) -> np.ndarray:
        slopes, biases = np.array([self.slopes, self.biases], np.float32)[:, :, None]
        return slopes * scores + biases


class Likelihood:
    """Of `labels`, with the parts of a layer that do not depend on its noise computed once."""

    def __init__(self, layer: Layer, scores: np.ndarray, labels: np.ndarray) -> None:
        self.prior = softmax(layer.logits(scores))
        self._pull = softmax(np.float32(layer.tilt) * scores) if layer.tilt else None
        self._labels, self._rows = labels, np.arange(len(labels))

    def posterior(self, noise: np.ndarray) -> tuple[np.ndarray, float]:
        """P(z | u, y) for each row, and the log-likelihood of all the labels."""
        matrix = transition_matrix(noise, len(self.prior))[0]
        joint = self.prior * matrix.take(self._labels, axis=1)
        if self._pull is not None:
            self._totals = matrix @ self._pull
            joint *= self._pull[self._labels, self._rows] / self._totals
        evidence = joint.sum(axis=0) + 1e-36
        return joint / evidence, float(np.log(evidence).sum(dtype=np.float64))

    def gradient(self, noise: np.ndarray, posterior: np.ndarray) -> np.ndarray:
        """By `noise`, for which `posterior` must have been the last call."""
        matrix, rates, destinations = transition_matrix(noise, len(self.prior))
        ones = np.ones(len(self._labels), np.float32)
        one_hot = sparse.csc_array((ones, (self._labels, self._rows)), shape=posterior.shape)
        by_log_entry = (one_hot @ posterior.T).T.astype(np.float64)
        if self._pull is not None:
            by_log_entry -= matrix * ((posterior / self._totals) @ self._pull.T)
        kept = np.diag(by_log_entry)
        by_flip = by_log_entry - np.diag(kept)
        flips = by_flip.sum(axis=1)
        by_rate = (flips - kept * rates / (1 - rates)) * (1 - rates / highest_rate(len(rates)))
        return np.r_[by_rate.sum(), by_rate, (by_flip - destinations * flips[:, None]).ravel()]


def transition_matrix(noise: np.ndarray, classes: int) -> tuple[np.ndarray, ...]:
    """The matrix, each class's noise rate, and the shares in which its errors fall on the labels.

    `noise` holds logits: of the shared rate, each class's offset from it, and the shares.
    """
    shared, offsets, shares = np.split(noise, [1, 1 + classes])
    rates = highest_rate(classes) * expit(shared + offsets) + 1e-9
    destinations = softmax(shares.reshape(classes, classes).T - 1e9 * np.eye(classes)).T
    matrix = destinations * rates[:, None] + np.diag(1 - rates)
    return matrix.astype(np.float32), rates, destinations


def highest_rate(classes: int) -> float:
    """Just below the rate at which labels say nothing of the class."""
    return min(0.95 * (classes - 1) / classes, 0.7)


def untilted_layer(parameters: np.ndarray, classes: int) -> Layer:
    """From a log slope, each class's offset from it, each class's threshold, and the noise."""
    shared, offsets, thresholds, noise = np.split(parameters, [1, 1 + classes, 1 + 2 * classes])
    slope = np.exp(shared.clip(max=8))
    return Layer(slope * np.exp(offsets), -slope * thresholds, noise)


def untilted_objective(scores: np.ndarray, labels: np.ndarray) -> Objective:
    """Of the argument of `untilted_layer`."""

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        layer = untilted_layer(parameters, len(scores))
        likelihood = Likelihood(layer, scores, labels)
        posterior, value = likelihood.posterior(layer.noise)
        by_logit = posterior - likelihood.prior
        by_offset = layer.slopes * np.einsum("kn,kn->k", by_logit, scores)
        by_bias = by_logit.sum(axis=1)
        return value, np.r_[
            by_offset.sum() + by_bias @ layer.biases,
            by_offset,
            -np.exp(min(parameters[0], 8)) * by_bias,
            likelihood.gradient(layer.noise, posterior),
        ]

    return objective


def noise_objective(likelihood: Likelihood) -> Objective:
    """Of the noise alone."""

    def objective(noise: np.ndarray) -> tuple[float, np.ndarray]:
        posterior, value = likelihood.posterior(noise)
        return value, likelihood.gradient(noise, posterior)

    return objective


def maximum_a_posteriori(
    objective: Objective, start: np.ndarray, mean: np.ndarray, sd: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """Scaled by the objective's rough `curvature`, L-BFGS needs dozens of steps, not hundreds."""
    scale = (curvature + sd**-2) ** -0.5

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(point * scale)
        deviation = (point * scale - mean) / sd
        return deviation @ deviation / 2 - value, (deviation / sd - gradient) * scale

    options = {"maxiter": 60, "ftol": 3e-7}
    return minimize(cost, start / scale, jac=True, method="L-BFGS-B", options=options).x * scale


def softmax(logits: np.ndarray) -> np.ndarray:
    values = logits - logits.max(axis=0)
    # The floor keeps products out of the denormal range, where arithmetic is slow.
    np.exp(np.maximum(values, -40, out=values), out=values)
    values /= values.sum(axis=0)
    return values
