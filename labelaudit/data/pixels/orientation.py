"""One anatomical orientation for volumes, however their scanner stored them."""

from functools import lru_cache

import numpy as np
from nibabel import orientations

from labelaudit.data.pixels.image import Spacing

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
_CANONICAL = orientations.axcodes2ornt("SPL")


def canonical(values: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, Spacing | None]:
    """The reoriented view of `values` and its extent; `affine` maps indices to RAS space."""
    if (turn := _turn(affine.astype(float).tobytes())) is None:
        return values, None
    change, spacing = turn
    extent = spacing * values.shape[:3]
    return (
        orientations.apply_orientation(values, change),
        tuple(extent[np.argsort(change[:, 0])].tolist()),
    )


@lru_cache(maxsize=64)
def _turn(matrix: bytes) -> tuple[np.ndarray, np.ndarray] | None:
    """The change of axes, and the spacing. A dataset's small volumes tend to share them."""
    affine = np.frombuffer(matrix).reshape(4, 4)
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        return None
    change = orientations.ornt_transform(orientations.io_orientation(affine), _CANONICAL)
    return change, np.linalg.norm(affine[:3, :3], axis=0)
