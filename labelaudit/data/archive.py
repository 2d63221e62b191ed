"""NumPy's `.npz` archives, read and rewritten without holding a whole array."""

import math
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from labelaudit.core import limits
from labelaudit.core.errors import InputError
from labelaudit.data.pixels.spool import Spool, Spooled, written_to_disk

_CHUNK = 2**18


@contextmanager
def open_archive(path: Path) -> Iterator[NpzFile]:
    try:
        with path.open("rb") as file, NpzFile(file) as arrays:
            if sum(member.file_size for member in _zip(arrays).infolist()) > limits.UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {limits.UNPACKED_BYTES >> 30} GB. "
                    "Store its images as files in class folders."
                )
            yield arrays
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path} as a NumPy archive: {error}.") from None


def array_rows(arrays: NpzFile, name: str, spool: Spool) -> list[Spooled]:
    """The array's entries along its first axis."""
    info = _zip(arrays).getinfo(f"{name}.npy")
    with _zip(arrays).open(info) as member:
        is_first_version = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(member)
        size, start, skipped = math.prod(shape[1:]) * dtype.itemsize, spool.size, member.tell()
        if len(shape) < 3 or dtype.hasobject or not size:
            raise ValueError(f"{name!r} is not a stack of images")
        if info.file_size - skipped < shape[0] * size:
            raise ValueError(f"{name!r} is cut short")
        if is_fortran:  # Each image is spread over the whole array.
            spool.add(arrays[name].tobytes())
        elif info.compress_type == zipfile.ZIP_STORED:
            while member.read(_CHUNK):  # For its checksum.
                pass
            spool = Spool(open(str(_zip(arrays).filename), "rb"))  # noqa: SIM115
            start = _data_offset(spool, info) + skipped
        else:
            while chunk := member.read(_CHUNK):
                spool.add(chunk)
    return [Spooled(spool, start + row * size, size, dtype, shape[1:]) for row in range(shape[0])]


def _data_offset(archive: Spool, member: zipfile.ZipInfo) -> int:
    """A member's local header has 30 bytes, which end in the lengths of two fields that follow."""
    lengths = struct.unpack("<HH", archive.read(member.header_offset + 26, 4))
    return member.header_offset + 30 + sum(lengths)


def with_arrays(arrays: NpzFile, changed: Mapping[str, np.ndarray]) -> memoryview:
    """A compressed copy of the archive, with some of its arrays replaced."""

    def write(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as copy:
            for name in _zip(arrays).namelist():
                with _zip(arrays).open(name) as old, copy.open(name, "w", force_zip64=True) as new:
                    if (array := changed.get(name.removesuffix(".npy"))) is None:
                        shutil.copyfileobj(old, new)
                    else:
                        np.save(new, array, allow_pickle=False)

    return written_to_disk(write)


def _zip(arrays: NpzFile) -> zipfile.ZipFile:
    assert arrays.zip is not None
    return arrays.zip
