"""Drawing stratified splits of whole groups."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.errors import InputError

_NAMES = {2: ("train", "test"), 3: ("train", "val", "test")}


def parse_shares(split: str | Sequence[float]) -> dict[str, float]:
    """Of "70/15/15", "0.8/0.2" or the same numbers, by split. A share of 0 makes no split."""
    try:
        parts = (
            re.split(r"[/:,\s]+", split.replace("%", "").strip())
            if isinstance(split, str)
            else split
        )
        shares = np.array(parts, float)
    except (ValueError, TypeError):
        shares = np.zeros(0)
    adds_up = np.isclose(shares.sum(), [1, 100], rtol=0.011).any()
    if shares.size not in _NAMES or not adds_up or shares.min() < 0 or not shares[0]:
        raise InputError(
            "--split takes the shares of train, val and test, or of train and test, which add up "
            f"to 100: such as 70/15/15, not {split!r}."
        )
    pairs = zip(_NAMES[len(shares)], (shares / shares.sum()).tolist(), strict=True)
    return {name: share for name, share in pairs if share}


def draw_splits(
    labels: np.ndarray, groups: np.ndarray, shares: dict[str, float], seed: int
) -> np.ndarray:
    """Each row's split. The largest group goes first, to the split that most lacks its classes."""
    classes, groups = pd.factorize(labels)[0], pd.factorize(groups)[0]
    counts = sparse.csr_array((np.ones(len(groups)), (groups, classes)))
    wanted = np.outer([*shares.values()], np.bincount(classes))
    held, chosen = np.zeros_like(wanted), np.zeros(counts.shape[0], int)
    order = np.random.default_rng(seed).permutation(len(chosen))
    for group in order[np.argsort(-np.bincount(groups)[order], kind="stable")]:
        part = slice(*counts.indptr[group : group + 2])
        own, sizes = counts.indices[part], counts.data[part]
        # Training gets a class first, and then every split does: loaders number what they find.
        lacking = (held[:, own] == 0).sum(axis=1) * (sizes.sum() <= 2 * wanted.sum(axis=1))
        lacking[0] *= len(own) + 1
        fullness = (held[:, own] + sizes / 2) / wanted[:, own] @ sizes
        chosen[group] = split = np.lexsort((fullness, -lacking))[0]
        held[split, own] += sizes
    if empty := [name for name, own in zip(shares, held, strict=True) if not own.any()]:
        raise InputError(
            f"The rows form only {len(chosen):,} groups of patients or related images, which "
            f"leaves none for {empty[0]!r}. Choose another --split, or see --group-column."
        )
    return np.array([*shares], object)[chosen[groups]]
