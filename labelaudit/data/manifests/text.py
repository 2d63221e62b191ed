"""CSV and TSV as spreadsheets save them. Rows are written back byte for byte."""

import copy
import csv
import io
import os
from collections.abc import Sequence
from itertools import compress, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.manifests.dialect import find_delimiter, read_text, refuse_long_lines
from labelaudit.data.manifests.header import Known, find_header
from labelaudit.data.manifests.table import Edits, edited_cells, taken_cells
from labelaudit.data.manifests.texts import as_cells, column_texts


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
        texts, rows = _records(text, self._delimiter)
        grid = [column_texts(row) for row in rows[:1000]]
        names, body, notices = find_header(grid, known, optional=header_optional)
        self.notices: Sequence[str] = notices if self._is_unicode else (guess, *notices)
        self._top = "".join(texts[:body])
        _refuse_wide_rows(texts, rows, body, len(names), self._delimiter)
        columns = islice(zip_longest(names, *rows[body:], fillvalue=""), len(names))
        cells = as_cells({column[0]: column[1:] for column in columns})
        values = cells.to_numpy()
        kept = (values != "").any(axis=1) & (values != np.array(names, object)).any(axis=1)
        self._rows = [*compress(texts[body:], kept.tolist())]
        self.cells = pd.DataFrame(values[kept], columns=names, dtype=object)
        self.index = self.cells.index

    def file_names(self, column: str) -> Sequence[str]:
        place = list(self.cells.columns).index(column)
        rows = csv.reader(self._rows, delimiter=self._delimiter)
        names = [fields[place] if place < len(fields) else "" for fields in rows]
        return names if self._is_unicode else [os.fsdecode(self._encode(name)) for name in names]

    def take(self, rows: Sequence[int]) -> "TextTable":
        table = copy.copy(self)
        table._rows = [self._rows[row] for row in rows]
        table.cells = taken_cells(self.cells, rows)
        table.index = table.cells.index
        return table

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        lines = [self._edited(i, edits) if i in edits else self._rows[i] for i in rows]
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
        text = self._rows[row]
        fields = next(csv.reader([text], delimiter=self._delimiter))
        trimmed = next(csv.reader([text], delimiter=self._delimiter, skipinitialspace=True))
        if len(fields) > len(trimmed):  # Quotes after stray spaces.
            fields = column_texts(trimmed)
        for name, value in edits[row].items():
            column = list(self.cells.columns).index(name)
            fields += [""] * (column + 1 - len(fields))
            fields[column] = value
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(fields)
        return line.getvalue().removesuffix("\r\n") + text[len(text.rstrip("\r\n")) :]


def _refuse_wide_rows(
    texts: Sequence[str], rows: Sequence[list[str]], body: int, width: int, delimiter: str
) -> None:
    for number in range(body, len(rows)) if max(map(len, rows)) > width else ():
        if any(column_texts(rows[number][width:])):
            raise csv.Error(
                f"line {len(''.join(texts[:number]).splitlines()) + 1} has more cells than the "
                f"header. Put quotes around values that hold {delimiter!r}"
            )


def _records(text: str, delimiter: str) -> tuple[list[str], list[list[str]]]:
    """Each row's text, and its fields."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    texts, rows, start = [], [], 0
    for fields in reader:
        raw, end = lines[start], reader.line_num
        if end > start + 1:  # A stray quote would swallow the rows after it.
            try:
                next(csv.reader([raw := "".join(lines[start:end])], reader.dialect, strict=True))
            except csv.Error:
                raise csv.Error(f"a quote opens on line {start + 1} and is never closed") from None
        texts.append(raw)
        rows.append([] if raw[:3] == "```" else fields)  # Pasted along from Markdown.
        start = end
    return texts, rows
