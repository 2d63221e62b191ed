"""A folder of DICOM slices, read as one volume."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydicom import Dataset

from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.dicom import (
    displayed,
    frame_count,
    modality_values,
    open_dicom,
    read_dicom,
)
from labelaudit.data.pixels.image import Image, check_size
from labelaudit.data.pixels.orientation import canonical

_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])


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
    headers, planes = [], []
    for file in files:
        dicom = open_dicom(file)
        if "Rows" not in dicom and ("Modality" in dicom or "DirectoryRecordSequence" in dicom):
            continue  # A report or an index beside the slices.
        check_size(len(files), dicom.get("Rows", 0), dicom.get("Columns", 0))
        planes.append(modality_values(dicom, volume=True, full=full))
        dicom.pop("PixelData", None)
        headers.append(dicom)
    series = {header.get("SeriesInstanceUID") for header in headers}
    if len(series) != 1:
        raise UnreadableError(f"holds {len(series)} DICOM series; give each a folder of its own")
    if len({plane.shape for plane in planes}) > 1 or len(planes[0]) > 1:
        raise UnreadableError("its DICOM files differ in size or are multi-frame: not one volume")
    depths = _depths(headers)
    order = np.argsort(depths)
    middle = headers[order[len(order) // 2]]
    values, extent = np.concatenate([planes[i] for i in order]), None
    pixels = displayed(values, middle, window)
    if len(order) > 1 and _is_placed(headers):
        affine = _affine(headers[0], np.median(np.diff(depths[order])), pixels)
        (pixels, extent), (values, _) = canonical(pixels, affine), canonical(values, affine)
    return Image(pixels, extent, values if full else None)


def _is_placed(headers: Sequence[Dataset]) -> bool:
    return all(header.get("ImagePositionPatient") for header in headers)


def _directions(header: Dataset) -> np.ndarray:
    """Unit vectors along which the slice, row and column indices grow."""
    cosines = header.get("ImageOrientationPatient") or (1, 0, 0, 0, 1, 0)
    along_row, along_column = np.array(cosines, float).reshape(2, 3)
    return np.array([np.cross(along_row, along_column), along_column, along_row])


def _depths(headers: Sequence[Dataset]) -> np.ndarray:
    if _is_placed(headers):
        cosines = np.array([h.get("ImageOrientationPatient") or [0] * 6 for h in headers], float)
        if np.ptp(cosines, axis=0).max() > 0.01:
            raise UnreadableError("its slices lie in different planes, so they are not one volume")
        positions = np.array([header.ImagePositionPatient for header in headers], float)
        depths = positions @ _directions(headers[0])[0]
    else:
        depths = np.array([header.get("InstanceNumber") or 0 for header in headers], float)
    if len(np.unique(depths.round(3))) < len(depths):
        raise UnreadableError("several slices share a position (phases, echoes or copies)")
    return depths


def _affine(header: Dataset, gap: float, pixels: np.ndarray) -> np.ndarray:
    thinning = np.array([header.Rows, header.Columns]) / pixels.shape[1:3]
    spacing = np.array(header.get("PixelSpacing") or (1, 1), float) * thinning
    affine = np.eye(4)
    affine[:3, :3] = _directions(header).T * (gap, *spacing)
    return _LPS_TO_RAS @ affine
