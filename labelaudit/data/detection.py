"""Datasets of boxes and outlines, which have no label for a whole image."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from labelaudit.core.errors import InputError

_PEEK = 2**18
_BOXES = {
    ".json": rb'"(bbox|segmentation|rectanglelabels|shape_type)"\s*:',
    ".txt": rb"\A\s*\d+(?=[ \d]*\.)( +[01](\.\d+)?(e-\d+)?){4,} *(\r?\n|\Z)",
    ".xml": rb"<bndbox>|<box ",
    ".csv": rb"(?i)\A[^\n]*\bx_?min\b",
    ".yaml": rb"(?ms)\A(?=.*^names:).*^train:",
}
_BOXES |= {".yml": _BOXES[".yaml"], ".jsonl": _BOXES[".json"]}


def not_image_labels(name: object, kind: str = "detection") -> InputError:
    return InputError(
        f"{name} is {kind} data: it marks regions, and an audit needs a label for each image. "
        "Crop the regions into class folders, or list each image's class in a manifest."
    )


def refuse_detection(name: Path, notes: Iterable[Path]) -> None:
    """Looks at both ends of the first few files of each kind."""
    notes = list(notes)
    for suffix, pattern in _BOXES.items():
        for note in islice((note for note in notes if note.suffix.lower() == suffix), 20):
            with suppress(OSError), note.open("rb") as file:
                head = file.read(_PEEK)
                file.seek(max(len(head), note.stat().st_size - _PEEK))
                if re.search(pattern, head + file.read()):
                    raise not_image_labels(name)
