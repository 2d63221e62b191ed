"""Which classes a model knows well enough to judge their labels."""

import numpy as np


def assessed_classes(
    labels: np.ndarray, predicted: np.ndarray, cv_groups: np.ndarray
) -> np.ndarray:
    """For each class, whether its images are recognised clearly more often than by chance.

    That is by three standard deviations of the hypergeometric distribution, and two images more.
    A group's rows with one label count as one image.
    """
    classes = labels.max() + 1
    pairs = cv_groups.astype(np.int64) * classes + labels
    _, pair, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
    weights = 1 / sizes[pair]
    members = np.bincount(labels, weights, classes)
    hits = np.bincount(labels, weights * (labels == predicted), classes)
    share = np.bincount(predicted, weights, classes) / len(sizes)
    variance = members * share * (1 - share) * (1 - members / len(sizes))
    return hits > members * share + 3 * np.sqrt(variance.clip(0)) + 2
