"""Arrays of group numbers."""

import numpy as np


def rank_within(groups: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows share its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
