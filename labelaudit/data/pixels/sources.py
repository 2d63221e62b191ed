"""Where a sample's pixels lie."""

import hashlib
import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.detached import voxel_files
from labelaudit.data.pixels.spool import Spooled

# A file, a folder of DICOM slices, a file embedded in a table, or a row of an archive.
Source = Path | bytes | np.ndarray | Spooled

_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "icon\r"}
_NOTES = {"dicomdir", "license", "readme"}
_NOT_IMAGES = {
    ".txt", ".md", ".json", ".xml", ".yaml", ".yml", ".csv", ".tsv", ".parquet", ".xlsx", ".log",
    ".html", ".py", ".ipynb", ".zip", ".bval", ".bvec", ".dvc", ".jsonl", ".ndjson", ".pq", ".xlsm",
}  # fmt: skip
_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
HEADER_SUFFIXES = (".mhd", ".nhdr")  # Their voxels lie in another file.
ITK_SUFFIXES = (".nrrd", ".mha", *HEADER_SUFFIXES)
_OTHER_SUFFIXES = (".png", ".jpg", ".jpeg", ".npy", ".nii", ".nii.gz", *ITK_SUFFIXES)
_IMAGE_SUFFIXES = (*_DICOM_SUFFIXES, *_OTHER_SUFFIXES, ".tif", ".tiff", ".bmp", ".webp", ".gif")


def load_source(source: Source) -> Path | bytes | np.ndarray:
    return source.load() if isinstance(source, Spooled) else source


def is_clutter(name: str) -> bool:
    """What operating systems and editors leave behind."""
    return name.startswith(".") or name.lower() in _CLUTTER


def may_be_image(name: str) -> bool:
    """Unknown kinds count, so that they are listed as skipped and not silently passed over."""
    is_note = name.lower() in _NOTES or os.path.splitext(name)[1].lower() in _NOT_IMAGES
    return not is_clutter(name) and not is_note


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def without_companions(names: Sequence[str]) -> list[str]:
    """A folder's files, less the voxel files of its headers."""
    if not any(name.lower().endswith(HEADER_SUFFIXES) for name in names):
        return list(names)
    return [name for name in names if not name.lower().endswith((".raw", ".zraw", ".raw.gz"))]


def companion_files(source: Source | None) -> list[Path]:
    """The further files that a sample needs beside it, such as the `.raw` of an `.mhd`."""
    if isinstance(source, Path) and source.suffix.lower() in ITK_SUFFIXES:
        with suppress(OSError, UnreadableError):  # Reported when its pixels are read.
            return voxel_files(source)
    return []


def open_source(source: Path | bytes) -> io.BufferedReader | io.BytesIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def is_dicom(source: Path | bytes) -> bool:
    """By name where that is telling, since scanners often write no extension at all."""
    if isinstance(source, Path):
        name = source.name.lower()
        if name.endswith(_OTHER_SUFFIXES) or not source.is_file():
            return False
        if name.endswith(_DICOM_SUFFIXES):
            return True
    with suppress(OSError), open_source(source) as file:
        return file.read(132)[128:] == b"DICM"
    return False


def slice_files(folder: Path) -> list[Path]:
    files = [f for f in sorted(folder.iterdir()) if may_be_image(f.name) and is_dicom(f)]
    if not files:
        raise UnreadableError("a folder with no DICOM slices directly in it")
    return files


def array_digests(rows: np.ndarray) -> list[bytes]:
    kind = f"{rows.dtype}{rows.shape[1:]}".encode()
    return [hashlib.sha256(kind + row.tobytes()).digest()[:16] for row in rows]
