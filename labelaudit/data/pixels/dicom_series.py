"""A folder of DICOM slices, read as one volume."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.dicom import frame_count, modality_values, open_dicom, read_dicom
from labelaudit.data.pixels.dicom_frames import Frame
from labelaudit.data.pixels.dicom_volume import as_volume
from labelaudit.data.pixels.image import Image, check_size


def holds_slices(files: Sequence[Path]) -> bool:
    """Whether some files are slices of one series, and not just several views of a patient."""
    slices: Counter[str] = Counter()
    for file in files:
        with suppress(Exception):  # A damaged file is reported when its pixels are read.
            header = open_dicom(file, header_only=True)
            if header.get("ImagePositionPatient") and frame_count(header) == 1:
                slices[header.get("SeriesInstanceUID", "")] += 1
                if max(slices.values()) > 1:
                    return True
    return False


def read_series(files: Sequence[Path], window: str, full: bool) -> Image:
    if len(files) == 1:
        return read_dicom(open_dicom(files[0]), window, full)
    frames, planes = _slices(files, full, with_localizers=False)
    if not frames:
        frames, planes = _slices(files, full, with_localizers=True)
    series = {frame.get("SeriesInstanceUID") for frame in frames}
    if len(series) != 1:
        raise UnreadableError(f"holds {len(series)} DICOM series; give each a folder of its own")
    if len({plane.shape for plane in planes}) > 1 or len(planes[0]) > 1:
        raise UnreadableError("its DICOM files differ in size or are multi-frame: not one volume")
    return as_volume(planes, frames, window, full)


def _slices(
    files: Sequence[Path], full: bool, *, with_localizers: bool
) -> tuple[list[Frame], list[np.ndarray]]:
    frames, planes = [], []
    for file in files:
        frame = Frame(dicom := open_dicom(file))
        if "Rows" not in dicom and ("Modality" in dicom or "DirectoryRecordSequence" in dicom):
            continue  # A report or an index beside the slices.
        if with_localizers or not frame.is_localizer:
            check_size(len(files), dicom.get("Rows", 0), dicom.get("Columns", 0))
            planes.append(modality_values(dicom, volume=True, full=full))
            dicom.pop("PixelData", None)
            frames.append(frame)
    return frames, planes
