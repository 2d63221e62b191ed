"""DICOM slices or frames, put in order and turned to one orientation."""

from collections.abc import Sequence

import numpy as np

from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.dicom_display import displayed
from labelaudit.data.pixels.dicom_frames import Frame
from labelaudit.data.pixels.image import Image
from labelaudit.data.pixels.orientation import LPS_TO_RAS, canonical


def as_volume(
    planes: Sequence[np.ndarray], frames: Sequence[Frame], window: str, full: bool
) -> Image:
    """Each plane is 1 x rows x columns x channels. Raises if they are not one volume."""
    positions = [frame.get("ImagePositionPatient") for frame in frames]
    depths = _depths(frames, positions)
    order = np.argsort(depths)
    values, extent = np.concatenate([planes[i] for i in order]), None
    pixels = displayed(values, frames[order[len(order) // 2]], window)
    if len(order) > 1 and all(positions):
        affine = _affine(frames[0], np.median(np.diff(depths[order])), pixels)
        (pixels, extent), (values, _) = canonical(pixels, affine), canonical(values, affine)
    return Image(pixels, extent, values if full else None)


def _directions(frame: Frame) -> np.ndarray:
    """Unit vectors along which the slice, row and column indices grow."""
    cosines = frame.get("ImageOrientationPatient") or (1, 0, 0, 0, 1, 0)
    along_row, along_column = np.array(cosines, float).reshape(2, 3)
    return np.array([np.cross(along_row, along_column), along_column, along_row])


def _depths(frames: Sequence[Frame], positions: Sequence[Sequence[float]]) -> np.ndarray:
    if all(positions):
        cosines = np.array([f.get("ImageOrientationPatient") or [0] * 6 for f in frames], float)
        if np.ptp(cosines, axis=0).max() > 0.01:
            raise UnreadableError("its slices lie in different planes, so they are not one volume")
        depths = np.array(positions, float) @ _directions(frames[0])[0]
    else:
        depths = np.array([frame.get("InstanceNumber") or 0 for frame in frames], float)
    if len(np.unique(depths.round(3))) < len(depths):
        raise UnreadableError("several slices share a position (phases, echoes or copies)")
    return depths


def _affine(frame: Frame, gap: float, pixels: np.ndarray) -> np.ndarray:
    thinning = np.array([frame.dicom.Rows, frame.dicom.Columns]) / pixels.shape[1:3]
    spacing = np.array(frame.get("PixelSpacing") or (1, 1), float) * thinning
    affine = np.eye(4)
    affine[:3, :3] = _directions(frame).T * (gap, *spacing)
    return LPS_TO_RAS @ affine
