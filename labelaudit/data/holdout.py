"""Holding out whole patients, where a dataset lacks a test or a validation split."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.data.samples import Samples, is_in, training_mask
from labelaudit.data.splits import is_test

HELD_OUT = "held-out test"
FEWEST_TEST_GROUPS = 10  # With fewer, a bootstrap interval is far too narrow.


def in_split(samples: Samples, is_wanted: Callable[[str], bool]) -> np.ndarray:
    return is_in(samples.splits, [*filter(is_wanted, pd.unique(samples.splits))])


def with_test_rows(samples: Samples, cv_groups: np.ndarray, seed: int) -> Samples:
    """Holds out a fifth of each class's groups, if there is no test split or leaks leave little."""
    training, test = training_mask(samples), in_split(samples, is_test)
    unrelated = test & ~np.isin(cv_groups, cv_groups[training])
    if (
        len(np.unique(cv_groups[unrelated])) >= FEWEST_TEST_GROUPS
        or 2 * unrelated.sum() > test.sum()
    ):
        return samples
    drawn = draw_groups(samples.labels, cv_groups, training, 0.2, seed)
    if missing := set(samples.labels) - set(samples.labels[training & ~drawn]):
        raise InputError(f"No patient of {some(missing)} is left to train on. Add a test split.")
    splits = np.where(drawn, HELD_OUT, samples.splits)
    return replace(samples, splits=splits, held_out=drawn | ~training)


def draw_groups(
    labels: np.ndarray, cv_groups: np.ndarray, among: np.ndarray, share: float, seed: int
) -> np.ndarray:
    """Marks the rows of a share of each class's groups, and never of a class's only one."""
    table = pd.DataFrame({"label": labels, "group": cv_groups})[among]
    groups = table.drop_duplicates("group").sample(frac=1, random_state=seed)
    by_class = groups.groupby("label")["group"]
    drawn = groups["group"][by_class.cumcount() < (share * by_class.transform("size")).round()]
    if drawn.empty:
        raise InputError("There are too few patients to hold any out. Add val and test splits.")
    return among & np.isin(cv_groups, drawn)
