"""Rare, coherent kinds of a class, whose labels look wrong and are right."""

import numpy as np
import pandas as pd

from labelaudit.similarity import Groups

_NEIGHBOURS = 7
_DOUBTED = 0.1  # In p_wrong.


def in_subtypes(
    labels: np.ndarray,
    p_wrong: np.ndarray,
    training: np.ndarray,
    patients: np.ndarray,
    groups: Groups,
) -> np.ndarray:
    """Whether most of a doubted sample's neighbours have its label, and are doubted too.

    Errors strike images one by one. Copies and one patient's images say nothing of each other.
    """
    row_of = np.full(max(groups.copy_sets.max(), groups.neighbours.max(initial=0)) + 1, -1)
    row_of[groups.copy_sets[training]] = np.flatnonzero(training)
    rows, found = np.flatnonzero(p_wrong > _DOUBTED), np.zeros(len(labels), bool)
    others, patient = row_of[groups.neighbours[rows]], pd.factorize(patients)[0]
    apart = (others >= 0) & (groups.neighbours[rows] != groups.copy_sets[rows, None])
    apart &= (patient[others] != patient[rows, None]) | (patients[rows] == "")[:, None]
    apart &= apart.cumsum(axis=1) <= _NEIGHBOURS
    alike = apart & (labels[others] == labels[rows, None]) & (p_wrong[others] > _DOUBTED)
    # Noise alone gives some neighbours the same wrong label.
    found[rows] = alike.sum(axis=1) / _NEIGHBOURS >= 0.45 + p_wrong[training].mean()
    return found
