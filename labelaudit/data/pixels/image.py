"""What every reader returns, and the steps that bring raw samples to it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelaudit.core import limits
from labelaudit.core.errors import UnreadableError

# Readers may drop detail, but leave at least this many samples along an axis.
PICTURE_DETAIL = 448
VOLUME_DETAIL = 112

Spacing = tuple[float, ...]


class Traits(NamedTuple):
    """How an image was made, which its pixels no longer show."""

    width: int  # Before any thinning.
    height: int
    format: str
    mode: str
    device: str = ""


@dataclass(frozen=True)
class Image:
    """Pixels as a viewer would show them.

    `pixels` is uint8, slices x rows x columns x (1 or 3) channels; a 2D picture has one slice.
    Where a file states its orientation, slices run from feet to head, rows from front to back
    and columns from the patient's right to left. `extent` is then the size along those axes.
    An image that was read in full also has `values`: what each pixel was before any window.
    """

    pixels: np.ndarray
    extent: Spacing | None = None
    values: np.ndarray | None = None
    traits: Traits | None = None  # Where its reader had them at hand.

    @property
    def is_volume(self) -> bool:
        return len(self.pixels) > 1


def check_size(slices: int, rows: int, columns: int) -> None:
    """Refuses, from its header, an image too large to decode."""
    if rows * columns > limits.PIXELS:
        raise UnreadableError(f"{columns} x {rows} pixels is over the limit of {limits.PIXELS:,}")
    if slices * rows * columns > limits.VOXELS:
        raise UnreadableError(
            f"{columns} x {rows} x {slices} voxels is over the limit of {limits.VOXELS:,}"
        )


def thin(values: np.ndarray, *, volume: bool, full: bool) -> np.ndarray:
    """A view without the in-plane detail that no encoder would see. Every slice stays."""
    detail = VOLUME_DETAIL if volume else PICTURE_DETAIL
    step = 1 if full else max(1, min(values.shape[1:3]) // detail)
    return values[:, ::step, ::step]


def to_bytes(values: np.ndarray, window: Sequence[float] | None = None) -> np.ndarray:
    """Maps the window, or else the values' own range, to 0..255. NaN is black."""
    values = values.astype(np.float32)
    low, high = window or _own_range(values)
    values -= low
    values *= 255 / (high - low) if high > low else 0
    values += 0.5
    return np.fmin(np.fmax(values, 0, out=values), 255, out=values).astype(np.uint8)


def _own_range(values: np.ndarray) -> tuple[float, float]:
    """The full range, unless a few hot pixels or some metal take up most of it."""
    flat = values.ravel(order="K")
    low, high = float(flat.min()), float(flat.max())
    if not math.isfinite(high - low):
        finite = flat[np.isfinite(flat)]
        return _own_range(finite) if finite.size else (0, 0)
    # An odd step cannot lock on to the columns of an even-sized image.
    sample = np.sort(flat[:: flat.size // 20_000 | 1])
    tail = len(sample) // 500
    inner_low, inner_high = float(sample[tail]), float(sample[-1 - tail])
    reach = (inner_high - inner_low) / 2
    return (max(low, inner_low - reach), min(high, inner_high + reach)) if reach else (low, high)
