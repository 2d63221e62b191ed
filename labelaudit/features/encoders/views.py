"""The square pictures that stand for an image or a volume."""

from itertools import pairwise

import numpy as np
from PIL import Image as Pillow

from labelaudit.data.pixels import Image

SLABS = 6


def squares(planes: np.ndarray, side: int, extent: tuple[float, ...] | None = None) -> np.ndarray:
    """Each as side x side x 3: stretched, or padded to true proportions where those are known."""
    height, width = (
        (max(1, round(side * e / max(extent))) for e in extent) if extent else (side,) * 2
    )
    top, left = (side - height) // 2, (side - width) // 2
    result = np.zeros((len(planes), side, side, 3), np.uint8)
    resized = _resized(planes, height, width)
    for channel in range(3):  # Far quicker than broadcasting along so short an axis.
        result[:, top : top + height, left : left + width, channel] = resized[
            ..., channel % planes.shape[3]
        ]
    return result


def _resized(planes: np.ndarray, height: int, width: int) -> np.ndarray:
    """Pillow scales one axis and then the other, so two calls do for a whole stack of planes."""

    def scaled(plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        picture = Pillow.fromarray(plane[..., 0] if plane.shape[2] == 1 else plane)
        picture = picture.resize(size, Pillow.Resampling.BICUBIC, reducing_gap=2.0)
        return np.atleast_3d(np.asarray(picture))

    count, rows, columns, channels = planes.shape
    # A large plane it reduces first, and a tall one it scales in the other order.
    is_tall = rows > height and rows * width > columns * height
    if count == 1 or is_tall or rows >= 4 * height or columns >= 4 * width:
        return np.stack([scaled(plane, (width, height)) for plane in planes])
    tall = scaled(planes.reshape(-1, columns, channels), (width, count * rows))
    wide = tall.reshape(count, rows, -1).swapaxes(0, 1).reshape(rows, -1, channels)
    wide = scaled(wide, (count * width, height))
    return wide.reshape(height, count, width, channels).swapaxes(0, 1)


def slabs(image: Image, axis: int, count: int, side: int) -> np.ndarray:
    """The volume cut across an axis into `count` slabs, each averaged into one picture."""
    if count == 1 and axis == 0 and not image.is_volume:
        return squares(image.pixels, side)
    stack = np.moveaxis(image.pixels, axis, 0)
    extent = image.extent and image.extent[:axis] + image.extent[axis + 1 :]
    starts = np.arange(count + 1) * len(stack) // count
    parts = (stack[a : max(b, a + 1)] for a, b in pairwise(starts))
    planes = [
        p[0] if len(p) == 1 else p.mean(axis=0, dtype=np.float32).astype(np.uint8) for p in parts
    ]
    return squares(np.stack(planes), side, extent)


def augmentations(image: Image, *, volumes: bool) -> list[Image]:
    """Among volumes, these show every view with every flip."""
    pixels = image.pixels
    if volumes:
        others = [np.flip(pixels, axes) for axes in ((0, 1), (0, 2), (1, 2))]
    else:
        top, left = (length // 10 for length in pixels.shape[1:3])
        others = [np.flip(pixels, 2), pixels[:, top : -top or None, left : -left or None]]
    return [image, *(Image(other, image.extent) for other in others)]


def views(image: Image, side: int, *, volumes: bool) -> np.ndarray:
    """Among volumes: for each axis, the mean projection and then the slabs."""
    if not volumes:
        return slabs(image, 0, SLABS if image.is_volume else 1, side)
    return np.concatenate([slabs(image, axis, n, side) for axis in range(3) for n in (1, SLABS)])


def pool(features: np.ndarray, *, volumes: bool) -> np.ndarray:
    """A vector an image from the features of `views`, as images x copies x views x features."""
    if not volumes:
        return features.mean(axis=(1, 2))
    projections = features[:, :, :: SLABS + 1].reshape(*features.shape[:2], -1)
    # The maximum keeps what only one slab shows.
    return np.dstack([projections, features.mean(axis=2), features.max(axis=2)]).mean(axis=1)
