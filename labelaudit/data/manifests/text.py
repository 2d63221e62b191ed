"""CSV and TSV as spreadsheets save them. Rows are written back byte for byte."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.manifests.table import Edits

_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252",
    "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5",
)  # fmt: skip
_TITLE_ROWS = 50


class _Record(NamedTuple):
    line: int
    text: str
    fields: list[str]


class TextTable:
    def __init__(
        self, text: str, encoding: str, delimiter: str, known: Callable[[str], bool]
    ) -> None:
        self.suffix = ".csv"
        self.images: dict[str, Sequence[bytes | None]] = {}
        self._encoding, self._delimiter = encoding, delimiter
        records = list(_records(text, delimiter))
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
                    f"Put quotes around values that hold {delimiter!r}"
                )
        padded = [(row.fields + [""] * len(names))[: len(names)] for row in self._rows]
        self.cells = pd.DataFrame(padded, columns=names, dtype=object)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "TextTable":
        return cls(frame.to_csv(index=False, lineterminator="\n"), "utf-8", ",", lambda _: True)

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        lines = (self._edited(i, edits) if i in edits else self._rows[i].text for i in rows)
        try:
            return (self._top + "".join(lines)).encode(self._encoding, "surrogateescape")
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


def read_text_table(path: Path, known: Callable[[str], bool]) -> TextTable:
    """`known` tells a column's name, and so the header from a title above it."""
    import chardet

    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise InputError(f"{path} is not a text table. Save it as CSV, TSV or Parquet.")
    encoding = codecs.lookup(found["encoding"]).name.replace("ascii", "utf-8")
    try:
        text = content.decode(encoding)
        table = TextTable(text, encoding, _delimiter(text, known), known)
    except (csv.Error, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    table.suffix = path.suffix
    return table


def _delimiter(text: str, known: Callable[[str], bool]) -> str:
    """The one that brings out most column names. Free text would mislead a sniffer on its own."""
    lines = text[:1_000_000].splitlines()[:_TITLE_ROWS]
    names = {
        mark: max((sum(map(known, line.split(mark))) for line in lines if mark in line), default=0)
        for mark in ",;\t|"
    }
    best = [mark for mark in names if names[mark] == max(names.values())]
    with suppress(csv.Error):
        return csv.Sniffer().sniff("\n".join(lines[-10:])[:5_000], "".join(best)).delimiter
    return best[0]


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
    filled = {i: sum(map(bool, row.fields)) for i, row in enumerate(records[:_TITLE_ROWS])}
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
        raise csv.Error(f"its header has two columns named {twice[0]!r}. Rename one")
    return [name or f"column {number}" for number, name in enumerate(fields, 1)]
