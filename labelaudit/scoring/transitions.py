"""The transition matrix T[z, y]: how often the true class z is given the label y.

Arrays are classes x rows, as in `likelihood.py`.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

# With more classes, a fit sees too few errors of each to learn which labels they carry.
_MOST_CLASSES_WITH_DESTINATIONS = 300

Tilted = tuple[np.ndarray, np.ndarray] | None  # The posterior over the rows' totals, and the pull.


def destination_count(classes: int) -> int:
    return classes**2 if classes <= _MOST_CLASSES_WITH_DESTINATIONS else 0


def transitions_of(noise: np.ndarray, classes: int) -> "Transitions":
    """`noise` holds logits: the shared rate, each class's offset from it, and any destinations."""
    shared, offsets, destinations = np.split(noise, [1, 1 + classes])
    rates = _highest_rate(classes) * expit(shared + offsets) + 1e-9
    return LearntTransitions(rates, destinations) if destinations.size else Transitions(rates)


class Transitions:
    """A class's errors fall on all other labels alike, so the matrix is never written out."""

    def __init__(self, rates: np.ndarray) -> None:
        self._rates = rates
        self._off = (rates / (len(rates) - 1)).astype(np.float32)[:, None]
        self._on = (1 - rates).astype(np.float32)[:, None]

    def times_columns(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """values * T[:, labels]."""
        result, own = values * self._off, (labels, np.arange(len(labels)))
        result[own] = values[own] * self._on[labels, 0]
        return result

    def applied_to(self, pull: np.ndarray) -> np.ndarray:
        """T @ pull, whose columns add up to 1."""
        result = pull * (self._on - self._off)
        result += self._off
        return result

    def gradient(self, posterior: np.ndarray, labels: np.ndarray, tilted: Tilted) -> np.ndarray:
        kept = np.bincount(labels, posterior[labels, np.arange(len(labels))], len(posterior))
        flips = posterior.sum(axis=1) - kept
        if tilted is not None:
            own = np.vecdot(*tilted)
            kept -= self._on[:, 0] * own
            flips -= self._off[:, 0] * (tilted[0].sum(axis=1) - own)
        return self._by_rates(kept, flips)

    def _by_rates(self, kept: np.ndarray, flips: np.ndarray) -> np.ndarray:
        """From the gradients by the logarithms of the diagonal, and of the rest of each row."""
        rates = self._rates
        by_rate = (flips - kept * rates / (1 - rates)) * (1 - rates / _highest_rate(len(rates)))
        return np.r_[by_rate.sum(), by_rate]


class LearntTransitions(Transitions):
    """With the shares in which each class's errors fall on the labels."""

    def __init__(self, rates: np.ndarray, logits: np.ndarray) -> None:
        super().__init__(rates)
        classes = len(rates)
        self._shares = softmax(logits.reshape(classes, classes).T - 1e9 * np.eye(classes)).T
        self._matrix = (self._shares * rates[:, None] + np.diag(1 - rates)).astype(np.float32)

    def times_columns(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return values * self._matrix.take(labels, axis=1)

    def applied_to(self, pull: np.ndarray) -> np.ndarray:
        return self._matrix @ pull

    def gradient(self, posterior: np.ndarray, labels: np.ndarray, tilted: Tilted) -> np.ndarray:
        ones, rows = np.ones(len(labels), np.float32), np.arange(len(labels))
        one_hot = sparse.csc_array((ones, (labels, rows)), shape=posterior.shape)
        by_log_entry = (one_hot @ posterior.T).T.astype(np.float64)
        if tilted is not None:
            by_log_entry -= self._matrix * (tilted[0] @ tilted[1].T)
        kept = np.diag(by_log_entry)
        by_flip = by_log_entry - np.diag(kept)
        flips = by_flip.sum(axis=1)
        return np.r_[self._by_rates(kept, flips), (by_flip - self._shares * flips[:, None]).ravel()]


def _highest_rate(classes: int) -> float:
    """Just below the rate at which labels say nothing of the class."""
    return min(0.95 * (classes - 1) / classes, 0.7)


def softmax(logits: np.ndarray) -> np.ndarray:
    values = logits - logits.max(axis=0)
    # The floor keeps products out of the denormal range, where arithmetic is slow.
    np.exp(np.maximum(values, -40, out=values), out=values)
    values /= values.sum(axis=0)
    return values
