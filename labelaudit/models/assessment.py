"""Which classes a model knows well enough to accuse their labels."""

import numpy as np

_FEWEST_UNITS = 5
# In standard errors. Left-out scores vary more under chance than independent ones would.
_SIGNIFICANCE = 3.0
_MINORITY = 0.5


def recognised_classes(
    scores: np.ndarray, likeliest: np.ndarray, labels: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """A flag for each class. `scores` must be out of sample; `likeliest` is the model's class.

    The class's label must rank clearly above chance, counting a patient or a set of copies once,
    and must be the commonest label on the images that the model takes for the class.
    """
    classes = scores.shape[1]
    pairs = np.unique(units.astype(np.int64) * classes + labels)
    members = np.bincount(pairs % classes, minlength=classes)
    recognised = np.zeros(classes, bool)
    for label in np.flatnonzero(members >= _FEWEST_UNITS):
        own, column = labels == label, np.ascontiguousarray(scores[:, label])
        others = np.sort(column[~own])
        auc = np.searchsorted(others, column[own]).mean() / len(others)
        error = np.sqrt((1 / members[label] + 1 / (len(pairs) - members[label])) / 12)
        votes = np.bincount(labels[likeliest == label], minlength=classes)
        leads = votes[label] >= 3 and votes[label] >= 0.75 * votes.max()
        recognised[label] = leads and auc - 0.5 > _SIGNIFICANCE * error
    return recognised


def within_minority_limits(
    scores: np.ndarray, likeliest: np.ndarray, labels: np.ndarray, loss: np.ndarray
) -> np.ndarray:
    """False for the rows that a rare class keeps, however wrong they look.

    A rare class's subtle cases look like another class, just as wrong labels do. But wrong
    labels also land on images that are nothing like it, and those can be counted.
    """
    allowed = np.ones(len(labels), bool)
    counts = np.bincount(labels, minlength=scores.shape[1])
    for label in np.flatnonzero((counts > 0) & (counts < _MINORITY * counts.mean())):
        own = np.flatnonzero(labels == label)
        column = np.ascontiguousarray(scores[:, label])
        unlike = sum(
            (column[own[likeliest[own] == other]] < np.median(column[likeliest == other])).sum()
            for other in set(likeliest[own]) - {label}
        )
        # Half of each class was looked at. The root allows for chance.
        limit = int(2.5 * (unlike - np.sqrt(unlike)))
        allowed[own[np.argsort(-loss[own], kind="stable")[limit:]]] = False
    return allowed
