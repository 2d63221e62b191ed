"""One anatomical orientation for volumes, however their scanner stored them."""

import numpy as np
from nibabel import orientations

from labelaudit.data.pixels.image import Spacing

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
_CANONICAL = orientations.axcodes2ornt("SPL")


def canonical(values: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, Spacing | None]:
    """The reoriented view of `values` and its extent; `affine` maps indices to RAS space."""
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        return values, None
    change = orientations.ornt_transform(orientations.io_orientation(affine), _CANONICAL)
    extent = np.linalg.norm(affine[:3, :3], axis=0) * values.shape[:3]
    return (
        orientations.apply_orientation(values, change),
        tuple(extent[np.argsort(change[:, 0])].tolist()),
    )
