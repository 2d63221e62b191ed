"""What a file's header says of how the image was made, which its pixels no longer show."""

from contextlib import suppress
from pathlib import Path

from labelaudit.data.pixels.image import Image, Traits
from labelaudit.data.pixels.sources import Source, is_dicom, slice_files


def read_traits(source: Source, image: Image) -> Traits:
    """`source` has been read, as `image`, which stands in where there is no header."""
    if image.traits:
        return image.traits
    _, height, width, channels = image.pixels.shape
    mode = "RGB" if channels > 1 else "L"
    if not isinstance(source, Path | bytes):
        return Traits(width, height, "array", mode)
    file = slice_files(source)[0] if isinstance(source, Path) and source.is_dir() else source
    with suppress(AttributeError):  # A series may start with a report, which has no picture.
        if is_dicom(file):
            return _of_dicom(file)
    name = file.name.upper().removesuffix(".GZ") if isinstance(file, Path) else ""
    return Traits(width, height, "DICOM" if is_dicom(file) else name.rpartition(".")[2], mode)


def _of_dicom(file: Path | bytes) -> Traits:
    from labelaudit.data.pixels.dicom import open_dicom

    header = open_dicom(file, header_only=True)
    device = " ".join(str(header.get(n) or "") for n in ("Manufacturer", "ManufacturerModelName"))
    return Traits(
        header.Columns, header.Rows, "DICOM", header.PhotometricInterpretation, device.strip()
    )
