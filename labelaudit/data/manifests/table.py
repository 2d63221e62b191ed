"""What a manifest's format has to offer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pandas as pd

# Row number -> column name -> new text.
Edits = Mapping[int, Mapping[str, str]]
# A file's bytes. Those of a file with images in it are mapped from disk.
Rendered = bytes | memoryview


class Table(Protocol):
    """A table that can be written back in the form in which it came. Rows count from 0."""

    suffix: str
    index: pd.Index  # What results call the rows.
    cells: pd.DataFrame  # Trimmed text; a missing value is "".
    images: dict[str, Sequence[Any]]  # Embedded images, by column; None where a row has none.
    notices: Sequence[str]

    def file_names(self, column: str) -> Sequence[str]:
        """The cells untrimmed, and spelt as the file system would spell their bytes."""

    def take(self, rows: Sequence[int]) -> "Table":
        """A table of these rows, which may repeat."""

    def render(self, rows: Sequence[int], edits: Edits) -> Rendered:
        """The file with these rows alone."""

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        """The same rows in memory."""


class TypedTable(ABC):
    """What the formats share whose cells hold numbers and lists as well as text."""

    cells: pd.DataFrame

    @abstractmethod
    def _values(self, name: str) -> list[Any]:
        """A column as it is stored."""

    def file_names(self, column: str) -> Sequence[str]:
        pairs = zip(self._values(column), self.cells[column], strict=True)
        return [value if isinstance(value, str) else text for value, text in pairs]

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        return edited_cells(self.cells, rows, edits)

    def _edited_values(self, edits: Edits) -> dict[str, list[Any]]:
        """The values of each column that has an edit."""
        names = edited_columns(edits)
        return {name: edited_values(self._values(name), self.cells[name], edits) for name in names}


def cell_text(value: Any, classes: Sequence[str] = ()) -> str:
    """A typed value as a CSV would spell it. `classes` are the names of a column's numbers."""
    if isinstance(value, str):
        return value.strip("\0").strip()
    if isinstance(value, int):
        if classes:
            return classes[value] if 0 <= value < len(classes) else ""  # -1 marks "unlabelled".
        return str(value)
    if isinstance(value, list | tuple):
        return "|".join(cell_text(item, classes) for item in value)
    if value is None or pd.isna(value) is True:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def edited_values(
    values: Sequence[Any], texts: pd.Series, edits: Edits, classes: Sequence[str] = ()
) -> list[Any]:
    """A typed column, with each new label stored the way that it stores that class, or others."""
    stored = dict(zip(texts, values, strict=True))
    example = next((value for text, value in stored.items() if text), "")
    edited = list(values)
    for row, edit in edits.items():
        if (text := edit.get(str(texts.name))) is not None:
            edited[row] = stored[text] if text in stored else _like(example, text, classes)
    if isinstance(example, bool) and any(type(value) is int for value in edited):  # Such as -1.
        return [int(value) if isinstance(value, bool) else value for value in edited]
    return edited


def _like(example: Any, text: str, classes: Sequence[str]) -> Any:
    """The text as a value of the example's type, if it can be one."""
    example = example.tolist() if hasattr(example, "ndim") else example
    if isinstance(example, list | tuple):
        return [_like(example[0], part, classes) for part in text.split("|") if part]
    if text in classes:
        return classes.index(text)
    if isinstance(example, bool) and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if isinstance(example, int | float) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return text or None


def edited_columns(edits: Edits) -> set[str]:
    return {name for edit in edits.values() for name in edit}


def edited_cells(cells: pd.DataFrame, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
    cells = cells.copy()
    cells.update(pd.DataFrame.from_dict(dict(edits), orient="index"))
    return cells.iloc[list(rows)]


def taken_cells(cells: pd.DataFrame, rows: Sequence[int]) -> pd.DataFrame:
    return cells.iloc[list(rows)].reset_index(drop=True)
