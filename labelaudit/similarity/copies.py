"""Copies and near-copies: one picture re-encoded, resized or slightly cropped.

A cheap distance that forgives small shifts and zooms proposes pairs. Each pair is then aligned,
and counts only if its fine detail agrees, which two patients' look-alike X-rays do not.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelaudit.core.parallel import map_batches
from labelaudit.core.vectors import chunks
from labelaudit.features.thumbnails import Thumbnails
from labelaudit.similarity.alignment import (
    aligned_agreement,
    coarse_pictures,
    coarse_views,
    normalised,
)

_LEAF = 2_500
_TREES = 3
_NEIGHBOURS = 16
_PAIRS_AT_ONCE = 256


def near_copies(thumbnails: Thumbnails, rows: np.ndarray) -> np.ndarray:
    """Pairs among these rows, as a 2 x pairs array."""
    pairs, crowding = _candidates(thumbnails, rows)
    same_tint = (np.abs(np.subtract(*thumbnails.tint[pairs])) < 6).all(axis=1)
    plausible = same_tint & np.equal(*thumbnails.is_volume[pairs])
    pairs, crowding = pairs[:, plausible], crowding[plausible]

    def are_copies(part: Sequence[int]) -> np.ndarray:
        shapes, detail = aligned_agreement(*thumbnails.grey[pairs[:, part]])
        # Among look-alikes, a copy has to be far closer than the usual neighbour.
        stands_out = 1 - shapes < 0.04 * np.minimum(crowding[part], 0.06)
        return (stands_out & (detail > 0.9)) | (detail > 0.9995)

    verdicts = map_batches(are_copies, range(len(crowding)), _PAIRS_AT_ONCE, None)
    return pairs[:, np.concatenate([np.empty(0, bool), *verdicts])]


def connect(rows: int, pairs: np.ndarray) -> np.ndarray:
    """A number for each row, shared by rows that a chain of pairs links."""
    graph = sparse.coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]


def _candidates(thumbnails: Thumbnails, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs that stand out from their neighbours, and the distance to those neighbours."""
    grey = thumbnails.grey
    points = np.concatenate([coarse_pictures(grey[part]) for part in chunks(rows)])

    def search(leaves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return _leaf_candidates(coarse_views(points[leaves[0]]), rows[leaves[0]])

    found = [*map_batches(search, [*_leaves(normalised(points))], 1, None)]
    pairs, crowding = (np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True))
    pairs, first = np.unique(np.sort(pairs, axis=0), axis=1, return_index=True)
    return pairs, crowding[first]


def _leaves(points: np.ndarray) -> Iterator[np.ndarray]:
    """Random-projection trees: similar images mostly share a leaf, and time stays linear in N."""
    rng = np.random.default_rng(0)
    whole = len(points) <= _LEAF * _TREES
    pending = [np.arange(len(points))] * (1 if whole else _TREES)
    while pending:
        rows = pending.pop()
        if whole or len(rows) <= _LEAF:
            yield rows
        else:
            one, other = points[rng.choice(rows, 2, replace=False)]
            pending += np.array_split(rows[np.argsort(points[rows] @ (one - other))], 2)


def _leaf_candidates(views: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = min(_NEIGHBOURS, len(rows) - 1)
    if count < 1:
        return np.empty((2, 0), int), np.empty(0)
    pairs, crowding = [], []
    for start in range(0, len(rows), 256):
        own = np.arange(start, min(start + 256, len(rows)))
        # The share of each other image that this one explains when moved a little.
        distance = 1 - np.einsum("vij,vij->ij", *[views[:, own] @ views[0].T] * 2)
        distance[np.arange(len(own)), own] = np.inf
        usual = np.full(len(own), 0.2)
        if len(rows) > 3 * _NEIGHBOURS:
            usual = np.partition(distance, count - 1, axis=1)[:, count - 1]
        limit = np.maximum(0.5 * usual, 0.002)
        # Naming the neighbours is the slow part, and few images have one that is close.
        close = np.flatnonzero(distance.min(axis=1) < limit)
        nearest = np.argpartition(distance[close], count - 1, axis=1)[:, :count]
        row, rank = np.nonzero(distance[close[:, None], nearest] < limit[close, None])
        pairs.append(np.stack([rows[own[close[row]]], rows[nearest[row, rank]]]))
        crowding.append(usual[close[row]])
    return np.concatenate(pairs, axis=1), np.concatenate(crowding)
