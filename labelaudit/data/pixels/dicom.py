"""The pixels of one DICOM file, single- or multi-frame."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, pixel_array
from pydicom.uid import ImplicitVRLittleEndian, RLELossless

from labelaudit.core.errors import UnreadableError
from labelaudit.core.windows import AUTO, CT, RANGE
from labelaudit.data.pixels.dicom_codecs import PLUGIN, SYNTAXES
from labelaudit.data.pixels.image import Image, check_size, thin, to_bytes
from labelaudit.data.pixels.sources import open_source
from labelaudit.data.pixels.windowing import windowed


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
    return Image(displayed(values, dicom, window), values=values if full else None)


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
    values = _rescaled(stored, dicom)
    padding = dicom.get("PixelPaddingValue")
    if isinstance(padding, int) and not stored.min() < padding < stored.max():
        # Padding far outside the data's range would leave the anatomy few grey levels.
        is_padding = stored == padding
        if not is_padding.all():
            values = values.clip(values[~is_padding].min(), values[~is_padding].max())
    return values


def displayed(values: np.ndarray, dicom: Dataset, window: str) -> np.ndarray:
    """Bytes as a viewer shows them: windowed, with dense tissue bright."""
    pixels = None if window in (AUTO, RANGE) else windowed(values, window)
    if pixels is None and values.shape[-1] == 1:
        pixels = _in_stored_window(values, dicom)
    if pixels is None and window == AUTO:
        pixels = windowed(values, _default_window(values, dicom))
    if pixels is None:
        pixels = (
            values if values.dtype == np.uint8 and not _is_windowed(dicom) else to_bytes(values)
        )
    return 255 - pixels if dicom.PhotometricInterpretation == "MONOCHROME1" else pixels


def _is_windowed(dicom: Dataset) -> bool:
    return dicom.PhotometricInterpretation.startswith("MONO") and _window(dicom) is not None


def _in_stored_window(values: np.ndarray, dicom: Dataset) -> np.ndarray | None:
    if dicom.get("VOILUTSequence"):
        return to_bytes(apply_voi(np.rint(values).astype(np.int32), dicom))
    if not (window := _window(dicom)):
        return None
    pixels = to_bytes(values, window)
    # A window that shows nothing is left over from before a conversion.
    return pixels if pixels.min() < pixels.max() else None


def _default_window(values: np.ndarray, dicom: Dataset) -> str:
    """The modality decides, where it is stated. Unsigned values and scout views are not in HU."""
    modality = dicom.get("Modality") or "OT"
    is_scout = "LOCALIZER" in (dicom.get("ImageType") or ())
    if modality == "CT" and values.dtype.kind != "u" and not is_scout:
        return CT
    return AUTO if modality in ("OT", "SC") else RANGE


def _stored_values(dicom: Dataset) -> np.ndarray:
    syntax = dicom.file_meta.TransferSyntaxUID
    plugin = PLUGIN if syntax in SYNTAXES else "pydicom" if syntax == RLELossless else ""
    try:
        return pixel_array(dicom, decoding_plugin=plugin, view_only=True, correct_unused_bits=False)
    except NotImplementedError:
        raise UnreadableError(f"no installed decoder can read its pixels ({syntax.name})") from None
    except RuntimeError:
        raise UnreadableError(
            f"its compressed pixels are damaged or disagree with its header ({syntax.name})"
        ) from None


def _rescaled(stored: np.ndarray, dicom: Dataset) -> np.ndarray:
    if dicom.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, dicom)
    rescale = _attributes(dicom, "PixelValueTransformationSequence")
    slope, intercept = _first(rescale, "RescaleSlope") or 1, _first(rescale, "RescaleIntercept")
    if slope == 1 and not intercept:
        return stored
    return stored.astype(np.float32) * slope + (intercept or 0)


def _window(dicom: Dataset) -> tuple[float, float] | None:
    """The ends of the first linear window (PS3.3 C.11.2.1.2)."""
    window = _attributes(dicom, "FrameVOILUTSequence")
    centre, width = _first(window, "WindowCenter"), _first(window, "WindowWidth")
    if centre is None or width is None or width <= 1:
        return None
    return centre - width / 2, centre + width / 2 - 1


def _attributes(dicom: Dataset, sequence: str) -> Any:
    """Enhanced multi-frame files keep in functional groups what others keep at the top."""
    for name in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        if (groups := dicom.get(name)) and (items := groups[0].get(sequence)):
            return items[0]
    return dicom


def _first(attributes: Dataset, name: str) -> float | None:
    value = attributes.get(name)
    return None if value is None or value == "" else float(np.ravel(value)[0])
