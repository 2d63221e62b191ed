"""Which noise layer explains the labels: plain, tilted, or as steep as the gaps call for."""

from dataclasses import replace

import numpy as np

from labelaudit.scoring.gaps import crowding_of, overlap, steepening
from labelaudit.scoring.noise_layer import NoiseLayer, most_probable
from labelaudit.scoring.parameters import Parameters
from labelaudit.scoring.priors import anchor_counts, priors, starting_point, with_binary_slope

# The gain in log-likelihood that a tilt must bring. Without evidence for it, a tilt would only
# pass the model's own confusions off as wrong labels.
_TILT_EVIDENCE = 4.0
# People who confuse look-alikes also slip on some plain images. As a share of the overlap.
_FEWEST_PLAIN_ERRORS = 0.05
_PLAIN_GAP = 0.05  # Of crowding.


def fit_noise_layer(scores: np.ndarray, labels: np.ndarray) -> NoiseLayer:
    layer, mean, width = _start(scores, labels, gentlest=1)
    layer, cost = most_probable(layer, scores, labels, mean, width)
    # The tilted layer gets no patterns: where errors pile up on one label, it rightly loses.
    tilted = replace(layer, tilted=True, patterns=np.eye(scores.shape[1]))
    tilted, tilted_cost = most_probable(tilted, scores, labels, mean, width)
    layer = tilted if tilted_cost < cost - _TILT_EVIDENCE else layer
    return _within_gaps(layer, scores, labels, mean, width)


def fit_cautious_layer(scores: np.ndarray, labels: np.ndarray) -> NoiseLayer:
    """For two classes. It puts down to overlap all that it can, unless they leave a plain gap."""
    layer, mean, width = _start(scores, labels, gentlest=0.3)
    layer = most_probable(layer, scores, labels, mean, width)[0]
    plain = crowding_of(layer.probabilities(scores, labels)[0]) < _PLAIN_GAP
    return _within_gaps(layer, scores, labels, mean, width) if plain else layer


def adapt_noise_layer(layer: NoiseLayer, scores: np.ndarray, labels: np.ndarray) -> NoiseLayer:
    """For another split, whose labels may be better or worse than the training rows'."""
    mean, width = priors(anchor_counts(scores, labels))
    mean = mean._replace(log_slope=layer.parameters.log_slope, bias=layer.parameters.bias)
    start = layer.parameters._replace(shared_rate=mean.shared_rate)
    adapted = replace(layer, parameters=start, tilted=False, patterns=layer.learnt_patterns)
    adapted = most_probable(adapted, scores, labels, mean, width)[0]
    return _within_gaps(adapted, scores, labels, mean, width) if layer.tilted else adapted


def _start(
    scores: np.ndarray, labels: np.ndarray, gentlest: float
) -> tuple[NoiseLayer, Parameters, Parameters]:
    """A layer to fit, and the means and widths of its priors."""
    classes = scores.shape[1]
    centre = scores.mean(axis=0)
    spread = float((scores - centre).std()) + 1e-12
    anchors = anchor_counts(scores, labels)
    mean, width = priors(anchors)
    if classes == 2:
        mean, width = with_binary_slope(mean, width, (scores[:, 0] - centre[0]) / spread, gentlest)
    transition = anchors + (np.eye(classes) + 1 / classes) / 2
    transition /= transition.sum(axis=1, keepdims=True)
    start = starting_point(mean, transition, np.bincount(labels, minlength=classes))
    layer = NoiseLayer(centre, spread, np.cov(scores.T, bias=True) / spread**2, start)
    return layer, mean, width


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
    return most_probable(layer, scores, labels, mean._replace(**steep), held)[0]
