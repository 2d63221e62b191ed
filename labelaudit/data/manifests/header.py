"""Which row of a text table or a worksheet is its header, if any is."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from labelaudit.data.splits import is_plain_split

TITLE_ROWS = 50
Known = Callable[[str], bool]  # Whether a cell is the name of a column.
Grid = Sequence[Sequence[str]]

_PATH = re.compile(
    r"(?i).*\.(png|jpe?g|tiff?|bmp|webp|gif|dcm|nii|gz|npy|nrrd|mh[ad])|.*[/\\].*\d.*"
)


class Header(NamedTuple):
    names: list[str]
    body: int  # The first row of data.
    notices: Sequence[str] = ()


def find_header(grid: Grid, known: Known, *, optional: bool) -> Header:
    """Among the first rows that fill the table's width, the first to name a known column."""
    filled = {i: sum(map(bool, row)) for i, row in enumerate(grid[:TITLE_ROWS])}
    widths = Counter(width for width in filled.values() if width)
    if not widths:
        raise csv.Error("it is empty")
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = [i for i, width in filled.items() if width and width >= usual - 1]
    hits = {i: sum(map(known, grid[i])) for i in wide if filled[i] >= min(usual, 2)}
    # pandas leaves the cell above its row numbers blank.
    full = next(i for i in wide if filled[i] + (grid[i][0] == "" and usual > 2) >= usual)
    if optional and (header := _without_header(grid, full, max(hits.values(), default=0))):
        return header
    start = next((i for i, count in hits.items() if count), full)
    return Header(_column_names(grid[start]), start + 1)


def is_path_like(text: str) -> bool:
    return bool(_PATH.fullmatch(text)) and bool(re.search(r"[^\W\d]", text))


def _without_header(grid: Grid, start: int, known_names: int) -> Header | None:
    """Names for the columns, if the first full row is data: it has a path, or a value recurs."""
    first, below = grid[start], [row for row in grid[start + 1 : start + 1000] if any(row)]
    columns = [
        [row[place] for row in below if place < len(row) and row != first]
        for place in range(len(first))
    ]
    pairs = list(enumerate(zip(first, columns, strict=True)))
    paths = [i for i, (a, rest) in pairs if is_path_like(a) and any(map(is_path_like, rest[:9]))]
    recurs = any(cell and cell in rest for _, (cell, rest) in pairs)
    if known_names > (1 if paths else 0) or not (paths or recurs):
        return None
    paths += [i for i, (_, rest) in pairs if any(rest) and 2 * len({*rest}) > len(rest)]
    roles = dict.fromkeys(paths[:1], "path")
    splits = [i for i, (_, rest) in pairs if all(map(is_plain_split, {*rest} - {""}))]
    others = [i for i in range(len(first)) if i not in (*roles, *splits)]
    if len(others) > 1:  # Ids and free text are no classes.
        others = [i for i in others if 2 * len({*columns[i]}) <= len(columns[i])]
    roles |= dict.fromkeys(others if len(others) == 1 else (), "label")
    while start and any(map(is_path_like, grid[start - 1])):  # Rows above it with no label.
        start -= 1
    names = _column_names([roles.get(place, "") for place in range(len(first))])
    return Header(names, start, [f"There is no header, so the columns are: {', '.join(names)}."])


def _column_names(fields: Sequence[str]) -> list[str]:
    if twice := [name for name, count in Counter(fields).items() if name and count > 1]:
        # By number, since the first row of a file with no header describes a patient.
        first, second, *_ = (n for n, name in enumerate(fields, 1) if name == twice[0])
        raise csv.Error(f"its header has two columns of one name: {first} and {second}. Rename one")
    return [name or f"column {number}" for number, name in enumerate(fields, 1)]
