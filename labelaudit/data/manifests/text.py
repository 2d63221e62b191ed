"""CSV and TSV as spreadsheets save them. Rows are written back byte for byte."""

import copy
import csv
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.manifests.dialect import find_delimiter, read_text, refuse_long_lines
from labelaudit.data.manifests.header import Known, find_header
from labelaudit.data.manifests.table import Edits, edited_cells, taken_cells


class _Record(NamedTuple):
    line: int
    text: str
    fields: list[str]


class TextTable:
    def __init__(self, path: Path, known: Known, *, header_optional: bool) -> None:
        """`known` tells a column's name, and so the header from a title above it."""
        self.suffix = path.suffix
        self.images: dict[str, Sequence[Any]] = {}
        refuse_long_lines(path)
        text, self._encoding = read_text(path)
        self._is_unicode = self._encoding.startswith("utf")
        guess = f"Read {path.name} as {self._encoding}. If letters look wrong, save it as UTF-8."
        self._delimiter = find_delimiter(text, known)
        records = list(_records(text, self._delimiter))
        grid = [record.fields for record in records[:1000]]
        names, body, notices = find_header(grid, known, optional=header_optional)
        self.notices: Sequence[str] = notices if self._is_unicode else (guess, *notices)
        self._top = "".join(record.text for record in records[:body])
        self._rows = [row for row in records[body:] if any(row.fields) and row.fields != names]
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

    def take(self, rows: Sequence[int]) -> "TextTable":
        table = copy.copy(self)
        table._rows = [self._rows[row] for row in rows]
        table.cells = taken_cells(self.cells, rows)
        table.index = table.cells.index
        return table

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        lines = [self._edited(i, edits) if i in edits else self._rows[i].text for i in rows]
        # The file's last line may lack its ending, and now be followed by another.
        lines[:-1] = [line if line.endswith(("\n", "\r")) else f"{line}\n" for line in lines[:-1]]
        return self._encode(self._top + "".join(lines))

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        return edited_cells(self.cells, rows, edits)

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
        fields = [] if raw.startswith("```") else fields  # Pasted along from Markdown.
        yield _Record(start + 1, raw, [field.strip("\0").strip() for field in fields])
        start = reader.line_num
