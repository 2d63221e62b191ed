"""Scores that the user's own model gave, in place of the head's."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from labelaudit.core.errors import InputError
from labelaudit.core.vectors import Vectors, chunks


def favoured_columns(logits: Vectors, labels: np.ndarray, training: np.ndarray) -> np.ndarray:
    """For columns with no names: each class takes the one that its training rows favour."""
    classes = labels.max() + 1
    if logits.shape[1] < classes:
        raise InputError(f"--probs has {logits.shape[1]} columns, for {classes} classes.")
    own = (np.flatnonzero(training & (labels == label)) for label in range(classes))
    means = [sum(logits[part].sum(axis=0) for part in chunks(rows)) / len(rows) for rows in own]
    return linear_sum_assignment(means, maximize=True)[1]


def supplied_scores(logits: Vectors, columns: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    def predict(rows: np.ndarray) -> np.ndarray:
        values = logits[rows][:, columns]
        return values - values.mean(axis=1, keepdims=True)

    return predict
