"""From the head's scores to the probability of each true class, given the image and its label.

The true class follows a softmax of the scores. The given label follows from it by a transition
matrix, tilted towards the classes that the image resembles, which is where people err.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from labelaudit.scoring.parameters import Parameters, flat, softmax, transition_of

_MAX_TILT = 2.0


@dataclass(frozen=True)
class NoiseLayer:
    centre: np.ndarray
    spread: float
    covariance: np.ndarray  # Of the training rows' standardised scores.
    parameters: Parameters
    tilted: bool = False
    # The labels that the head learnt for each true class. By default, the transition matrix.
    patterns: np.ndarray | None = None

    @property
    def learnt_patterns(self) -> np.ndarray:
        return transition_of(self.parameters)[0] if self.patterns is None else self.patterns

    def probabilities(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        """P(true class | image), and P(true class | image, given label)."""
        fit = _Likelihood(self, scores, labels)
        fit.forward(self.parameters)
        return fit.prior, fit.posterior


class _Likelihood:
    """Of the given labels. `gradient` uses what the last `forward` left."""

    def __init__(self, layer: NoiseLayer, scores: np.ndarray, labels: np.ndarray) -> None:
        # Stored by column, since NumPy is slow along rows as short as a few classes.
        scores = np.asfortranarray((scores - layer.centre) / np.float32(layer.spread))
        self._scores, self._fixed, self._covariance = scores, layer.patterns, layer.covariance
        # Scaled so that a typical image of a class has likeness 1, whatever the class count.
        self._likeness = scores / np.float32(np.sqrt(scores.shape[1] - 1)) if layer.tilted else None
        self._labels, self._rows = labels, np.arange(len(labels))
        ones = np.ones(len(labels), np.float32)
        self._by_label = sparse.csr_array((ones, (labels, self._rows)), shape=scores.shape[::-1])

    def forward(self, parameters: Parameters) -> float:
        self._matrix = transition_of(parameters)[0].astype(np.float32)
        # Under heavy asymmetric noise a class also scores high on the label that its errors carry,
        # so scores are matched against each class's whole pattern of labels.
        patterns = self._matrix if self._fixed is None else self._fixed
        self._patterns = patterns - patterns.mean(axis=0)
        self._variance = np.vdot(self._patterns @ self._covariance, self._patterns) + 1e-12
        self._slope = (
            np.exp(min(parameters.log_slope[0], 10)) * (len(patterns) / self._variance) ** 0.5
        )
        weights = (self._slope * self._patterns.T).astype(np.float32)
        self.prior = softmax(_product(self._scores, weights) + parameters.bias.astype(np.float32))
        joint = self.prior * self._matrix.take(self._labels, axis=1).T
        if self._likeness is not None:
            self._pull = softmax(np.float32(_MAX_TILT * expit(parameters.tilt[0])) * self._likeness)
            self._totals = _product(self._pull, self._matrix.T)
            joint *= self._pull[self._rows, self._labels][:, None] / self._totals
        likelihood = joint.sum(axis=1) + 1e-36
        self.posterior = joint / likelihood[:, None]
        return float(np.log(likelihood).sum(dtype=np.float64))

    def gradient(self, parameters: Parameters) -> Parameters:
        _, rates, shares = transition_of(parameters)
        surprise = self.posterior - self.prior
        by_log_entry = (self._by_label @ self.posterior).T.astype(np.float64)
        by_pattern = self._slope * (surprise.T @ self._scores)
        by_slope = np.vdot(by_pattern, self._patterns)
        if self._fixed is None:
            by_pattern -= by_slope / self._variance * self._patterns @ self._covariance
            by_log_entry += self._matrix * by_pattern
        by_tilt = np.zeros(1)
        if self._likeness is not None:
            weights = self.posterior / self._totals
            by_log_entry -= self._matrix * (weights.T @ self._pull)
            expected = self._pull * _product(weights, self._matrix)
            expected[self._rows, self._labels] -= 1
            by_tilt -= np.vdot(self._likeness.T, expected.T)
            by_tilt *= _MAX_TILT * expit(parameters.tilt) * expit(-parameters.tilt)
        kept = np.diag(by_log_entry)
        by_flip = by_log_entry - np.diag(kept)
        flips = by_flip.sum(axis=1)
        by_rate = flips - kept * rates / (1 - rates)
        by_rate *= expit(-parameters.shared_rate - parameters.class_rates)
        return Parameters(
            np.array([by_slope]),
            surprise.sum(axis=0),
            by_rate.sum(keepdims=True),
            by_rate,
            by_flip - shares * flips[:, None],
            by_tilt,
        )


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.matmul(left, right, out=np.empty_like(left))


def most_probable(
    layer: NoiseLayer, scores: np.ndarray, labels: np.ndarray, mean: Parameters, width: Parameters
) -> tuple[NoiseLayer, float]:
    """The most probable parameters, and their negative log-posterior."""
    likelihood = _Likelihood(layer, scores, labels)
    rows, classes = scores.shape
    centre, spread = flat(mean), flat(width)
    sizes = [part.size for part in mean]
    # Rough curvatures. In these units L-BFGS needs a few dozen steps instead of hundreds.
    curvature = rows * np.array(
        [0.03, 0.05 / classes, 0.05, 0.05 / classes, 0.1 / classes**2, 1e-3]
    )
    unit = (np.repeat(curvature, sizes) + spread**-2) ** -0.5

    def shaped(point: np.ndarray) -> Parameters:
        parts = np.split(point * unit, np.cumsum(sizes)[:-1])
        return Parameters(*(p.reshape(m.shape) for p, m in zip(parts, mean, strict=True)))

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        parameters, deviation = shaped(point), (point * unit - centre) / spread
        value = deviation @ deviation / 2 - likelihood.forward(parameters)
        return value, (deviation / spread - flat(likelihood.gradient(parameters))) * unit

    options = {"maxiter": 60, "ftol": 3e-7}
    best = minimize(
        cost, flat(layer.parameters) / unit, jac=True, method="L-BFGS-B", options=options
    )
    return replace(layer, parameters=shaped(best.x)), float(best.fun)
