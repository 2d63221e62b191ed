"""Planting wrong labels."""

import re

import numpy as np
import pandas as pd

from labelaudit.core.settings import NoiseKind


def plant_noise(
    labels: np.ndarray, rate: float, kind: NoiseKind, rng: np.random.Generator
) -> np.ndarray:
    """Changes round(rate * N) labels: to any other class, or (asymmetric) to the next one."""
    classes, codes = np.unique(labels, return_inverse=True)
    if kind == "asymmetric":
        order = np.array(sorted(range(len(classes)), key=lambda c: _natural_key(classes[c])))
        classes, codes = classes[order], order.argsort()[codes]
    rows = rng.permutation(len(labels))[: round(rate * len(labels))]
    codes[rows] += rng.integers(1, len(classes), len(rows)) if kind == "symmetric" else 1
    return classes[codes % len(classes)]


def _natural_key(label: object) -> list[str | float]:
    """Sorts the numbers in a name by value: 2 before 10, and "grade 2" before "grade 10"."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", str(label))
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def plant_lookalike_noise(
    labels: np.ndarray, rate: float, likeness: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Changes round(rate * N) labels as people do, mostly where an image resembles another class.

    `labels` are class numbers and `likeness` is N x classes.
    """
    rows = np.arange(len(labels))
    pull = likeness / likeness.std()
    pull -= pull[rows, labels][:, None]
    pull[rows, labels] = -np.inf
    # Gumbel noise turns a maximum into a weighted draw.
    target = (pull + rng.gumbel(size=pull.shape)).argmax(axis=1)
    # Standardised within each class, or one class could lose most of its labels.
    margins = pd.Series(pull.max(axis=1)).groupby(labels)
    temptation = margins.transform(lambda m: (m - m.mean()) / m.std()).fillna(0).to_numpy()
    temptation = temptation + rng.gumbel(size=len(rows))
    wrong = np.argsort(-temptation)[: round(rate * len(labels))]
    return np.where(np.isin(rows, wrong), target, labels)
