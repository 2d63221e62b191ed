"""A kilobyte about each image: enough to choose an encoder, find copies and judge quality."""

from collections.abc import Sequence

import numpy as np
from PIL import Image as Pillow

from labelaudit.data.pixels import Image
from labelaudit.data.pixels.image import Traits
from labelaudit.features.encoders.views import slabs, squares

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


def thumbnails_of(images: Sequence[Image], traits: Sequence[Traits]) -> Thumbnails:
    """Of one volume, or of pictures that have one shape."""
    first, records = images[0], blank_thumbnails(len(images)).view(np.ndarray)
    if first.is_volume:
        # Three projections and a middle slab, as the quarters of one picture.
        tiles = [slabs(first, axis, 1, SIDE // 2)[0] for axis in range(3)]
        tiles.append(slabs(first, 0, 5, SIDE // 2)[2])
        pictures = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])[None]
        planes = first.pixels[:: 1 + len(first.pixels) // 16]
        planes = planes[[planes.sum(axis=(1, 2, 3)).argmax()]]
    else:
        planes = np.concatenate([image.pixels for image in images])
        pictures = squares(planes, SIDE)
    if planes.shape[3] == 1:
        records["grey"] = pictures[..., 0]
    else:
        pixels = pictures.reshape(len(images), -1, 3).astype(np.float32)
        grey = pixels @ np.array([0.299, 0.587, 0.114], np.float32)
        chroma = pixels - grey[..., None]
        records["grey"] = (grey + 0.5).reshape(-1, SIDE, SIDE)
        records["tint"] = np.full(SIDE**2, SIDE**-2, np.float32) @ chroma
        records["colourfulness"] = np.abs(chroma).mean(axis=(1, 2))
    records["side"] = min(np.sqrt(np.prod(first.pixels.shape[1:3])), 2**15)
    records["is_volume"] = first.is_volume
    records["brightness"], records["contrast"], records["sharpness"] = _exposure_and_focus(planes)
    for name, values in zip(Traits._fields, zip(*traits, strict=True), strict=True):
        records[name] = [v.encode("ascii", "replace") if isinstance(v, str) else v for v in values]
    return records.view(np.recarray)


def _exposure_and_focus(planes: np.ndarray) -> tuple[np.ndarray, ...]:
    """In grey levels: the highlights, their distance from the shadows, and the Laplacian's RMS."""
    count, height, width, channels = planes.shape
    tall = planes.reshape(-1, width, channels)
    picture = Pillow.fromarray(tall[..., 0] if channels == 1 else tall).convert("L")
    if (shrink := min(height, width) / _MEASURED_SIDE) > 1:
        size = round(width / shrink), count * round(height / shrink)
        picture = picture.resize(size, Pillow.Resampling.BOX)
    grey = np.asarray(picture).reshape(count, -1, picture.width)
    levels = np.sort(grey.reshape(count, -1), kind="stable").astype(np.float32)
    shadows, highlights = levels[:, [levels.shape[1] // 100, -1 - levels.shape[1] // 100]].T
    g = grey.astype(np.float32)
    edges = (
        g[:, 2:, 1:-1] + g[:, :-2, 1:-1] + g[:, 1:-1, 2:] + g[:, 1:-1, :-2] - 4 * g[:, 1:-1, 1:-1]
    ).reshape(count, -1)
    return highlights, highlights - shadows, np.sqrt(np.vecdot(edges, edges) / levels.shape[1])


def blank_thumbnails(count: int) -> Thumbnails:
    return np.zeros(count, RECORD).view(np.recarray)


def as_thumbnails(stored: bytes) -> Thumbnails:
    return np.frombuffer(stored, RECORD).view(np.recarray)
