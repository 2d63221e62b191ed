"""JSON and JSON Lines: a list of records, or one list for each split, as MONAI has."""

import copy
import csv
import io
import json
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

import pandas as pd

from labelaudit.data.detection import not_image_labels
from labelaudit.data.manifests.table import (
    Edits,
    TypedTable,
    taken_cells,
)
from labelaudit.data.manifests.texts import as_cells
from labelaudit.data.splits import is_split

Record = dict[str, Any]


class RecordTable(TypedTable):
    """A JSON list of objects."""

    suffix = ".json"
    notices: Sequence[str] = ()

    def __init__(self, records: Sequence[Any]) -> None:
        if {*map(type, records)} - {dict}:
            raise csv.Error("its entries must be objects, each with an image and a label")
        self.records = records
        self.images: dict[str, Sequence[Any]] = {}
        self._origins: Sequence[int] = range(len(records))
        names = dict.fromkeys(chain.from_iterable(records))
        self.cells = as_cells({name: self._values(name) for name in names})
        self.index = self.cells.index

    def _values(self, name: str) -> list[Any]:
        return [record.get(name) for record in self.records]

    def take(self, rows: Sequence[int]) -> Self:
        table = copy.copy(self)
        table.records = [self.records[row] for row in rows]
        table._origins = [self._origins[row] for row in rows]
        table.cells = taken_cells(self.cells, rows)
        table.index = table.cells.index
        return table

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        new = self._edited_values(edits)
        entries = [
            (self._origins[row], {name: new[name][row] for name in edits.get(row, ())})
            for row in rows
        ]
        records = [self.records[row] | entry[1] for row, entry in zip(rows, entries, strict=True)]
        # JSON can escape half a surrogate pair, and UTF-8 cannot hold one.
        return self._text(entries, records).encode(errors="backslashreplace")

    def _text(self, entries: Sequence[tuple[int, Record]], records: Sequence[Record]) -> str:
        """`entries` give each record's place in the file, and its changed values."""
        return as_json(records)


class LinesTable(RecordTable):
    """One object a line. A line that is not relabelled is written back as it was."""

    suffix = ".jsonl"

    def __init__(self, text: str) -> None:
        self._lines, records = [], []
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            if line.strip():
                self._lines.append(line.removesuffix("\n"))
                records.append(parse_json(self._lines[-1], number))
        super().__init__(records)

    def _text(self, entries: Sequence[tuple[int, Record]], records: Sequence[Record]) -> str:
        return "".join(
            f"{json.dumps(record, ensure_ascii=False) if changes else self._lines[origin]}\n"
            for (origin, changes), record in zip(entries, records, strict=True)
        )


class ListsTable(RecordTable):
    """An object with a list under each of `keys`. An entry that is only a path has no label."""

    def __init__(self, document: Record, keys: Sequence[str]) -> None:
        self._document, self._keys = document, keys
        self._entries = [entry for key in keys for entry in document[key]]
        self._lists = [key for key in keys for _ in document[key]]
        super().__init__([{"image": e} if isinstance(e, str) else e for e in self._entries])
        if all(map(is_split, keys)):
            self.cells["split"] = pd.Series(self._lists, dtype=object)

    def _text(self, entries: Sequence[tuple[int, Record]], records: Sequence[Record]) -> str:
        document: Record = self._document | {key: [] for key in self._keys}
        for (origin, changes), record in zip(entries, records, strict=True):
            document[self._lists[origin]].append(record if changes else self._entries[origin])
        counts = {f"num{key.capitalize()}": len(document[key]) for key in self._keys}
        return as_json(document | {name: n for name, n in counts.items() if name in document})


def from_document(path: Path, document: Any) -> RecordTable:
    if isinstance(document, list):
        return RecordTable(document)
    fields = document.items() if isinstance(document, dict) else ()
    lists = {key: value for key, value in fields if isinstance(value, list) and value}
    if any(
        isinstance(e, dict) and {"bbox", "segmentation"} & {*e}
        for e in lists.get("annotations", ())
    ):
        raise not_image_labels(path)
    keys = [*filter(is_split, lists)]
    others = [key for key in lists if isinstance(lists[key][0], dict)]
    if not keys and len(others) != 1:
        raise csv.Error(
            "it needs one list of objects, or one for each split, with an image and a label in each"
        )
    return ListsTable(document, keys or others)


def parse_json(text: str, line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise csv.Error(f"line {line + error.lineno - 1} is not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise csv.Error("it nests too deeply, or has too long a number") from None


def as_json(document: Any) -> str:
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"
