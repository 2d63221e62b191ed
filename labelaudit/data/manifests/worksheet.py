"""Replacing a worksheet's rows. openpyxl moves cells, but nothing that refers to them."""

import copy
import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from openpyxl.formula.tokenizer import Token, Tokenizer

_CELLS = re.compile(r"(\$?[A-Z]{1,3}\$?)(\d+)(?::(\$?[A-Z]{1,3}\$?)(\d+))?")


class Row(NamedTuple):
    number: int  # In the sheet as it was.
    values: Sequence[Any]  # With formulas' saved results.
    edits: Mapping[int, Any]  # By column, from 0.


def rewrite_rows(sheet: Any, first: int, rows: Sequence[Row]) -> None:
    """From row `first` on, the sheet holds these rows alone, with their styles, links and notes."""
    numbers = [*range(1, first), *(row.number for row in rows)]
    for merged in [*sheet.merged_cells.ranges]:
        if merged.min_row >= first:
            sheet.unmerge_cells(merged.coord)
    old = dict(enumerate(sheet.iter_rows(min_row=first), first))
    heights = {n: sheet.row_dimensions.pop(n) for n in [*sheet.row_dimensions] if n >= first}
    sheet.delete_rows(first, len(old))
    for number, row in enumerate(rows, first):
        for place, cell in enumerate(old[row.number]):
            _copy_cell(cell, sheet.cell(number, place + 1), row, place)
        if was := heights.get(row.number):
            now = sheet.row_dimensions[number]
            now.height, now.hidden = was.height, was.hidden
    _move_references(sheet, numbers, has_rows=bool(rows))


def _copy_cell(old: Any, new: Any, row: Row, place: int) -> None:
    new._style, new.comment = copy.copy(old._style), copy.copy(old.comment)
    new.hyperlink = copy.copy(old.hyperlink)
    value = row.edits.get(place, row.values[place] if place < len(row.values) else None)
    # A saved formula would lose its result, and only a spreadsheet program could read the cell.
    if place in row.edits or (value is not None and (old.data_type == "f" or old.value is None)):
        new.value = value
        new.data_type = "s" if isinstance(value, str) else new.data_type  # Even "=1" stays text.
    else:
        new.value, new.data_type = old.value, old.data_type


def _move_references(sheet: Any, numbers: Sequence[int], *, has_rows: bool) -> None:
    """`numbers` are the former numbers of the sheet's rows."""
    for other in sheet.parent.worksheets:
        for cell in other._cells.values():  # Unlike iter_rows, this makes no empty cells.
            if cell.data_type == "f" and isinstance(cell.value, str):
                cell.value = _moved_formula(cell.value, sheet.title, other is sheet, numbers)
    tables = sheet.tables.values()
    for part in (sheet.auto_filter, *tables, *(table.autoFilter for table in tables)):
        # Excel refuses a table with no row below its header.
        if has_rows and part and part.ref and (ref := _moved(part.ref, numbers)) != "#REF!":
            part.ref = ref
    for picture in [*sheet._images]:
        if corner := getattr(picture.anchor, "_from", None):
            shift = bisect_left(numbers, corner.row + 1) - corner.row
            for end in filter(None, (corner, getattr(picture.anchor, "to", None))):
                end.row += shift


def _moved_formula(formula: str, title: str, is_own: bool, numbers: Sequence[int]) -> str:
    tokens = Tokenizer(formula)
    for token in tokens.items:
        sheet, mark, cells = token.value.rpartition("!")
        is_here = sheet.strip("'").replace("''", "'") == title if mark else is_own
        if token.subtype == Token.RANGE and is_here:
            token.value = sheet + mark + _moved(cells, numbers)
    return tokens.render()


def _moved(cells: str, numbers: Sequence[int]) -> str:
    """As Excel does when rows are deleted: a range shrinks, and a lost cell is an error."""
    if not (match := _CELLS.fullmatch(cells)):
        return cells
    left, top, right, bottom = match.groups()
    start, end = bisect_left(numbers, int(top)) + 1, bisect_right(numbers, int(bottom or top))
    if end < start:
        return "#REF!"
    return f"{left}{start}:{right}{end}" if right else f"{left}{start}"
