"""NIfTI-1 and NIfTI-2. Of a 4D file, the first volume is read."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from labelaudit.data.pixels.image import Image, check_size
from labelaudit.data.pixels.voxels import from_voxels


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
    return from_voxels(
        values, file.affine, window, full, slope=stored.slope, intercept=stored.inter
    )
