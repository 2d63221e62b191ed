"""Samples that are unlike any of a reference set."""

import numpy as np

from labelaudit.core.vectors import Vectors, chunks

SHARE = 0.01  # Of the reference set itself, this share counts as novel.
_MOST_REFERENCES = 2_000
_NEIGHBOURS = 3


def is_novel(
    vectors: Vectors, rows: np.ndarray, reference: np.ndarray, cv_groups: np.ndarray
) -> np.ndarray:
    """Whether each row is further from its neighbours in the reference than nearly all of that."""
    reference = reference[:: -(-len(reference) // _MOST_REFERENCES)]
    points = vectors[reference].astype(np.float32)
    mean, spread = points.mean(axis=0), points.std(axis=0) + 0.05 * points.std(axis=0).mean()
    points = (points - mean) / spread
    rank = min(_NEIGHBOURS, len(reference)) - 1

    def distances(part: np.ndarray) -> np.ndarray:
        own = (vectors[part].astype(np.float32) - mean) / spread
        squares = np.square(own).sum(1)[:, None] + np.square(points).sum(1) - 2 * own @ points.T
        squares[cv_groups[part, None] == cv_groups[reference]] = np.inf
        return np.partition(squares, rank, axis=1)[:, rank]

    limit = np.quantile(distances(reference), 1 - SHARE, method="higher")
    return np.concatenate([distances(part) > limit for part in chunks(rows)])
