"""A noise layer for all classes, with a gentler one for each pair that is hard to tell apart.

All classes share the first layer's slope. Easy classes make it steep, and it then takes a hard
pair's overlap for wrong labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from labelaudit.scoring.layer_choice import (
    adapt_noise_layer,
    fit_cautious_layer,
    fit_noise_layer,
)
from labelaudit.scoring.noise_layer import NoiseLayer
from labelaudit.scoring.priors import cluster_slope

_FEWEST_SWAPS = 3
_FEWEST_MEMBERS = 5
_CLEAR_SLOPE = 5.5  # Scores this far apart leave no overlap to mistake.
# People who confuse one pair confuse others too, if up to this many times less often.
_WORST_PAIR = 3


@dataclass(frozen=True)
class _Pair:
    classes: list[int]
    direction: np.ndarray  # From all the scores to the lead of its first class.
    layer: NoiseLayer
    weight: float  # Of this layer, against the shared one.


@dataclass(frozen=True)
class NoiseModel:
    layer: NoiseLayer
    pairs: list[_Pair]

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray) -> "NoiseModel":
        layer = fit_noise_layer(scores, labels)
        return cls(layer, [*_hard_pairs(layer, scores, labels)] if scores.shape[1] > 2 else [])

    def adapted(self, scores: np.ndarray, labels: np.ndarray) -> "NoiseModel":
        """For another split, whose labels may be better or worse than the training rows'."""
        layer = adapt_noise_layer(self.layer, scores, labels)
        likeliest = layer.probabilities(scores, labels)[0].argmax(axis=1)

        def adapt(pair: _Pair) -> _Pair:
            rows = _members(pair.classes, labels, likeliest)
            if not len(rows):
                return pair
            own = _as_binary(pair.classes, pair.direction, scores[rows], labels[rows])
            return replace(pair, layer=adapt_noise_layer(pair.layer, *own))

        return NoiseModel(layer, [*map(adapt, self.pairs)])

    def probabilities(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        """P(true class | image), and P(true class | image, given label)."""
        shared = self.layer.probabilities(scores, labels)
        for pair in self.pairs:
            rows = np.flatnonzero(np.isin(labels, pair.classes))
            own = _as_binary(pair.classes, pair.direction, scores[rows], labels[rows])
            cells = rows[:, None], pair.classes
            for values, split in zip(shared, pair.layer.probabilities(*own), strict=True):
                divided = values[cells].sum(axis=1, keepdims=True) * split
                values[cells] = pair.weight * divided + (1 - pair.weight) * values[cells]
        return shared


def _hard_pairs(layer: NoiseLayer, scores: np.ndarray, labels: np.ndarray) -> Iterator[_Pair]:
    """A pair keeps the swaps that a cautious layer sees too, or that other classes make likely."""
    prior, posterior = layer.probabilities(scores, labels)
    likeliest, patterns = prior.argmax(axis=1), layer.learnt_patterns.astype(np.float32)
    for classes, believable in _often_swapped(posterior, labels):
        if not len(rows := _members(classes, labels, likeliest)):
            continue
        direction = patterns[classes[0]] - patterns[classes[1]]
        own, given = _as_binary(classes, direction, scores[rows], labels[rows])
        lead = own[:, 0] - own[:, 0].mean()
        if cluster_slope(lead / (lead.std() + 1e-12)) > _CLEAR_SLOPE:
            continue
        cautious = fit_cautious_layer(own, given)
        least = _swap_rate(cautious.probabilities(own, given)[1], given)
        most = _swap_rate(posterior[rows[:, None], classes], given)
        if most > (kept := max(least, believable)):
            yield _Pair(classes, direction, cautious, (most - kept) / (most - least))


def _often_swapped(posterior: np.ndarray, labels: np.ndarray) -> Iterator[tuple[list[int], float]]:
    """Pairs, and the rate of swaps that the other classes' look-alike errors make believable."""
    count = posterior.shape[1]
    joint = np.array([posterior[labels == label].sum(axis=0) for label in range(count)])
    right = np.diag(joint)
    swaps = (joint + joint.T) * (1 - np.eye(count))
    rates = swaps / (swaps + right[:, None] + right + 1e-9)
    # Errors that fall evenly say nothing of look-alikes.
    piled = rates.max(axis=1) - rates.sum(axis=1) / (count - 1)
    pairs = np.argwhere(np.triu(swaps) >= _FEWEST_SWAPS)
    for pair in pairs[np.argsort(-swaps[*pairs.T], kind="stable")[: max(12, count)]]:
        if rates[*pair] > (believable := _WORST_PAIR * np.delete(piled, pair).mean()):
            yield pair.tolist(), believable


def _members(classes: list[int], labels: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
    """The rows that belong to the pair by label and by image; none, if too few to fit."""
    rows = np.flatnonzero(np.isin(labels, classes) & np.isin(likeliest, classes))
    enough = min((labels[rows] == label).sum() for label in classes) >= _FEWEST_MEMBERS
    return rows if enough else rows[:0]


def _as_binary(
    classes: list[int], direction: np.ndarray, scores: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    lead = scores @ direction
    return np.c_[lead, -lead], (labels == classes[1]).astype(int)


def _swap_rate(posterior: np.ndarray, labels: np.ndarray) -> float:
    return float(1 - np.mean(posterior[np.arange(len(labels)), labels] / posterior.sum(axis=1)))
