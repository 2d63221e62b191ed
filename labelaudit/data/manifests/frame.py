"""A DataFrame as a manifest: the user's own, or the list of a folder's files."""

import csv
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.data.manifests.table import Edits, cell_text, edited_columns, edited_values

# Unless quoted, such a cell would be trimmed or broken in two when it is read back.
_NEEDS_QUOTES = re.compile(r"^\s|\r")


class FrameTable:
    suffix = ".csv"
    notices: Sequence[str] = ()

    def __init__(self, frame: pd.DataFrame) -> None:
        names = [str(name) for name in frame.columns]
        if twice := {name for name in names if names.count(name) > 1}:
            raise InputError(f"The DataFrame has two columns named {some(twice)}. Rename one.")
        self._frame, self._places = frame, {name: place for place, name in enumerate(names)}
        self.images: dict[str, Sequence[Any]] = {}
        self.cells = pd.DataFrame({name: self._texts(name) for name in names}, dtype=object)
        self.index = frame.index

    def _values(self, name: str) -> list[Any]:
        return self._frame.iloc[:, self._places[name]].tolist()

    def _texts(self, name: str) -> list[str]:
        values = self._values(name)
        first = next((value for value in values if pd.isna(value) is not True), None)
        if isinstance(first, dict) and "bytes" in first:  # As pandas reads Hugging Face's images.
            cells = [value if isinstance(value, dict) else {} for value in values]
            self.images[name] = [cell.get("bytes") for cell in cells]
            return [cell_text(cell.get("path")) for cell in cells]
        if isinstance(first, bytes) or hasattr(first, "getbands") or getattr(first, "ndim", 0) > 1:
            self.images[name] = [None if pd.isna(value) is True else value for value in values]
            return [""] * len(values)
        return [cell_text(v.tolist() if hasattr(v, "ndim") else v) for v in values]

    def file_names(self, column: str) -> Sequence[str]:
        pairs = zip(self._values(column), self.cells[column], strict=True)
        return [os.fspath(v) if isinstance(v, str | os.PathLike) else text for v, text in pairs]

    def take(self, rows: Sequence[int]) -> "FrameTable":
        return FrameTable(self._frame.iloc[list(rows)].reset_index(drop=True))

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        frame = self._frame.copy()
        for name in edited_columns(edits):
            place = self._places[name]
            values = edited_values(self._values(name), self.cells[name], edits)
            frame.isetitem(place, _column(values, frame.dtypes.iloc[place]))
        return frame.iloc[list(rows)]

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        """As CSV, without embedded images. A file name that is not UTF-8 keeps its bytes."""
        frame = self.frame(rows, edits).set_axis(list(self._places), axis=1)
        frame = frame.drop(columns=list(self.images))
        cells = frame.select_dtypes(exclude="number").to_numpy().flat
        quoted = any(isinstance(cell, str) and _NEEDS_QUOTES.search(cell) for cell in cells)
        text = frame.to_csv(
            index=bool(self.images) or not self.index.equals(self.cells.index),
            lineterminator="\n",
            quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL,
        )
        return text.encode(errors="surrogateescape")


def _column(values: list[Any], dtype: Any) -> Any:
    """In the column's own type, if that holds the new values as they are."""
    if isinstance(dtype, pd.CategoricalDtype):
        new = pd.Index(values, object).dropna().unique().difference(dtype.categories, sort=False)
        dtype = (
            pd.CategoricalDtype(pd.Index([*dtype.categories, *new], object), dtype.ordered)
            if len(new)
            else dtype
        )
    with suppress(TypeError, ValueError, OverflowError):
        column = pd.Series(values, dtype=dtype)
        if [*map(cell_text, column.tolist())] == [*map(cell_text, values)]:
            return column.array
    return pd.Series(values, dtype=object).array
