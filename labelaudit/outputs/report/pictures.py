"""Images as small data URLs."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image as Pillow

from labelaudit.data.pixels import Image

_VOLUME_SIDE = 224


def picture(image: Image, side: int, slices: int) -> dict[str, Any]:
    """A volume becomes a strip of evenly spaced slices, for the page to step through."""
    depth, height, width, channels = image.pixels.shape
    count = min(slices, depth)
    shown = ((np.arange(count) + 0.5) * depth / count).astype(int)
    scale = min(1, (min(side // 2, _VOLUME_SIDE) if image.is_volume else side) / max(height, width))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    planes = image.pixels[shown, ..., 0] if channels == 1 else image.pixels[shown]
    # Pillow's reduction averages, so a thin line grows faint and never vanishes.
    if scale < 1:
        planes = np.array(
            [Pillow.fromarray(plane).resize(size, reducing_gap=3) for plane in planes]
        )
    strip = planes.reshape(-1, *planes.shape[2:])
    file = io.BytesIO()
    # Tiny images are shown enlarged, where JPEG's blocks would pass for findings.
    kind, options = ("png", {"compress_level": 1}) if max(size) <= 64 else ("jpeg", {"quality": 85})
    Pillow.fromarray(strip).save(file, kind, **options)
    return geometry(image) | {
        "url": f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}",
        "slices": (shown + 1).tolist(),
    }


def geometry(image: Image) -> dict[str, Any]:
    """`size` is in pixels, and `extent` in millimetres where the file states them."""
    depth, height, width = image.pixels.shape[:3]
    if image.traits:  # They are in the order of the file, which may have been turned since.
        scale = max(image.traits.width, image.traits.height) / max(height, width)
        height, width = round(scale * height), round(scale * width)
    return {"size": (depth, height, width), "extent": image.extent}
