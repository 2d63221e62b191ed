"""What a file's header says of how the image was made, which its pixels no longer show."""

import io
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image as Pillow

from labelaudit.data.pixels.image import Image
from labelaudit.data.pixels.sources import Source, is_dicom, slice_files


class Traits(NamedTuple):
    width: int  # Before any thinning.
    height: int
    format: str
    mode: str
    device: str = ""


def read_traits(source: Source, image: Image) -> Traits:
    """`source` has been read, as `image`, which stands in where there is no header."""
    _, height, width, channels = image.pixels.shape
    mode = "RGB" if channels > 1 else "L"
    if not isinstance(source, Path | bytes):
        return Traits(width, height, "array", mode)
    file = slice_files(source)[0] if isinstance(source, Path) and source.is_dir() else source
    with suppress(Exception):  # Pillow knows no volume format.
        return _of_dicom(file) if is_dicom(file) else _of_raster(file)
    name = file.name.upper().removesuffix(".GZ") if isinstance(file, Path) else ""
    return Traits(width, height, name.rpartition(".")[2], mode)


def _of_raster(file: Path | bytes) -> Traits:
    with Pillow.open(file if isinstance(file, Path) else io.BytesIO(file)) as picture:
        return Traits(*picture.size, str(picture.format), picture.mode)


def _of_dicom(file: Path | bytes) -> Traits:
    from labelaudit.data.pixels.dicom import open_dicom

    header = open_dicom(file, header_only=True)
    device = " ".join(str(header.get(n) or "") for n in ("Manufacturer", "ManufacturerModelName"))
    return Traits(
        header.Columns, header.Rows, "DICOM", header.PhotometricInterpretation, device.strip()
    )
