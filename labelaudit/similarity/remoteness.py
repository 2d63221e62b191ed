"""How far each image lies from its nearest neighbours, on features that keep their length."""

from collections.abc import Sequence

import numpy as np

from labelaudit.core.parallel import map_batches
from labelaudit.similarity.descriptors import Descriptors
from labelaudit.similarity.neighbours import evenly_spaced

_NEIGHBOURS = 10
_REFERENCES = 1_000
_BATCH = 1_024


def remoteness(descriptors: Descriptors, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the mean distance to its ten nearest among a sample of them.

    A sample holds too few of a small class, so the furthest rows are measured again, with each
    other as neighbours too.
    """
    if len(rows) <= 2 * _NEIGHBOURS:
        return np.zeros(len(rows), np.float32)
    sample = rows[evenly_spaced(len(rows), _REFERENCES)]
    distances = _mean_distances(descriptors, rows, sample)
    furthest = np.argsort(-distances)[: min(1 + len(rows) // 20, 4 * _REFERENCES)]
    again = rows[furthest]
    distances[furthest] = _mean_distances(descriptors, again, np.union1d(sample, again))
    return distances


def _mean_distances(descriptors: Descriptors, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What the components leave of two images is taken to be at right angles."""
    _, points, squares = descriptors
    doubled = -2 * points[others].T

    def measure(part: Sequence[int]) -> np.ndarray:
        own = rows[part]
        table = points[own] @ doubled
        table += squares[others]
        places = others.searchsorted(own).clip(max=len(others) - 1)
        itself = np.flatnonzero(others[places] == own)
        table[itself, places[itself]] = np.inf
        table.partition(_NEIGHBOURS)
        return np.sqrt((table[:, :_NEIGHBOURS] + squares[own, None]).clip(0)).mean(axis=1)

    return np.concatenate([*map_batches(measure, range(len(rows)), _BATCH)])
