"""Tables with a vector on each row, which need not fit in memory."""

import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from labelaudit.core.errors import InputError

_CHUNK = 4_096

# The width of each run of columns, and its share in the distance between two vectors.
Blocks = Sequence[tuple[int, float]]


class Vectors(Protocol):
    """Read by row numbers, a chunk at a time. An array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


def chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]


@dataclass(frozen=True)
class Selection:
    """Some rows of other vectors, numbered afresh."""

    stored: Vectors
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), self.stored.shape[1]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.stored[self.rows[rows]]

    def select(self, selection: np.ndarray) -> "Selection":
        return Selection(self.stored, self.rows[selection])


class VectorFile:
    """Read and not mapped, since mapped pages stay in the process's memory."""

    def __init__(
        self, file: BinaryIO, dtype: np.dtype, shape: tuple[int, ...], offset: int = 0
    ) -> None:
        self.shape = shape
        self._file, self._dtype, self._offset = file, dtype, offset
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def temporary(cls, folder: Path, dtype: np.dtype, shape: tuple[int, int]) -> "VectorFile":
        # Unbuffered, so that a full disk shows in `write`, and not in a later read or on closing.
        return cls(tempfile.TemporaryFile(buffering=0, dir=folder), dtype, shape)  # type: ignore[arg-type]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        vectors = np.empty((len(rows), self.shape[1]), self._dtype)
        size = self.shape[1] * self._dtype.itemsize
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()  # Of consecutive rows.
        with self._lock:
            for start, end in pairwise([*starts, len(rows)]):
                self._file.seek(self._offset + int(rows[start]) * size)
                if self._file.readinto(vectors[start:end]) < (end - start) * size:  # type: ignore[attr-defined]
                    raise InputError(f"{self._file.name} was cut short during the run.")
        return vectors

    def write(self, row: int, vector: bytes) -> None:
        self._file.seek(self._offset + row * len(vector))
        while vector:
            vector = vector[self._file.write(vector) :]
