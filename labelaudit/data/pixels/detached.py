"""NRRD and MetaImage headers that keep their voxels in other files."""

import os
import re
from pathlib import Path

from labelaudit.core.errors import UnreadableError

_HEADER_BYTES = 2**18
_MOST_FILES = 10_000
_FIELD = re.compile(r"(?im)^[ \t]*(?:ElementDataFile[ \t]*[=:]|data ?file:)[ \t]*(.*?)[ \t]*$")
_NUMBERED = re.compile(r"(.*%0?\d?d[^%]*) (\d+) (\d+) ([1-9]\d*)( \d)?")


def voxel_files(header: Path) -> list[Path]:
    """They must lie beside or below it, so that a header cannot have any other file shown."""
    names = _names(_text(header))
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in names):
        raise UnreadableError("its header names a voxel file outside its own folder")
    return [header.parent / name for name in names]


def without_file_names(header: Path) -> bytes:
    return os.fsencode(_FIELD.sub("", _text(header)))


def _text(header: Path) -> str:
    with header.open("rb") as file:
        start = file.read(_HEADER_BYTES).replace(b"\r\n", b"\n")
    end = b"\n\n" if start.startswith(b"NRRD") else b"ElementDataFile = LOCAL"
    return os.fsdecode(start.partition(end)[0])


def _names(text: str) -> list[str]:
    if not (field := _FIELD.search(text)) or field[1].upper() == "LOCAL":
        return []
    if re.fullmatch(r"LIST( \w+)?", field[1]):
        return [line.strip() for line in text[field.end() :].splitlines() if line.strip()]
    if numbered := _NUMBERED.fullmatch(field[1]):
        first, last, step = map(int, numbered.group(2, 3, 4))
        return [numbered[1] % number for number in range(first, last + 1, step)[:_MOST_FILES]]
    return [field[1]]
