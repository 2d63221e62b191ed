"""A text table's encoding and delimiter."""

import csv
import math
import re
from pathlib import Path

from labelaudit.core import limits
from labelaudit.data.manifests.header import TITLE_ROWS, Known, is_path_like

_DELIMITERS = ",;\t|"
# Commonest first: a few accents read equally well in several code pages.
_ENCODINGS = [
    "ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251",
    "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5",
]  # fmt: skip


def read_text(path: Path) -> tuple[str, str]:
    """The file's text, and the codec that turns it back into the file."""
    from charset_normalizer import CharsetMatch, from_bytes

    def place(match: CharsetMatch) -> int:
        return min(map(_ENCODINGS.index, match.could_be_from_charset))

    def rank(match: CharsetMatch) -> tuple[bool, float, int]:
        # Bytes are never valid UTF-8 by chance, however odd the text looks.
        return match.encoding != "utf_8", round(match.chaos, 2), place(match)

    matches = from_bytes(
        path.read_bytes(), threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    if (best := min(matches, key=rank, default=None)) is None:
        raise csv.Error("it is not text. Save it as CSV, TSV or Parquet")
    utf_8 = "utf_8_sig" if best.bom else "utf_8"
    return str(best), _ENCODINGS[place(best)] if place(best) > 1 else utf_8


def find_delimiter(text: str, known: Known) -> str:
    """One of the marks in the header, which is the line with most `known` column names."""
    unquoted = re.sub(r'"[^"]*"', lambda cell: re.sub(r"\W", " ", cell[0]), text[:1_000_000])
    lines = [line for line in unquoted.splitlines() if line.strip()][:TITLE_ROWS] or [""]
    names = [sum(map(known, re.split(f"[{_DELIMITERS}]", line))) for line in lines]
    lines = lines[names.index(max(names)) :]
    # Lists of a path and its labels often have only spaces.
    if not any(names) and all(map(_is_spaced, lines)):
        return " "
    if not any(names):  # A title above a table with no header says nothing of its marks.
        lines = [line for line in lines if re.search(f"[{_DELIMITERS}]", line)] or lines
    marks = "".join(mark for mark in _DELIMITERS if mark in lines[0]) or ","
    try:
        return csv.Sniffer().sniff("\n".join(lines), marks).delimiter if marks[1:] else marks[0]
    except csv.Error:
        options = " or ".join(map(repr, marks))
        raise csv.Error(f"{options} could separate its columns. Quote its cells") from None


def _is_spaced(line: str) -> bool:
    path, _, labels = line.strip().partition(" ")
    return bool(labels) and is_path_like(path) and not re.search("[,;\t]", line)


def refuse_long_lines(path: Path) -> None:
    with path.open("rb") as file:
        while len(chunk := file.read(limits.LINE_BYTES)) == limits.LINE_BYTES:
            if b"\n" not in chunk and b"\r" not in chunk:
                raise csv.Error(f"a line is longer than the limit of {limits.LINE_BYTES >> 20} MB")
