"""The square pictures that stand for an image or a volume."""

from itertools import pairwise

import numpy as np
from PIL import Image as Pillow

from labelaudit.data.pixels import Image

SLABS = 6


def square(plane: np.ndarray, side: int, extent: tuple[float, ...] | None = None) -> np.ndarray:
    """side x side x 3. Stretched to fit, or padded to true proportions where those are known."""
    picture = Pillow.fromarray(plane[..., 0] if plane.shape[2] == 1 else plane)
    height, width = (
        (max(1, round(side * e / max(extent))) for e in extent) if extent else (side,) * 2
    )
    picture = picture.resize((width, height), Pillow.Resampling.BICUBIC, reducing_gap=2.0)
    if extent:
        left, top = (side - width) // 2, (side - height) // 2
        picture = picture.crop((-left, -top, side - left, side - top))
    return np.asarray(picture.convert("RGB"))


def slabs(image: Image, axis: int, count: int, side: int) -> np.ndarray:
    """The volume cut across an axis into `count` slabs, each averaged into one picture."""
    if count == 1 and axis == 0 and not image.is_volume:
        return square(image.pixels[0], side)[None]
    stack = np.moveaxis(image.pixels, axis, 0)
    extent = image.extent and image.extent[:axis] + image.extent[axis + 1 :]
    starts = np.arange(count + 1) * len(stack) // count
    parts = (stack[a : max(b, a + 1)] for a, b in pairwise(starts))
    planes = (
        p[0] if len(p) == 1 else p.mean(axis=0, dtype=np.float32).astype(np.uint8) for p in parts
    )
    return np.stack([square(plane, side, extent) for plane in planes])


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
    """One vector from the features of `views`, given as copies x views x features."""
    if not volumes:
        return features.mean(axis=(0, 1))
    projections = features[:, :: SLABS + 1].reshape(len(features), -1)
    # The maximum keeps what only one slab shows.
    return np.hstack([projections, features.mean(axis=1), features.max(axis=1)]).mean(axis=0)
