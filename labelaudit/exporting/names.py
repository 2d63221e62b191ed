"""Paths for an export's files, which every file system takes and which stay inside its folder."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[.\s]|[.\s]$')
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")  # Reserved on Windows.
_LONGEST = 100  # In bytes.


class Names:
    """Hands out the names of one folder, which differ even where case does not count."""

    def __init__(self, reserved: Sequence[str] = ()) -> None:
        self._taken = Counter(map(_key, reserved))

    def new(self, wanted: str, suffix: str = "") -> str:
        stem = _UNSAFE.sub("_", wanted.encode(errors="replace")[:_LONGEST].decode(errors="ignore"))
        stem = f"_{stem}" if not stem or _DEVICES.match(stem) else stem
        name, key = stem + suffix, _key(stem + suffix)
        while self._taken[_key(name)]:
            self._taken[key] += 1
            name = f"{stem}_{self._taken[key]}{suffix}"
        self._taken[_key(name)] += 1
        return name


def folder_names(texts: Sequence[str], reserved: Sequence[str] = ()) -> dict[str, str]:
    """Those that are safe as they stand keep their spelling."""
    names = Names(reserved)
    return {text: names.new(text) for text in sorted({*texts}, key=_unsafe_last)}


def split_suffix(name: str) -> tuple[str, str]:
    stem, suffix = os.path.splitext(name)
    if suffix.lower() == ".gz":
        stem, inner = os.path.splitext(stem)
        suffix = inner + suffix
    return (stem, suffix) if re.fullmatch(r"[.\w]{0,12}", suffix) else (name, "")


def _unsafe_last(text: str) -> tuple[bool, str]:
    return bool(_UNSAFE.search(text)), text


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
