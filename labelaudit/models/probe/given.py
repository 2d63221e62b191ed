"""Scores that the user's own model gave, in place of the head's."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from labelaudit.core.errors import InputError


def given_scores(logits: np.ndarray, labels: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Each class takes the column that its training rows favour, so column order is free."""
    classes = labels.max() + 1
    if logits.shape[1] < classes:
        raise InputError(f"--probs has {logits.shape[1]} columns, for {classes} classes.")
    means = np.array([logits[training & (labels == c)].mean(axis=0) for c in range(classes)])
    scores = logits[:, linear_sum_assignment(means, maximize=True)[1]]
    return scores - scores.mean(axis=1, keepdims=True)
