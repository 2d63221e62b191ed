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
from scipy.optimize import minimize

from labelaudit.scoring.transitions import softmax, transitions_of

# From parameters to the log-likelihood and its gradient.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True)
class Layer:
    """A softmax for the true class, followed by label noise."""

    slopes: np.ndarray
    biases: np.ndarray
    noise: np.ndarray  # The argument of `transitions_of`.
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
        self._transitions = transitions_of(noise, len(self.prior))
        joint = self._transitions.times_columns(self.prior, self._labels)
        if self._pull is not None:
            self._totals = self._transitions.applied_to(self._pull)
            joint /= self._totals
            joint *= self._pull[self._labels, self._rows]
        evidence = joint.sum(axis=0) + 1e-36
        joint /= evidence
        return joint, float(np.log(evidence).sum(dtype=np.float64))

    def gradient(self, posterior: np.ndarray) -> np.ndarray:
        """By the noise of the last call to `posterior`."""
        tilted = None if self._pull is None else (posterior / self._totals, self._pull)
        return self._transitions.gradient(posterior, self._labels, tilted)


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
            likelihood.gradient(posterior),
        ]

    return objective


def noise_objective(likelihood: Likelihood) -> Objective:
    """Of the noise alone."""

    def objective(noise: np.ndarray) -> tuple[float, np.ndarray]:
        posterior, value = likelihood.posterior(noise)
        return value, likelihood.gradient(posterior)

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
