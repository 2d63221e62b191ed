"""Versions: flipped, rotated or cropped copies. They cost more to confirm, so few are tried."""

import numpy as np

from labelaudit.features.thumbnails import Thumbnails
from labelaudit.similarity.copies import mismatches, of_one_kind
from labelaudit.similarity.descriptors import ring_spectra, whitened
from labelaudit.similarity.neighbours import Neighbours, evenly_spaced, nearest_neighbours
from labelaudit.similarity.warps import warped_mismatch

_CANDIDATES_PER_ROW = 3
_TINT = 12  # In grey levels. A crop changes the mean colour.
_LOOKALIKES = 256
_SHARE_OF_LOOKALIKES = 0.25  # Of the closest look-alikes' mismatch, what a version may have.


def version_pairs(
    neighbours: Neighbours,
    thumbnails: Thumbnails,
    copies: np.ndarray,
    queries: np.ndarray,
    references: np.ndarray,
) -> np.ndarray:
    """Between the two masks' rows, as 2 x pairs. `copies` numbers the sets known already."""
    grey, rows, found = thumbnails.grey, np.flatnonzero(queries), [np.empty((2, 0), int)]
    if not (len(rows) and references.any()):
        return found[0]
    some = evenly_spaced(len(grey), _LOOKALIKES)
    usual = mismatches(warped_mismatch, grey, np.stack([some, neighbours.rows[some, -1]]))
    # Smooth, simple shapes can be warped into each other, so among those less is allowed.
    closest = np.quantile(usual, 0.01)
    limit = closest * min(_SHARE_OF_LOOKALIKES, 2.5 * closest + 0.02)
    # Pairs in a row without a match, after which a search ends. Tiny images are so quick to
    # encode that a longer one would be felt.
    patience = int(np.clip(6 * np.median(thumbnails.side), 128, 2_000))
    by_features = Neighbours(neighbours.rows[rows], neighbours.distances[rows])
    # Features know a crop, and the rings' spectra a rotation.
    for near in (by_features, nearest_neighbours(whitened(ring_spectra(grey)), rows)):
        allowed = references[near.rows] & (copies[near.rows] != copies[rows, None])
        query, rank = np.nonzero(allowed & (allowed.cumsum(axis=1) <= _CANDIDATES_PER_ROW))
        ratios = near.distances[query, rank] / near.distances[query, -1].clip(1e-6)
        pairs = np.stack([rows[query], near.rows[query, rank]])[:, np.argsort(ratios)]
        pairs = pairs[:, of_one_kind(thumbnails, pairs, _TINT)]
        for start in range(0, pairs.shape[1], patience):
            part = pairs[:, start : start + patience]
            found.append(part[:, mismatches(warped_mismatch, grey, part) < limit])
            if not found[-1].size:
                break
    return np.hstack(found)
