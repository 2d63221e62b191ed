"""From the head's scores to the probability of each true class, given the image and its label.

The true class follows a softmax of the scores. The given label follows from it by a transition
matrix, tilted towards the classes that the image resembles, which is where people err.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from labelaudit.models.probe.gaps import overlap, steepening
from labelaudit.models.probe.parameters import Parameters, flat, softmax, transition_of
from labelaudit.models.probe.priors import anchor_counts, priors, starting_point, with_binary_slope

_MAX_TILT = 2.0
# The gain in log-likelihood that a tilt must bring. Without evidence for it, a tilt would only
# pass the model's own confusions off as wrong labels.
_TILT_EVIDENCE = 4.0
# People who confuse look-alikes also slip on some plain images. As a share of the overlap.
_FEWEST_PLAIN_ERRORS = 0.05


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


def fit_noise_layer(scores: np.ndarray, labels: np.ndarray) -> NoiseLayer:
    classes = scores.shape[1]
    centre = scores.mean(axis=0)
    spread = float((scores - centre).std()) + 1e-12
    anchors = anchor_counts(scores, labels)
    mean, width = priors(anchors)
    if classes == 2:
        mean, width = with_binary_slope(mean, width, (scores[:, 0] - centre[0]) / spread)
    transition = anchors + (np.eye(classes) + 1 / classes) / 2
    transition /= transition.sum(axis=1, keepdims=True)
    start = starting_point(mean, transition, np.bincount(labels, minlength=classes))
    layer = NoiseLayer(centre, spread, np.cov(scores.T, bias=True) / spread**2, start)
    layer, cost = _fit(layer, scores, labels, mean, width)
    # The tilted layer gets no patterns: where errors pile up on one label, it rightly loses.
    tilted = replace(layer, tilted=True, patterns=np.eye(classes))
    tilted, tilted_cost = _fit(tilted, scores, labels, mean, width)
    layer = tilted if tilted_cost < cost - _TILT_EVIDENCE else layer
    return _within_gaps(layer, scores, labels, mean, width)


def adapt_noise_layer(layer: NoiseLayer, scores: np.ndarray, labels: np.ndarray) -> NoiseLayer:
    """For another split, whose labels may be better or worse than the training rows'."""
    mean, width = priors(anchor_counts(scores, labels))
    mean = mean._replace(log_slope=layer.parameters.log_slope, bias=layer.parameters.bias)
    start = layer.parameters._replace(shared_rate=mean.shared_rate)
    adapted = replace(layer, parameters=start, tilted=False, patterns=layer.learnt_patterns)
    adapted = _fit(adapted, scores, labels, mean, width)[0]
    return _within_gaps(adapted, scores, labels, mean, width) if layer.tilted else adapted


def _within_gaps(
    layer: NoiseLayer, scores: np.ndarray, labels: np.ndarray, mean: Parameters, width: Parameters
) -> NoiseLayer:
    """Where the layer sees more overlap than the scores show, the excess is look-alike errors."""
    prior, posterior = layer.probabilities(scores, labels)
    rate = 1 - posterior[np.arange(len(labels)), labels].mean()
    if rate < _FEWEST_PLAIN_ERRORS * overlap(prior) or (factor := steepening(prior)) == 1:
        return layer
    own = layer.parameters
    steep = {"log_slope": own.log_slope + np.log(factor), "bias": own.bias * factor}
    held = width._replace(log_slope=np.array([0.002]), bias=np.full_like(own.bias, 0.03))
    start = own._replace(**steep, shared_rate=np.zeros(1), tilt=np.zeros(1))
    layer = replace(layer, parameters=start, tilted=True, patterns=layer.learnt_patterns)
    return _fit(layer, scores, labels, mean._replace(**steep), held)[0]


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


def _fit(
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
