"""Scores that the user's own model gave, in place of the head's."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from labelaudit.core.errors import InputError
from labelaudit.features.vectors import Vectors, chunks


def given_scores(
    logits: Vectors, vectors: np.ndarray, training: np.ndarray, labels: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Each class takes the column that its training rows favour, so column order is free."""
    classes = labels.max() + 1
    if logits.shape[1] < classes:
        raise InputError(f"--probs has {logits.shape[1]} columns, for {classes} classes.")
    own = (vectors[training & (labels == label)] for label in range(classes))
    means = [sum(logits[part].sum(axis=0) for part in chunks(rows)) / len(rows) for rows in own]
    columns = linear_sum_assignment(means, maximize=True)[1]

    def scores(rows: np.ndarray) -> np.ndarray:
        values = logits[vectors[rows]][:, columns]
        return values - values.mean(axis=1, keepdims=True)

    return scores
