"""From a DICOM image's values to the grey levels that a viewer shows (PS3.3 C.11.2)."""

import numpy as np
from pydicom import Dataset
from pydicom.uid import UID

from labelaudit.core.windows import AUTO, CT, RANGE
from labelaudit.data.pixels.dicom_frames import Frame
from labelaudit.data.pixels.image import to_bytes
from labelaudit.data.pixels.windowing import windowed


def displayed(values: np.ndarray, frame: Frame, window: str) -> np.ndarray:
    """Bytes as a viewer shows them: windowed, with dense tissue bright."""
    photometric = frame.dicom.PhotometricInterpretation
    pixels = None if window in (AUTO, RANGE) else windowed(values, window)
    if pixels is None and values.shape[-1] == 1:
        pixels = _in_stored_window(values, frame)
    if pixels is None and window == AUTO:
        pixels = windowed(values, _default_window(values, frame))
    if pixels is None:
        is_windowed = photometric.startswith("MONO") and _window(frame) is not None
        pixels = values if values.dtype == np.uint8 and not is_windowed else to_bytes(values)
    return 255 - pixels if photometric == "MONOCHROME1" else pixels


def _in_stored_window(values: np.ndarray, frame: Frame) -> np.ndarray | None:
    if tables := frame.get("VOILUTSequence"):
        return _through_table(values, tables[0], frame.dicom.file_meta.TransferSyntaxUID)
    if not (window := _window(frame)):
        return None
    centre, width = window
    match frame.get("VOILUTFunction"):
        case "SIGMOID":  # 1 / (1 + exp(-4 x)), in a form that cannot overflow.
            pixels = to_bytes(np.tanh((values - np.float32(centre)) * (2 / width)), (-1, 1))
        case "LINEAR_EXACT":
            pixels = to_bytes(values, (centre - width / 2, centre + width / 2))
        case _:
            pixels = to_bytes(values, (centre - width / 2, centre + width / 2 - 1))
    # A window that shows nothing is left over from before a conversion.
    return pixels if pixels.min() < pixels.max() else None


def _window(frame: Frame) -> tuple[float, float] | None:
    """The first window's centre and width."""
    centre, width = frame.number("WindowCenter"), frame.number("WindowWidth")
    narrowest = 0 if frame.get("VOILUTFunction") in ("SIGMOID", "LINEAR_EXACT") else 1
    return None if centre is None or width is None or width <= narrowest else (centre, width)


def _through_table(values: np.ndarray, table: Dataset, syntax: UID) -> np.ndarray:
    """pydicom's own lookup keeps its indices in the entries' type, where they wrap around."""
    count, first, bits = table.LUTDescriptor
    count, data = count or 2**16, table.LUTData
    if isinstance(data, bytes):
        data = np.frombuffer(data, "<u2" if syntax.is_little_endian else ">u2")
    entries = np.array(data, "<u2", ndmin=1)
    entries = (entries.view(np.uint8) if bits == 8 and len(entries) < count else entries)[:count]
    # Many files state more bits, or fewer, than their entries use.
    levels = to_bytes(entries, (0, 2 ** max(8, int(entries.max()).bit_length()) - 1))
    if first >= 2**15 > values.max():  # A negative number, stored without its sign.
        first -= 2**16
    return levels.take(np.rint(values).astype(np.int32) - first, mode="clip")


def _default_window(values: np.ndarray, frame: Frame) -> str:
    """The modality decides, where it is stated. Unsigned values and scout views are not in HU."""
    modality = frame.get("Modality") or "OT"
    if modality == "CT" and values.dtype.kind != "u" and not frame.is_localizer:
        return CT
    return AUTO if modality in ("OT", "SC") else RANGE
