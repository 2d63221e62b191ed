"""An image that Python holds, as a source."""

from typing import Any

import numpy as np
from PIL import Image as Pillow

from labelaudit.data.pixels.raster import picture_samples
from labelaudit.data.pixels.sources import Source
from labelaudit.data.pixels.spool import Spooled


def as_source(image: Any) -> Source:
    """Of a file's bytes, a Pillow image, an array, or a tensor with its channels first."""
    if isinstance(image, bytes | np.ndarray | Spooled):
        return image
    if isinstance(image, Pillow.Image):
        return picture_samples(image)
    values = np.asarray(image.detach().cpu() if hasattr(image, "detach") else image)
    if values.ndim > 2 and len(values) in (1, 3) and values.shape[-1] != 3:
        values = np.moveaxis(values, 0, -1)
    # ToTensor divides bytes by 255. As floats, each image would be stretched to its own range.
    levels = np.rint(values * 255.0).clip(0, 255)
    return levels.astype(np.uint8) if np.allclose(levels / 255, values) else values
