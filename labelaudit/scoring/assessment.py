"""Which classes a model knows well enough to accuse their labels."""

from dataclasses import dataclass

import numpy as np

_FEWEST_UNITS = 5
# In standard errors. Left-out scores vary more under chance than independent ones would.
_SIGNIFICANCE = 3.0
_MINORITY = 0.5


@dataclass(frozen=True)
class Predictions:
    """What a model thinks of each row. All classes' scores are held only for a sample of rows."""

    labels: np.ndarray
    likeliest: np.ndarray  # The class that the image alone points to.
    label_scores: np.ndarray
    sample: np.ndarray
    sample_scores: np.ndarray


def sample_of(rows: int, classes: int) -> np.ndarray:
    """Rows come in the order of their hashes, so every n-th is a random sample."""
    step = max(1, min(rows * classes // 4_000_000, rows // 20_000), rows // 50_000)
    return np.arange(0, rows, step)


def recognised_classes(predictions: Predictions, units: np.ndarray) -> np.ndarray:
    """A flag for each class. The scores must be out of sample.

    The class's label must rank clearly above chance, counting a patient or a set of copies once,
    and must be the commonest label on the images that the model takes for the class.
    """
    labels, scores = predictions.labels, predictions.sample_scores
    classes, sampled = scores.shape[1], labels[predictions.sample]
    pairs = np.unique(units.astype(np.int64) * classes + labels)
    members = np.bincount(pairs % classes, minlength=classes)
    recognised = np.zeros(classes, bool)
    for label in np.flatnonzero(members >= _FEWEST_UNITS):
        others = np.sort(scores[sampled != label, label])
        if not len(others):
            continue
        auc = np.searchsorted(others, predictions.label_scores[labels == label]).mean() / len(
            others
        )
        rivals = min(len(pairs) - members[label], len(others))
        error = np.sqrt((1 / members[label] + 1 / rivals) / 12)
        votes = np.bincount(labels[predictions.likeliest == label], minlength=classes)
        leads = votes[label] >= 3 and votes[label] >= 0.75 * votes.max()
        recognised[label] = leads and auc - 0.5 > _SIGNIFICANCE * error
    return recognised


def within_minority_limits(predictions: Predictions, loss: np.ndarray) -> np.ndarray:
    """False for the rows that a rare class keeps, however wrong they look.

    A rare class's subtle cases look like another class, just as wrong labels do. But wrong
    labels also land on images that are nothing like it, and those can be counted.
    """
    labels, likeliest, scores = predictions.labels, predictions.likeliest, predictions.sample_scores
    allowed, sampled = np.ones(len(labels), bool), likeliest[predictions.sample]
    members = {other: np.flatnonzero(sampled == other) for other in np.unique(sampled)}
    counts = np.bincount(labels, minlength=scores.shape[1])
    for label in np.flatnonzero((counts > 0) & (counts < _MINORITY * counts.mean())):
        own = np.flatnonzero(labels == label)
        given, taken_for = predictions.label_scores[own], likeliest[own]
        unlike = sum(
            (given[taken_for == other] < np.median(scores[members[other], label])).sum()
            for other in members.keys() & set(taken_for) - {label}
        )
        # Half of each class was looked at. The root allows for chance.
        limit = int(2.5 * (unlike - np.sqrt(unlike)))
        allowed[own[np.argsort(-loss[own], kind="stable")[limit:]]] = False
    return allowed
