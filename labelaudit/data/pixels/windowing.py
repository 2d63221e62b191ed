"""Grey levels for CT, whose range is far too wide to stretch evenly over 8 bits."""

import numpy as np

from labelaudit.core.windows import AUTO, CT, RANGE
from labelaudit.data.pixels.image import Image, thin, to_bytes

# Hounsfield units and their grey levels. The soft-tissue window gets most of the levels, and lung
# and bone share the rest. Padding lies below air, and so is as black.
_UNITS, _LEVELS = (-1000, -160, 240, 1500), (0, 56, 216, 255)
_CT_CURVE = (
    np.interp(np.arange(_UNITS[0], _UNITS[-1] + 1), _UNITS, _LEVELS).round().astype(np.uint8)
)
_LOWEST_PADDING = -3100  # Scanners pad with -1024, -1500, -2000, -2048 or -3024.


def from_samples(values: np.ndarray, window: str, full: bool) -> Image:
    """An image from slices x rows x columns x channels of any numeric type."""
    volume = len(values) > 1
    values = thin(values, volume=volume, full=full)
    if (pixels := windowed(values, window)) is None:
        pixels = values if values.dtype == np.uint8 and not volume else to_bytes(values)
    return Image(pixels, values=values if full else None)


def windowed(values: np.ndarray, window: str) -> np.ndarray | None:
    """Bytes, or None if the window does not apply: never to colour, nor to 8-bit values."""
    if window == RANGE or values.shape[-1] > 1 or values.itemsize == 1:
        return None
    if window == AUTO and not _looks_like_ct(values):
        return None
    if window in (AUTO, CT):
        units = np.fmin(np.fmax(values, _UNITS[0], dtype=np.float32), _UNITS[-1])
        return _CT_CURVE[(units + (0.5 - _UNITS[0])).astype(np.uint16)]
    centre, width = map(float, window.split(","))
    return to_bytes(values, (centre - width / 2, centre + width / 2))


def _looks_like_ct(values: np.ndarray) -> bool:
    """Whether there is air near -1000 and tissue near 0, with a valley between them.

    MRI and z-scores have nothing near -1000. Phase and difference images have no valley.
    """
    if values.dtype.kind == "u":
        return False
    # An odd step cannot lock on to the columns of an even-sized image.
    sample = values.flat[:: values.size // 20_000 | 1]
    sample = sample[np.isfinite(sample)]
    tissue = sample[sample >= -350]
    if not tissue.size:
        return False
    air, _, valley = np.histogram(sample, (-1050, -750, -650, -350))[0]
    if _LOWEST_PADDING < sample.min() < -1050:
        air += (sample == sample.min()).sum()
    return bool(air > 2 * valley + 0.005 * sample.size and np.median(tissue) < 400)
