"""NumPy arrays, from `.npy` files and MedMNIST archives."""

from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.image import Image, check_size
from labelaudit.data.pixels.windowing import from_samples


def read_npy(path: Path, window: str, full: bool) -> Image:
    return read_array(np.load(path, mmap_mode="r", allow_pickle=False), window, full)


def read_array(values: np.ndarray, window: str, full: bool) -> Image:
    """Axes are ([slices,] rows, columns[, channels]): only a last axis can be colour."""
    shape = values.shape
    values = values.squeeze()
    if values.ndim == 3 and values.shape[2] == 4 and values.dtype == np.uint8:
        values = np.asarray(Pillow.fromarray(values).convert("RGBa"))[..., :3]
    if values.ndim < 3 or values.shape[-1] != 3:
        values = values[..., None]
    if values.ndim == 3:
        values = values[None]
    if values.ndim != 4 or not values.size or values.dtype.kind not in "buif":
        raise UnreadableError(f"a {values.dtype} array of shape {shape} is no picture or volume")
    check_size(*values.shape[:3])
    return from_samples(values, window, full)
