"""Excel workbooks. The sheet with the most known columns is the table."""

import copy
import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils.exceptions import IllegalCharacterError
from openpyxl.worksheet.cell_range import CellRange

from labelaudit.core import limits
from labelaudit.core.errors import InputError, some
from labelaudit.data.manifests.header import TITLE_ROWS, Header, Known, find_header
from labelaudit.data.manifests.table import (
    Edits,
    TypedTable,
    cell_text,
    taken_cells,
)
from labelaudit.data.manifests.texts import as_cells
from labelaudit.data.manifests.worksheet import Row, rewrite_rows
from labelaudit.data.splits import is_plain_split, is_split


@dataclass(frozen=True)
class _Sheet:
    title: str
    header: Header
    rows: dict[int, dict[str, Any]]  # Values by column, under the row's number in the sheet.


class WorkbookTable(TypedTable):
    def __init__(self, path: Path, known: Known, *, header_optional: bool) -> None:
        self.suffix, self._content = path.suffix, path.read_bytes()
        self.images: dict[str, Sequence[Any]] = {}
        with _parsing():
            book = self._open(read_only=True, data_only=True)
            chosen = _choose_sheets(book.worksheets, known)
            self._sheets = [_read_sheet(sheet, known, header_optional) for sheet in chosen]
        self._places = [(sheet, number) for sheet in self._sheets for number in sheet.rows]
        names = dict.fromkeys(name for sheet in self._sheets for name in sheet.header.names)
        columns = {name: self._values(name) for name in names}
        if len(chosen) > 1 or (is_plain_split(chosen[0].title) and "split" not in names):
            columns["split"] = [sheet.title for sheet, _ in self._places]
        self.cells = as_cells(columns)
        self.index = self.cells.index
        titles = some(sheet.title for sheet in chosen)
        read = [f"Of {len(book.worksheets)} sheets, read {titles}."] * (len(book.worksheets) > 1)
        self.notices: Sequence[str] = [*read, *self._sheets[0].header.notices]

    def _open(self, **options: bool) -> Any:
        with ZipFile(io.BytesIO(self._content)) as archive:
            size = sum(
                part.file_size for part in archive.infolist() if part.filename.endswith("ml")
            )
        if size > limits.WORKBOOK_BYTES:
            raise csv.Error(f"it unpacks to over {limits.WORKBOOK_BYTES >> 20} MB. Save it as CSV")
        return openpyxl.load_workbook(io.BytesIO(self._content), **options)

    def _values(self, name: str) -> list[Any]:
        return [sheet.rows[number].get(name) for sheet, number in self._places]

    def take(self, rows: Sequence[int]) -> "WorkbookTable":
        table = copy.copy(self)
        table._places = [self._places[row] for row in rows]
        table.cells = taken_cells(self.cells, rows)
        table.index = table.cells.index
        return table

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        with warnings.catch_warnings(action="ignore"):
            book = self._open(rich_text=True, keep_vba=self.suffix.lower() == ".xlsm")
        new = self._edited_values(edits)

        def changed(row: int) -> Row:
            sheet, number = self._places[row]
            names = sheet.header.names
            edited = {names.index(name): new[name][row] for name in edits.get(row, ())}
            return Row(number, [*sheet.rows[number].values()], edited)

        try:
            for sheet in self._sheets:
                own = [changed(row) for row in sorted(rows) if self._places[row][0] is sheet]
                rewrite_rows(book[sheet.title], sheet.header.body + 1, own)
        except IllegalCharacterError:
            raise InputError("A new label has a character that a workbook cannot hold.") from None
        book.save(file := io.BytesIO())
        return file.getvalue()


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions.
            yield
    except (csv.Error, MemoryError):
        raise
    except Exception:  # The parsers raise every kind of error.
        raise csv.Error("it is damaged, has a password, or is no Excel workbook") from None


def _choose_sheets(sheets: Sequence[Any], known: Known) -> list[Any]:
    """The best sheet or, if it is named for a split, all such sheets."""

    def merit(sheet: Any) -> tuple[bool, int, int]:
        rows = sheet.max_row or 0
        sheet.reset_dimensions()  # Many programs state them wrongly.
        top = islice(sheet.iter_rows(values_only=True), TITLE_ROWS if len(sheets) > 1 else 0)
        names = max((sum(known(cell_text(cell)) for cell in row) for row in top), default=0)
        return sheet.sheet_state == "visible", min(names, 2), rows

    merits = {sheet: merit(sheet) for sheet in sheets}
    best = max(sheets, key=merits.__getitem__)
    if not is_split(best.title):
        return [best]
    return [s for s in sheets if is_split(s.title) and merits[s][:2] == merits[best][:2]]


def _read_sheet(sheet: Any, known: Known, header_optional: bool) -> _Sheet:
    values = _grid(sheet)
    top = [[*map(cell_text, row)] for row in values[:1000]]
    header = find_header(top, known, optional=header_optional)
    for merged in _merged_ranges(sheet):  # One patient or label, beside several rows.
        for row in values[merged.min_row : merged.max_row]:
            if merged.min_row > header.body and merged.min_col <= len(row):
                row[merged.min_col - 1] = values[merged.min_row - 1][merged.min_col - 1]
    repeated = values[header.body - 1] if not header.notices else None
    rows = {
        number: dict(zip(header.names, row, strict=True))
        for number, row in enumerate(values[header.body :], header.body + 1)
        if any(map(cell_text, row)) and row != repeated
    }
    return _Sheet(sheet.title, header, rows)


def _grid(sheet: Any) -> list[list[Any]]:
    rows, width = [], 0
    for cells in sheet.iter_rows():
        row = [*map(_shown, cells)]
        while row and row[-1] is None:  # Formatting may reach far beyond the table.
            row.pop()
        rows.append(row)
        if len(rows) * (width := max(width, len(row))) > limits.SHEET_CELLS:
            raise csv.Error(f"its sheet spans over {limits.SHEET_CELLS:,} cells. Save it as CSV")
    return [row + [None] * (width - len(row)) for row in rows]


def _merged_ranges(sheet: Any) -> list[CellRange]:
    """openpyxl lists them only when it holds every cell, which takes far more time and memory."""
    with sheet._get_source() as source:
        found = re.findall(rb'mergeCell ref="([A-Z0-9:]+)"', source.read())
    return [CellRange(cells.decode()) for cells in found]


def _shown(cell: Any) -> Any:
    """An error such as #N/A is no class, and a number formatted as 000 is an id such as 007."""
    if cell.data_type == "e":
        return None
    if type(cell.value) is int and cell.has_style and {*cell.number_format} == {"0"}:
        return (
            str(cell.value).zfill(width) if (width := len(cell.number_format)) > 1 else cell.value
        )
    return cell.value
