"""The pixels of one DICOM file, single- or multi-frame."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array
from pydicom.uid import ImplicitVRLittleEndian, RLELossless

from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.dicom_codecs import PLUGIN, SYNTAXES
from labelaudit.data.pixels.dicom_display import displayed
from labelaudit.data.pixels.dicom_frames import Frame
from labelaudit.data.pixels.dicom_volume import as_volume
from labelaudit.data.pixels.image import Image, check_size, thin
from labelaudit.data.pixels.sources import open_source


def open_dicom(source: Path | bytes, *, header_only: bool = False) -> Dataset:
    with open_source(source) as file:
        dicom = pydicom.dcmread(file, force=True, stop_before_pixels=header_only)
    if "TransferSyntaxUID" not in dicom.file_meta:  # The standard's default, for bare data sets.
        dicom.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dicom


def frame_count(dicom: Dataset) -> int:
    return int(dicom.get("NumberOfFrames") or 1)


def read_dicom(dicom: Dataset, window: str, full: bool) -> Image:
    values = modality_values(dicom, volume=frame_count(dicom) > 1, full=full)
    if len(values) > 1 and "PerFrameFunctionalGroupsSequence" in dicom:
        frames = [Frame(dicom, number) for number in range(len(values))]
        with suppress(UnreadableError):  # Phases or several planes stay in their stored order.
            return as_volume(np.split(values, len(values)), frames, window, full)
    return Image(displayed(values, Frame(dicom), window), values=values if full else None)


def modality_values(dicom: Dataset, *, volume: bool, full: bool) -> np.ndarray:
    """Thinned frames x rows x columns x channels: RGB, or physical units such as Hounsfield's."""
    if not any(name in dicom for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise UnreadableError("holds no DICOM pixel data")
    shape = (frame_count(dicom), dicom.Rows, dicom.Columns)
    check_size(*shape)
    stored = thin(_stored_values(dicom).reshape(*shape, -1), volume=volume, full=full).copy()
    if stored.dtype.kind in "iu" and dicom.BitsAllocated > 1:
        # Bits above BitsStored may hold anything. Clearing them after thinning is far cheaper.
        unused = dicom.BitsAllocated - dicom.BitsStored
        stored = (
            stored << unused >> unused if 8 * stored.itemsize == dicom.BitsAllocated else stored
        )
    if dicom.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored[..., 0], dicom)[..., :3]
    if stored.shape[-1] > 1:
        return stored
    if "PerFrameFunctionalGroupsSequence" not in dicom:
        return _in_units(stored, Frame(dicom))
    planes = enumerate(np.split(stored, len(stored)))
    return np.concatenate([_in_units(plane, Frame(dicom, number)) for number, plane in planes])


def _in_units(stored: np.ndarray, frame: Frame) -> np.ndarray:
    values, padding = _rescaled(stored, frame), frame.get("PixelPaddingValue")
    if isinstance(padding, int) and not stored.min() < padding < stored.max():
        # Padding far outside the data's range would leave the anatomy few grey levels.
        is_padding = stored == padding
        if not is_padding.all():
            values = values.clip(values[~is_padding].min(), values[~is_padding].max())
    return values


def _stored_values(dicom: Dataset) -> np.ndarray:
    syntax = dicom.file_meta.TransferSyntaxUID
    plugin = PLUGIN if syntax in SYNTAXES else "pydicom" if syntax == RLELossless else ""
    try:
        return pixel_array(dicom, decoding_plugin=plugin, view_only=True, correct_unused_bits=False)
    except NotImplementedError:
        raise UnreadableError(f"its compression is not supported ({syntax.name})") from None
    except RuntimeError:
        raise UnreadableError(
            f"its compressed pixels are damaged or disagree with its header ({syntax.name})"
        ) from None


def _rescaled(stored: np.ndarray, frame: Frame) -> np.ndarray:
    if frame.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, frame.dicom)
    slope, intercept = frame.number("RescaleSlope") or 1, frame.number("RescaleIntercept")
    if slope == 1 and not intercept:
        return stored
    return stored.astype(np.float32) * slope + (intercept or 0)
