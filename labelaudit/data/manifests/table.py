"""What a manifest's format has to offer."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pandas as pd

# Row number -> column name -> new text.
Edits = Mapping[int, Mapping[str, str]]


class Table(Protocol):
    """A table that can be written back in the form in which it came. Rows count from 0."""

    suffix: str
    index: pd.Index  # What results call the rows.
    cells: pd.DataFrame  # Trimmed text; a missing value is "".
    images: dict[str, Sequence[Any]]  # Embedded images, by column; None where a row has none.
    notices: Sequence[str]

    def file_names(self, column: str) -> Sequence[str]:
        """The cells untrimmed, and spelt as the file system would spell their bytes."""

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        """The file with these rows alone."""

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        """The same rows in memory."""


def cell_text(value: Any, classes: Sequence[str] = ()) -> str:
    """A typed value as a CSV would spell it. `classes` are the names of a column's numbers."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list | tuple):
        return "|".join(cell_text(item, classes) for item in value)
    if pd.isna(value) is True:
        return ""
    if classes and isinstance(value, int):
        return classes[value] if 0 <= value < len(classes) else ""  # -1 marks "unlabelled".
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def edited_values(
    values: Sequence[Any], texts: pd.Series, edits: Edits, classes: Sequence[str] = ()
) -> list[Any]:
    """A typed column, with each new label stored the way that it already stores that class."""
    stored = dict(zip(texts, values, strict=True)) | {name: n for n, name in enumerate(classes)}
    edited = list(values)
    for row, edit in edits.items():
        if (text := edit.get(str(texts.name))) is not None:
            edited[row] = stored.get(text, text)
    return edited


def edited_columns(edits: Edits) -> set[str]:
    return {name for edit in edits.values() for name in edit}
