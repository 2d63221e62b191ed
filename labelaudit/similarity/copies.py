"""Copies: one picture re-encoded, resized or slightly cropped, or two frames of a still scene.

Features propose pairs. Their thumbnails are then aligned, and have to agree in fine detail, which
two patients' look-alike X-rays do not.
"""

from collections.abc import Callable, Sequence

import numpy as np

from labelaudit.core.parallel import map_batches
from labelaudit.features.thumbnails import Thumbnails
from labelaudit.similarity.alignment import detail_mismatch, normalised
from labelaudit.similarity.neighbours import Neighbours, evenly_spaced

_CANDIDATES_PER_ROW = 4
_CANDIDATE_RATIO = 0.7
_FEWEST_CANDIDATES = 5_000  # Aligning these is cheap, so small datasets are searched further.
_SURE_MISMATCH = 0.01  # A copy in any varied dataset.
_VARIED = 0.5  # The mismatch that a tenth of its look-alikes exceed.
_WORST_MISMATCH = 0.2  # A copy in none.
_FEW_ROWS_MISMATCH = 0.05
_TINT = 6  # In grey levels.
_BATCH = 256


def copy_pairs(neighbours: Neighbours, thumbnails: Thumbnails) -> np.ndarray:
    """As 2 x pairs."""
    pairs, ratios = neighbours.closest_pairs(_CANDIDATES_PER_ROW)
    proposed = (ratios < _CANDIDATE_RATIO) | (np.arange(len(ratios)) < _FEWEST_CANDIDATES)
    # Where much of a dataset is one picture, none of its copies stands out by features.
    proposed |= _nearly_equal(thumbnails.grey, pairs)
    pairs = pairs[:, proposed & of_one_kind(thumbnails, pairs, _TINT)]
    return pairs[
        :, mismatches(detail_mismatch, thumbnails.grey, pairs) < _limit(neighbours, thumbnails.grey)
    ]


def of_one_kind(thumbnails: Thumbnails, pairs: np.ndarray, tint: float) -> np.ndarray:
    """What grey thumbnails cannot tell: whether colours agree, and both or neither are volumes."""
    alike = (np.abs(np.subtract(*thumbnails.tint[pairs])) < tint).all(axis=1)
    return alike & np.equal(*thumbnails.is_volume[pairs])


def _limit(neighbours: Neighbours, grey: np.ndarray) -> float:
    """The mismatch that a copy may have: m^2 / 2, with m that of the closest mere look-alikes.

    Two ultrasound scans share no speckle (m = 0.6), so a rough match proves a copy. Chest X-rays
    (0.15) and plain T-shirts (0.05) match roughly anyway, and have to be all but the same.
    """
    rows = evenly_spaced(len(grey), 2 * _BATCH)
    usual = mismatches(detail_mismatch, grey, np.stack([rows, neighbours.rows[rows, -1]]))
    # Where nearly all images are smooth and alike, as phantoms and masks are, less is sure.
    variety = np.clip((np.quantile(usual, 0.9) / _VARIED) ** 3, 0.05, 1)
    if len(grey) < 100:  # Too few for a first percentile.
        return float(_FEW_ROWS_MISMATCH * variety)
    lowest = _SURE_MISMATCH * variety
    return float(np.clip(np.quantile(usual, 0.01) ** 2 / 2, lowest, _WORST_MISMATCH))


def mismatches(
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray], grey: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    def compare(part: Sequence[int]) -> np.ndarray:
        return measure(*grey[pairs[:, part]])

    return np.concatenate([[], *map_batches(compare, range(pairs.shape[1]), _BATCH // 2)])


def _nearly_equal(grey: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """As they lie, and judged by every fourth line, which is far cheaper than aligning them."""
    parts = np.array_split(pairs, 1 + pairs.shape[1] // _BATCH, axis=1)
    pictures = (normalised(grey[part, 2::4].astype(np.float32)) for part in parts)
    return np.concatenate([np.einsum("ij,ij->i", *both) > 1 - _SURE_MISMATCH for both in pictures])
