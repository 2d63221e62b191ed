"""What the readers of volumes with an affine share: NIfTI, NRRD and MetaImage."""

import numpy as np

from labelaudit.data.pixels.image import Image, thin, to_bytes
from labelaudit.data.pixels.orientation import canonical
from labelaudit.data.pixels.windowing import windowed


def from_voxels(
    values: np.ndarray,
    affine: np.ndarray,
    window: str,
    full: bool,
    *,
    slope: float = 1,
    intercept: float = 0,
) -> Image:
    """`values` has three axes and then channels. `affine` maps its indices to RAS space."""
    values, extent = canonical(values, affine)
    if 1 in values.shape[:3]:
        values, extent = np.moveaxis(values, values.shape.index(1), 0), None
    values = thin(values, volume=len(values) > 1, full=full)
    is_scaled = (slope, intercept) != (1, 0)
    scaled = values * np.float32(slope) + np.float32(intercept) if is_scaled else values
    if (pixels := windowed(scaled, window)) is None:
        pixels = 255 - to_bytes(values) if slope < 0 else to_bytes(values)
    return Image(pixels, extent, scaled if full else None)
