"""Which labels of a split are suspects, and which are only doubtful.

How many are likely errors depends on the kind of loss, so `Estimator.likely_errors` says that.
"""

import numpy as np

from labelaudit.core.groups import rank_within
from labelaudit.scoring.label_scores import LabelScores

LISTED = 1 / 3  # The p_wrong from which a label deserves a look, even if the image agrees with it.
# Without any plain errors, no more than these shares are removed: of all rows, and of a class.
_MOST_REMOVED, _MOST_REMOVED_OF_CLASS = 0.03, 0.05
# The same for each plain error. A rare class takes many of the others' errors.
_PER_PLAIN_ERROR, _OF_CLASS_PER_PLAIN_ERROR = 1.5, 10
_CHANCE_PLAIN_RATE = 0.005  # Clean labels show up to this much.
_CHANCE_PLAIN_ERRORS = 3  # In a small set, that many hard images can pass for plain errors.


def is_listed(scores: LabelScores) -> np.ndarray:
    return scores.disputed | scores.borderline | (scores.p_wrong > LISTED)


def worst(loss: np.ndarray, among: np.ndarray, count: float) -> np.ndarray:
    """Marks the `count` rows with the highest loss among those marked."""
    rows, flagged = np.flatnonzero(among), np.zeros(len(loss), bool)
    flagged[rows[np.argsort(-loss[rows], kind="stable")[: round(count)]]] = True
    return flagged


def best_guess(scores: LabelScores, estimate: float) -> np.ndarray:
    """Without a verdict nothing is removed, so the cut is halfway up to the disagreements."""
    count = (estimate * len(scores) + scores.disputed.sum()) / 2
    return worst(scores.loss, is_listed(scores) & ~scores.borderline, count)


def within_limits(scores: LabelScores, labels: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """Those of the `likely` errors that may be removed unseen.

    Right labels on hard images look just like look-alike errors, above all in a rare class. But
    people who make those also make plain errors, so the limits on removal grow with these.
    """
    likely = likely & within_class_limits(scores, labels) & ~scores.in_overlap
    plain = scores.plain_rate.sum()
    beyond_chance = min(plain, 2 * (plain - _CHANCE_PLAIN_ERRORS))
    count = max(_MOST_REMOVED * len(labels), _PER_PLAIN_ERROR * beyond_chance)
    return worst(scores.loss, likely, int(count))


def within_class_limits(scores: LabelScores, labels: np.ndarray) -> np.ndarray:
    """False for the rows that a class keeps, however wrong they look. A rare one keeps more."""
    sizes, plain = np.bincount(labels), max(scores.plain_rate.mean() - _CHANCE_PLAIN_RATE, 0)
    commonness = np.minimum(sizes / sizes[sizes > 0].mean(), 1)
    limits = sizes * (_MOST_REMOVED_OF_CLASS * commonness + _OF_CLASS_PER_PLAIN_ERROR * plain)
    order, ranks = np.argsort(-scores.loss, kind="stable"), np.empty(len(labels), int)
    ranks[order] = rank_within(labels[order])
    return ranks < limits.astype(int)[labels]
