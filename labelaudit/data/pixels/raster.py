"""PNG, JPEG, TIFF, BMP, WebP and GIF."""

import io
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, ImageSequence, PngImagePlugin, UnidentifiedImageError
from PIL import Image as Pillow

from labelaudit.core import limits
from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.image import PICTURE_DETAIL, Image, Traits, check_size, thin
from labelaudit.data.pixels.windowing import from_samples

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")
_SUBFILE_TYPE = 254
_WHITE_IS_ZERO = 0
# What undoes each EXIF orientation.
_TURNS = {
    2: Pillow.Transpose.FLIP_LEFT_RIGHT,
    3: Pillow.Transpose.ROTATE_180,
    4: Pillow.Transpose.FLIP_TOP_BOTTOM,
    5: Pillow.Transpose.TRANSPOSE,
    6: Pillow.Transpose.ROTATE_270,
    7: Pillow.Transpose.TRANSVERSE,
    8: Pillow.Transpose.ROTATE_90,
}

# Pillow's own limit is 1 MB, and slide scanners write larger colour profiles.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 2**25)


def read_raster(source: Path | bytes, window: str, full: bool, side: int | None = None) -> Image:
    try:
        # Given a path, Pillow maps an uncompressed file instead of reading all of it.
        file = Pillow.open(
            source if isinstance(source, Path) else io.BytesIO(source), "r", _FORMATS
        )
    except UnidentifiedImageError:
        raise UnreadableError("not an image in a supported format") from None
    except Pillow.DecompressionBombError:
        raise UnreadableError(f"over the limit of {limits.PIXELS:,} pixels") from None
    with file:
        traits = Traits(*file.size, str(file.format), file.mode)
        if side and (shrink := max(file.size) / side) >= 2:
            file.draft(None, (int(file.width / shrink) or 1, int(file.height / shrink) or 1))
        image = from_samples(_read(file, full), window, full)
    return Image(image.pixels, image.extent, image.values, traits)


def _read(file: Pillow.Image, full: bool) -> np.ndarray:
    check_size(1, file.height, file.width)
    if file.format == "TIFF" and len(pages := _full_pages(file)) > 1:
        return _read_stack(file, pages, full)
    if full:
        return _samples(_upright(file), _is_inverted(file))
    # JPEG decodes at a half, a quarter or an eighth of its size, and averages as it does.
    file.draft(None, (PICTURE_DETAIL // 2, PICTURE_DETAIL // 2))
    return picture_samples(file)


def picture_samples(file: Pillow.Image) -> np.ndarray:
    """1 x rows x columns x channels."""
    picture = _upright(file)
    # Thinned here, before the copy into NumPy that would cost as much as decoding.
    if (step := min(picture.size) // PICTURE_DETAIL) > 1:
        size = picture.width // step, picture.height // step
        picture = picture.resize(size, Pillow.Resampling.NEAREST)
    return _samples(picture, _is_inverted(file))


def _upright(file: Pillow.Image) -> Pillow.Image:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails on a mistyped one."""
    file.load()  # This turns a TIFF, and removes its tag.
    with suppress(KeyError, ValueError, TypeError, SyntaxError, struct.error):
        return file.transpose(_TURNS[int(file.getexif()[ExifTags.Base.Orientation])])
    return file


def _is_inverted(file: Pillow.Image) -> bool:
    """Pillow undoes a TIFF's WhiteIsZero only up to 8 bits."""
    tag = getattr(file, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation)
    return file.mode[0] in "IF" and tag == _WHITE_IS_ZERO


def _full_pages(file: Pillow.Image) -> list[int]:
    """A TIFF's pages without its previews, checked before any is decoded."""
    sizes = {
        page.tell(): page.size
        for page in ImageSequence.Iterator(file)
        if not page.getexif().get(_SUBFILE_TYPE, 0) & 1
    }
    file.seek(min(sizes, default=0))
    if len(set(sizes.values())) > 1:
        raise UnreadableError("its pages differ in size, so they are not one volume")
    check_size(len(sizes), file.height, file.width)
    return list(sizes)


def _read_stack(file: Pillow.Image, pages: list[int], full: bool) -> np.ndarray:
    slices = []
    for page in pages:
        file.seek(page)
        slices.append(thin(_samples(file, _is_inverted(file)), volume=True, full=full).copy())
    return np.concatenate(slices)


def _samples(picture: Pillow.Image, inverted: bool) -> np.ndarray:
    if picture.mode[0] not in "IF":  # Pillow's conversions would clip 16-bit and float samples.
        if picture.has_transparency_data:
            picture = _flatten(picture.convert("RGBA"))
        if picture.mode not in ("L", "RGB"):
            picture = picture.convert("RGB")
    values = np.atleast_3d(np.asarray(picture))[None]
    if inverted:
        return -values if values.dtype.kind == "f" else ~values
    return values


def _flatten(picture: Pillow.Image) -> Pillow.Image:
    """On black, like a film, unless that would hide a black drawing."""
    for backdrop in ("black", "white"):
        flat = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, backdrop), picture)
        if flat.convert("RGB").getbbox():
            break
    return flat
