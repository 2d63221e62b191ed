"""Which classes, and which pairs of them, a model knows well enough to judge labels."""

import numpy as np

# The squared mean of |x| over the mean of x^2 is 0.64 for one Gaussian, and nears 1 for two apart.
_NO_GAP = 0.68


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


def leave_no_gap(
    first: np.ndarray, second: np.ndarray, lead: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    """Whether the images between each row's two likeliest classes plainly form one cloud.

    Swapped labels leave a gap between the classes' scores, and classes that overlap leave none.
    `lead` is the first class's logit less the second's. Only the `counted` rows are evidence.
    """
    low, high = np.minimum(first, second), np.maximum(first, second)
    pair = np.unique(low * (high.max() + 1) + high, return_inverse=True)[1]
    sizes, sums, squares = (np.bincount(pair, counted * lead**power) + 1e-9 for power in range(3))
    return (sums**2 / (sizes * squares) + 0.5 / np.sqrt(sizes) < _NO_GAP)[pair]
