"""Images unpacked from an archive or a table, kept on disk so that memory does not grow."""

import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from labelaudit.core.errors import InputError

_IN_MEMORY = 64 * 2**20


class Spool:
    """A nameless temporary file. Samples are read in any order, which compressed streams forbid."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        """`file` already holds the images as they are, and is only read."""
        self._file = file or tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        self.size = 0
        weakref.finalize(self, self._file.close)

    def add(self, content: bytes | memoryview) -> "Spooled":
        with self._lock, _needing_space():
            self._file.seek(start := self.size)
            self.size += self._file.write(content)
            return Spooled(self, start, self.size - start)

    def read(self, start: int, size: int) -> bytes:
        with self._lock, _needing_space():
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True, slots=True)
class Spooled:
    """A file's bytes or, with a `dtype`, an array."""

    spool: Spool
    start: int
    size: int
    dtype: np.dtype | None = None
    shape: tuple[int, ...] = ()

    def load(self) -> bytes | np.ndarray:
        content = self.spool.read(self.start, self.size)
        if self.dtype is None:
            return content
        return np.frombuffer(content, self.dtype).reshape(self.shape)

    def __reduce__(self) -> Any:
        """A pickle holds the content, since the file ends with this process."""
        content = self.load()
        return (bytes if isinstance(content, bytes) else np.asarray), (content,)


def written_to_disk(write: Callable[[IO[bytes]], object]) -> memoryview:
    """What `write` writes, mapped from a temporary file, since it may not fit in memory."""
    with _needing_space(), tempfile.TemporaryFile() as file:
        write(file)
        file.flush()
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


@contextmanager
def _needing_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot unpack images in {tempfile.tempdir or 'a temporary folder'}: "
            f"{error.strerror}. Free some space, or choose another TMPDIR."
        ) from None
