"""CSV and TSV as spreadsheets save them. Rows are written back byte for byte."""

import csv
import io
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.manifests.dialect import TITLE_ROWS, find_delimiter, read_text
from labelaudit.data.manifests.table import Edits


class _Record(NamedTuple):
    line: int
    text: str
    fields: list[str]


class TextTable:
    def __init__(self, path: Path, known: Callable[[str], bool]) -> None:
        """`known` tells a column's name, and so the header from a title above it."""
        self.suffix = path.suffix
        self.images: dict[str, Sequence[Any]] = {}
        text, self._encoding = read_text(path)
        self._is_unicode = self._encoding.startswith("utf")
        guess = f"Read {path.name} as {self._encoding}. If letters look wrong, save it as UTF-8."
        self.notices: Sequence[str] = () if self._is_unicode else (guess,)
        self._delimiter = find_delimiter(text, known)
        records = list(_records(text, self._delimiter))
        start = _find_header(records, known)
        self._top = "".join(record.text for record in records[: start + 1])
        names = _column_names(records[start].fields)
        self._rows = [
            row for row in records[start + 1 :] if any(row.fields) and row.fields != names
        ]
        for row in self._rows:
            if any(row.fields[len(names) :]):
                raise csv.Error(
                    f"line {row.line} has more cells than the header. "
                    f"Put quotes around values that hold {self._delimiter!r}"
                )
        padded = [(row.fields + [""] * len(names))[: len(names)] for row in self._rows]
        self.cells = pd.DataFrame(padded, columns=names, dtype=object)
        self.index = self.cells.index

    def file_names(self, column: str) -> Sequence[str]:
        place = list(self.cells.columns).index(column)
        rows = csv.reader((row.text for row in self._rows), delimiter=self._delimiter)
        names = [fields[place] if place < len(fields) else "" for fields in rows]
        return names if self._is_unicode else [os.fsdecode(self._encode(name)) for name in names]

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        lines = (self._edited(i, edits) if i in edits else self._rows[i].text for i in rows)
        return self._encode(self._top + "".join(lines))

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        cells = self.cells.copy()
        cells.update(pd.DataFrame.from_dict(dict(edits), orient="index"))
        return cells.iloc[list(rows)]

    def _encode(self, text: str) -> bytes:
        try:
            return text.encode(self._encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{error.object[error.start : error.end]!r} cannot be written in the manifest's "
                f"encoding, {self._encoding}. Save the manifest as UTF-8."
            ) from None

    def _edited(self, row: int, edits: Edits) -> str:
        text = self._rows[row].text
        fields = next(csv.reader([text], delimiter=self._delimiter))
        if len(fields) > len(self._rows[row].fields):  # Quotes after stray spaces.
            fields = list(self._rows[row].fields)
        for name, value in edits[row].items():
            column = list(self.cells.columns).index(name)
            fields += [""] * (column + 1 - len(fields))
            fields[column] = value
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(fields)
        return line.getvalue().removesuffix("\r\n") + text[len(text.rstrip("\r\n")) :]


def _records(text: str, delimiter: str) -> Iterator[_Record]:
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    for fields in reader:
        raw = "".join(lines[start : reader.line_num])
        if reader.line_num > start + 1:  # A stray quote would swallow the rows after it.
            try:
                next(csv.reader([raw], reader.dialect, strict=True))
            except csv.Error:
                raise csv.Error(f"a quote opens on line {start + 1} and is never closed") from None
        yield _Record(start + 1, raw, [field.strip("\0").strip() for field in fields])
        start = reader.line_num


def _find_header(records: list[_Record], known: Callable[[str], bool]) -> int:
    """Among the first rows that fill the table's width, the first to name a known column."""
    filled = {i: sum(map(bool, row.fields)) for i, row in enumerate(records[:TITLE_ROWS])}
    widths = Counter(width for width in filled.values() if width)
    if not widths:
        raise csv.Error("it is empty")
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = [i for i, width in filled.items() if width and width >= usual - 1]
    named = [i for i in wide if filled[i] >= min(usual, 2) and any(map(known, records[i].fields))]
    # pandas leaves the cell above its row numbers blank.
    full = (i for i in wide if filled[i] + (records[i].fields[0] == "" and usual > 2) >= usual)
    return named[0] if named else next(full)


def _column_names(fields: list[str]) -> list[str]:
    if twice := [name for name, count in Counter(fields).items() if name and count > 1]:
        # By number, since the first row of a file with no header describes a patient.
        first, second, *_ = (n for n, name in enumerate(fields, 1) if name == twice[0])
        raise csv.Error(f"its header has two columns of one name: {first} and {second}. Rename one")
    return [name or f"column {number}" for number, name in enumerate(fields, 1)]
