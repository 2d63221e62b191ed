"""One reader a format. Each is imported when first needed, since their libraries start slowly."""

import stat
from pathlib import Path

import numpy as np

from labelaudit.core.errors import InputError, UnreadableError
from labelaudit.core.windows import AUTO, RANGE
from labelaudit.data.pixels.array import read_array, read_npy
from labelaudit.data.pixels.identity import identify, number_patients
from labelaudit.data.pixels.image import Image
from labelaudit.data.pixels.raster import read_raster
from labelaudit.data.pixels.sources import (
    ITK_SUFFIXES,
    Source,
    companion_files,
    is_dicom,
    load_source,
    slice_files,
)

__all__ = [
    "Image",
    "Source",
    "companion_files",
    "identify",
    "load_source",
    "number_patients",
    "read_image",
]


def read_image(
    source: Source, window: str = AUTO, *, full: bool = False, side: int | None = None
) -> Image:
    """Raises UnreadableError, with the reason, for anything that shows no picture.

    `full` is for a person's eyes: no detail is dropped, and the image has its original `values`.
    A caller that will reduce it to a longer `side` says so, since a JPEG then decodes faster.
    """
    try:
        image = _decode(load_source(source), window, full, side)
    except (UnreadableError, InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        # Decoders raise every kind of error, and their messages can quote header values.
        raise UnreadableError(f"truncated or damaged ({type(error).__name__})") from error
    if _is_blank(image.pixels):
        seen = "" if window in (AUTO, RANGE) else f" in --window {window}"
        raise UnreadableError(f"blank: every pixel has the same value{seen}")
    return image


def _is_blank(pixels: np.ndarray) -> bool:
    first, middle = pixels[0, 0, 0], pixels[len(pixels) // 2, pixels.shape[1] // 2]
    return not ((middle != first).any() or (pixels != first).any())  # The first test is quick.


def _decode(source: Path | bytes | np.ndarray, window: str, full: bool, side: int | None) -> Image:
    if isinstance(source, np.ndarray):
        return read_array(source, window, full)
    if isinstance(source, Path):
        if stat.S_ISDIR((status := source.stat()).st_mode):
            from labelaudit.data.pixels.dicom_series import read_series

            return read_series(slice_files(source), window, full)
        if not status.st_size:
            raise UnreadableError("empty file")
        if source.name.lower().endswith((".nii", ".nii.gz")):
            from labelaudit.data.pixels.nifti import read_nifti

            return read_nifti(source, window, full)
        if source.suffix.lower() in ITK_SUFFIXES:
            from labelaudit.data.pixels.itk import read_itk

            return read_itk(source, window, full)
        if source.suffix.lower() == ".npy":
            return read_npy(source, window, full)
    if is_dicom(source):
        from labelaudit.data.pixels.dicom import open_dicom, read_dicom

        return read_dicom(open_dicom(source), window, full)
    return read_raster(source, window, full, side)
