"""A kilobyte about each image: enough to choose an encoder and to find copies."""

import numpy as np

from labelaudit.data.pixels import Image
from labelaudit.features.encoders.views import slabs

SIDE = 32
_RECORD = np.dtype(
    [
        ("grey", np.uint8, (SIDE, SIDE)),
        ("tint", np.float16, (3,)),
        ("colourfulness", np.float16),
        ("side", np.uint16),
        ("is_volume", np.bool_),
    ]
)

Thumbnails = np.recarray


def thumbnail(image: Image) -> np.ndarray:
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
    return np.array(record, _RECORD)


def blank_thumbnails(count: int) -> Thumbnails:
    return np.zeros(count, _RECORD).view(np.recarray)


def as_thumbnails(stored: bytes) -> Thumbnails:
    return np.frombuffer(stored, _RECORD).view(np.recarray)
