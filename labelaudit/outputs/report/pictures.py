"""Images as small data URLs."""

import base64
import io

import numpy as np
from PIL import Image as Pillow

from labelaudit.data.pixels import Image

SLICES = 12


def picture(image: Image, side: int) -> dict[str, object]:
    """A volume becomes a strip of evenly spaced slices, for the page to step through."""
    depth, height, width, channels = image.pixels.shape
    shown = np.unique(((np.arange(SLICES) + 0.5) * depth / SLICES).astype(int))
    scale = min(1, (side // 2 if image.is_volume else side) / max(height, width))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    planes = image.pixels[shown, ..., 0] if channels == 1 else image.pixels[shown]
    strip = np.vstack([np.asarray(Pillow.fromarray(plane).resize(size)) for plane in planes])
    file = io.BytesIO()
    # Tiny images are shown enlarged, where JPEG's blocks would pass for findings.
    kind, options = ("png", {}) if max(size) <= 64 else ("jpeg", {"quality": 85})
    Pillow.fromarray(strip).save(file, kind, **options)
    return {
        "url": f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}",
        "slices": (shown + 1).tolist(),
        "depth": depth,
        "aspect": image.extent[2] / image.extent[1] if image.extent else width / height,
    }
