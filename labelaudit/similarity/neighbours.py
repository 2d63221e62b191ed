"""Nearest neighbours by cosine distance: exact on small data, by an inverted file on large."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from labelaudit.core.parallel import map_batches, map_slices

NEIGHBOURS = 20
_CELL_ROWS = 1_500
_CELLS_PER_ROW = 4
_BATCH = 256


class Neighbours(NamedTuple):
    """Both are queries x neighbours, nearest first."""

    rows: np.ndarray
    distances: np.ndarray

    def closest_pairs(self, count: int, *, below: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """Each row with its first `count` neighbours, as 2 x pairs, and their distance ratios.

        The ratio is d(i, j) / sqrt(s(i) s(j)), with s the distance to the last neighbour (local
        scaling: Zelnik-Manor and Perona, 2004). Pairs come once each, lowest ratio first.
        """
        scales = self.distances[:, -1].clip(1e-6)
        # A large set of related images fills its members' lists, and would shrink their scales.
        scales = scales.clip(np.median(scales))
        others = self.rows[:, :count]
        ratios = self.distances[:, :count] / np.sqrt(scales[:, None] * scales[others])
        row, rank = np.nonzero(ratios < below)
        pairs, ratios = np.sort([row, others[row, rank]], axis=0), ratios[row, rank]
        kept = np.unique(pairs[0] * len(others) + pairs[1], return_index=True)[1]
        kept = kept[np.argsort(ratios[kept], kind="stable")]
        return pairs[:, kept], ratios[kept]


def unit_length(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=-1, keepdims=True) + 1e-12)


def evenly_spaced(rows: int, count: int) -> np.ndarray:
    """Up to `count` row numbers. Rows are sorted by content hash, so this is a random sample."""
    return np.linspace(0, rows, min(rows, count), endpoint=False).astype(int)


def exact_neighbours(points: np.ndarray, queries: np.ndarray) -> Neighbours:
    """Of the rows `queries`, among all other rows. There must be two or more, of unit length."""
    count = min(NEIGHBOURS, len(points) - 1)
    rows = np.empty((len(queries), count), np.int32)
    distances = np.empty(rows.shape, np.float32)

    def search(part: slice) -> None:
        cosines = points[queries[part]] @ points.T
        cosines[np.arange(len(cosines)), queries[part]] = -np.inf
        rows[part] = np.argpartition(cosines, -count)[:, -count:]
        distances[part] = 1 - np.take_along_axis(cosines, rows[part], axis=1)

    list(map_slices(search, len(queries), min(_BATCH, 1 + 10_000_000 // len(points))))
    return _nearest(rows, distances, count)


def nearest_neighbours(points: np.ndarray, queries: np.ndarray | None = None) -> Neighbours:
    """Of these rows, or of all. On large data, a row is compared with those that share a cell."""
    asked = np.arange(len(points)) if queries is None else queries
    if len(asked) <= _CELL_ROWS * _CELLS_PER_ROW:
        return exact_neighbours(points, asked)
    # Until it finds better, a row lists itself at the greatest distance.
    rows = np.arange(len(points), dtype=np.int32)[:, None].repeat(NEIGHBOURS, axis=1)
    distances = np.full(rows.shape, 2, np.float32)
    cells = [*_cells(points)]
    searches = map_batches(
        lambda own: exact_neighbours(points[own[0]], np.arange(len(own[0]))), cells, 1
    )
    for cell, found in zip(cells, searches, strict=True):
        known = (cell[found.rows][:, :, None] == rows[cell][:, None]).any(axis=2)
        rows[cell], distances[cell] = _nearest(
            np.hstack([rows[cell], cell[found.rows]]),
            np.hstack([distances[cell], np.where(known, np.inf, found.distances)]),
            NEIGHBOURS,
        )
    return Neighbours(rows[asked], distances[asked])


def _cells(points: np.ndarray) -> Iterator[np.ndarray]:
    """Each row joins the cells of the few pivots that are nearest to it."""
    pivots = points[evenly_spaced(len(points), len(points) * _CELLS_PER_ROW // _CELL_ROWS)]
    chosen = np.empty((len(points), _CELLS_PER_ROW), np.int32)
    for start in range(0, len(points), _BATCH):
        order = np.argpartition(points[start : start + _BATCH] @ pivots.T, -_CELLS_PER_ROW)
        chosen[start : start + _BATCH] = order[:, -_CELLS_PER_ROW:]
    members = np.argsort(chosen.ravel(), kind="stable") // _CELLS_PER_ROW
    for cell in np.split(members, np.cumsum(np.bincount(chosen.ravel()))[:-1]):
        if len(cell) > 1:
            # A mass of copies falls into one cell, whose cost would be quadratic.
            yield from np.array_split(cell, 1 + len(cell) // (4 * _CELL_ROWS))


def _nearest(rows: np.ndarray, distances: np.ndarray, count: int) -> Neighbours:
    # Ties go to the earliest row, so that equal rows all point to the same few and stay connected.
    order = np.lexsort((rows, distances.round(5)))[:, :count]
    return Neighbours(*(np.take_along_axis(each, order, axis=1) for each in (rows, distances)))
