"""Test scores, with bootstrap intervals. Arrays in, numbers out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

SCORES = ("accuracy", "balanced_accuracy", "f1", "auc")
LEVEL = 0.95
_RESAMPLES, _AT_ONCE = 1_000, 50
_ROC_POINTS = np.linspace(0, 1, 101)
_NEAR_CHANCE = 1.1  # Times the balanced accuracy of a guess.


class HeldOut(NamedTuple):
    labels: np.ndarray
    probabilities: Mapping[str, np.ndarray]  # By method.
    groups: np.ndarray
    is_finding: bool = False  # Class 1 is then its presence.


def evaluate(tests: Sequence[HeldOut], seed: int) -> dict[str, dict[str, Any]]:
    """Each method's scores, and their differences from those of the method "plain".

    Of several tests, one for each finding, they are the means. Whole groups are resampled, since
    one patient's images are right or wrong together. All methods share the resamples, so that a
    difference does not inherit the spread of both scores.
    """
    groups = np.unique(np.concatenate([test.groups for test in tests]))
    numbers = [groups.searchsorted(test.groups) for test in tests]
    runs = {m: [_Run(t, m) for t in tests] for m in tests[0].probabilities}

    def scored(counts: np.ndarray) -> np.ndarray:
        """Methods x lines of `counts` x SCORES."""
        each = [
            [r.scores(counts[:, n]) for r, n in zip(own, numbers, strict=True)]
            for own in runs.values()
        ]
        return np.ma.masked_invalid(each).mean(axis=1).filled(np.nan)

    parts = [*map(scored, _resamples(len(groups), seed))]
    resampled = dict(zip(runs, np.concatenate(parts, axis=1), strict=True))
    scores, results = dict(zip(runs, scored(np.ones((1, len(groups))))[:, 0], strict=True)), {}
    guess = float(np.mean([1 / len(np.unique(test.labels)) for test in tests]))
    for method, own in runs.items():
        result = _named(scores[method]) | {"intervals": _intervals(resampled[method])}
        if method != "plain":
            result["versus_plain"] = _named(scores[method] - scores["plain"]) | {
                "intervals": _intervals(resampled[method] - resampled["plain"])
            }
        curves = [curve for run in own for curve in run.roc_curves()]
        roc = np.mean(curves, axis=0).round(4).tolist() if curves else []
        results[method] = result | {"at_chance": _at_chance(result, guess), "roc": roc}
    return results


def _resamples(groups: int, seed: int) -> Iterator[np.ndarray]:
    """How often each group is drawn, as resamples x groups."""
    rng, chances = np.random.default_rng(seed), np.full(groups, 1 / groups)
    for _ in range(_RESAMPLES // _AT_ONCE):
        yield rng.multinomial(groups, chances, _AT_ONCE).astype(np.float32)


class _Run:
    """F1 is a finding's own, or else weighted by class size.

    AUC and ROC are means over each class against the rest.
    """

    def __init__(self, test: HeldOut, method: str) -> None:
        labels, probabilities = test.labels, test.probabilities[method]
        self._labels, self._probabilities = labels, probabilities
        self._is_finding = test.is_finding
        classes, predicted = probabilities.shape[1], probabilities.argmax(axis=1)
        self._right = predicted == labels
        self._given, self._predicted = _one_hot(labels, classes), _one_hot(predicted, classes)
        self._present = present = np.unique(labels)
        self._recalls = np.bincount(labels, self._right)[present] / np.bincount(labels)[present]
        self._judged = present[1:] if classes == 2 or len(present) == 1 else present
        self._positive = labels[:, None] == self._judged
        self._placements = np.empty(self._positive.shape, np.float32)
        for column, label in enumerate(self._judged):
            self._placements[:, column] = _placements(labels == label, probabilities[:, label])

    def scores(self, counts: np.ndarray) -> np.ndarray:
        """SCORES for each line of `counts`, which says how often each row counts."""
        sizes, hits = counts @ self._given, (counts * self._right) @ self._given
        f1 = 2 * hits / np.maximum(sizes + counts @ self._predicted, 1)
        total = np.where(sizes.any(axis=1), sizes.sum(axis=1), np.nan)
        # A rare class that a resample misses keeps its recall, or the others would stand for it.
        recalls = (hits / np.maximum(sizes, 1))[:, self._present]
        recall = np.where(sizes[:, self._present] > 0, recalls, self._recalls).mean(axis=1)
        overall_f1 = f1[:, 1] if self._is_finding else (f1 * sizes).sum(axis=1) / total
        return np.column_stack([hits.sum(axis=1) / total, recall, overall_f1, self._auc(counts)])

    def _auc(self, counts: np.ndarray) -> np.ndarray:
        """To first order in the counts (DeLong et al., 1988), so no resample needs a new sort."""
        sides = self._positive, ~self._positive
        sizes = [counts @ side for side in sides]
        means = [
            counts @ (self._placements * side) / np.maximum(size, 1)
            for side, size in zip(sides, sizes, strict=True)
        ]
        whole = self._placements.mean(axis=0, dtype=np.float64)
        return _mean((sum(means) - whole).clip(0, 1), np.minimum(*sizes) > 0)

    def roc_curves(self) -> list[np.ndarray]:
        from sklearn.metrics import roc_curve

        return [
            np.interp(_ROC_POINTS, *roc_curve(self._labels == c, self._probabilities[:, c])[:2])
            for c in self._judged
        ]


def _one_hot(labels: np.ndarray, classes: int) -> sparse.csr_array:
    rows = np.arange(len(labels))
    return sparse.csr_array((np.ones(len(rows)), (rows, labels)), shape=(len(rows), classes))


def _placements(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share of the other side that each row is ranked rightly against. Ties count half."""
    below = np.empty(len(scores))
    for side in (positive, ~positive):
        others = np.sort(scores[~side])
        places = others.searchsorted(scores[side]) + others.searchsorted(scores[side], "right")
        below[side] = places / 2 / len(others)
    return np.where(positive, below, 1 - below)


def _mean(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Of each line. NaN where nothing is marked."""
    with np.errstate(invalid="ignore"):
        return (values * among).sum(axis=1) / among.sum(axis=1)


def _named(scores: np.ndarray) -> dict[str, Any]:
    return {name: None if np.isnan(v) else float(v) for name, v in zip(SCORES, scores, strict=True)}


def _intervals(resampled: np.ndarray) -> dict[str, list[float] | None]:
    ends, defined = [(1 - LEVEL) / 2, (1 + LEVEL) / 2], (v[~np.isnan(v)] for v in resampled.T)
    return {
        name: np.quantile(values, ends).tolist() if len(values) else None
        for name, values in zip(SCORES, defined, strict=True)
    }


def _at_chance(result: dict[str, Any], guess: float) -> bool:
    """Not clearly above a guess. Test rows of a single class cannot tell."""
    low = result["intervals"]["balanced_accuracy"][0]
    return guess < 1 and (low <= guess or result["balanced_accuracy"] < _NEAR_CHANCE * guess)
