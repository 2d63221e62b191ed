"""A kilobyte about each image: enough to choose an encoder, find copies and judge quality."""

import numpy as np
from PIL import Image as Pillow

from labelaudit.data.pixels import Image
from labelaudit.data.pixels.traits import Traits
from labelaudit.features.encoders.views import slabs

SIDE = 32
_MEASURED_SIDE = 160
RECORD = np.dtype(
    [
        ("grey", np.uint8, (SIDE, SIDE)),
        ("tint", np.float16, (3,)),
        ("colourfulness", np.float16),
        ("side", np.uint16),
        ("is_volume", np.bool_),
        *((name, np.float16) for name in ("brightness", "contrast", "sharpness")),
        *zip(Traits._fields, (np.uint32, np.uint32, "S8", "S14", "S40"), strict=True),
    ]
)

Thumbnails = np.recarray


def thumbnail(image: Image, traits: Traits) -> np.ndarray:
    if image.is_volume:
        # Three projections and a middle slab, as the quarters of one picture.
        tiles = [slabs(image, axis, 1, SIDE // 2)[0] for axis in range(3)]
        tiles.append(slabs(image, 0, 5, SIDE // 2)[2])
        picture = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
    else:
        picture = slabs(image, 0, 1, SIDE)[0]
    pixels = picture.reshape(-1, 3).astype(np.float32)
    grey = pixels @ np.array([0.299, 0.587, 0.114], np.float32)
    chroma = pixels - grey[:, None]
    tint = np.full(len(chroma), 1 / len(chroma), np.float32) @ chroma
    side = min(np.sqrt(np.prod(image.pixels.shape[1:3])), 2**15)
    record = ((grey + 0.5).reshape(SIDE, SIDE), tint, np.abs(chroma).mean(), side, image.is_volume)
    texts = (text.encode("ascii", "replace") for text in traits[2:])
    return np.array((*record, *_exposure_and_focus(image), *traits[:2], *texts), RECORD)


def _exposure_and_focus(image: Image) -> tuple[float, float, float]:
    """In grey levels: the highlights, their distance from the shadows, and the Laplacian's RMS."""
    planes = image.pixels[:: 1 + len(image.pixels) // 16]
    plane = planes[planes.sum(axis=(1, 2, 3)).argmax() if image.is_volume else 0]
    picture = Pillow.fromarray(plane[..., 0] if plane.shape[2] == 1 else plane)
    if (shrink := min(picture.size) / _MEASURED_SIDE) > 1:
        size = round(picture.width / shrink), round(picture.height / shrink)
        picture = picture.resize(size, Pillow.Resampling.BOX)
    grey = np.asarray(picture.convert("L"))
    levels = np.bincount(grey.ravel()).cumsum()
    shadows, highlights = levels.searchsorted([0.01 * grey.size, 0.99 * grey.size])
    g = grey.astype(np.float32)
    laplacian = g[2:, 1:-1] + g[:-2, 1:-1] + g[1:-1, 2:] + g[1:-1, :-2] - 4 * g[1:-1, 1:-1]
    return highlights, highlights - shadows, (np.vdot(laplacian, laplacian) / grey.size) ** 0.5


def blank_thumbnails(count: int) -> Thumbnails:
    return np.zeros(count, RECORD).view(np.recarray)


def as_thumbnails(stored: bytes) -> Thumbnails:
    return np.frombuffer(stored, RECORD).view(np.recarray)
