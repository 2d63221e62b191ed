"""NIfTI-1 and NIfTI-2. Of a 4D file, the first volume is read."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from labelaudit.data.pixels.image import Image, check_size, thin, to_bytes
from labelaudit.data.pixels.orientation import canonical
from labelaudit.data.pixels.windowing import windowed


def read_nifti(path: Path, window: str, full: bool) -> Image:
    file: Any = nibabel.load(path)
    stored = file.dataobj
    shape = (*stored.shape, 1, 1)[:3]
    check_size(shape[2], shape[1], shape[0])
    # Unscaled, since scaling would make a float64 copy of what is about to be thinned.
    first = type(stored)(stored.file_like, (shape, stored.dtype, stored.offset))
    values = np.asarray(first.get_unscaled())
    values = (
        structured_to_unstructured(values)[..., :3] if values.dtype.names else values[..., None]
    )
    values, extent = canonical(values, file.affine)
    if 1 in shape:
        values, extent = np.moveaxis(values, values.shape.index(1), 0), None
    values = thin(values, volume=len(values) > 1, full=full)
    is_scaled = (stored.slope, stored.inter) != (1, 0)
    scaled = values * np.float32(stored.slope) + np.float32(stored.inter) if is_scaled else values
    if (pixels := windowed(scaled, window)) is None:
        pixels = 255 - to_bytes(values) if stored.slope < 0 else to_bytes(values)
    return Image(pixels, extent, scaled if full else None)
