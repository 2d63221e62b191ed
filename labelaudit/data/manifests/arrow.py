"""Parquet and Arrow, with the embedded images and class names that Hugging Face datasets write."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from labelaudit.core import limits
from labelaudit.core.errors import InputError
from labelaudit.data.manifests.table import Edits, cell_text, edited_columns, edited_values


def read_parquet(path: Path) -> pa.Table:
    try:
        file = pq.ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > limits.UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to over {limits.UNPACKED_BYTES >> 30} GB. "
                "Store its images as files, and their paths in the table."
            )
        return file.read()
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None


class ArrowTable:
    suffix = ".parquet"
    notices: Sequence[str] = ()

    def __init__(self, table: pa.Table) -> None:
        self._table, self._classes = table, _class_names(table.schema)
        self.images: dict[str, Sequence[Any]] = {}
        columns = {name: self._texts(name) for name in table.column_names}
        self.cells = pd.DataFrame(columns, dtype=object)
        self.index = self.cells.index

    def _texts(self, name: str) -> list[str]:
        values = self._table[name].to_pylist()
        first = next((value for value in values if value is not None), None)
        if isinstance(first, bytes):
            self.images[name] = values
            return [""] * len(values)
        if isinstance(first, dict) and "bytes" in first:
            self.images[name] = [value and value["bytes"] for value in values]
            return [cell_text(value and value.get("path")) for value in values]
        return [cell_text(value, self._classes.get(name, ())) for value in values]

    def file_names(self, column: str) -> Sequence[str]:
        pairs = zip(self._table[column].to_pylist(), self.cells[column], strict=True)
        return [value if isinstance(value, str) else text for value, text in pairs]

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        file = io.BytesIO()
        pq.write_table(self._select(rows, edits), file)
        return file.getvalue()

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        return self._select(rows, edits).to_pandas(ignore_metadata=True).set_axis(list(rows))

    def _select(self, rows: Sequence[int], edits: Edits) -> pa.Table:
        table = self._table
        for name in edited_columns(edits):
            field, classes = table.schema.field(name), self._classes.get(name, ())
            values = edited_values(table[name].to_pylist(), self.cells[name], edits, classes)
            try:
                column = pa.array(values, field.type)
            except pa.ArrowException:
                raise InputError(f"Column {name!r} cannot hold the new labels.") from None
            table = table.set_column(table.column_names.index(name), field, column)
        return table.take(pa.array(rows, pa.int64()))


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    return {
        name: feature.get("feature", feature).get("names", [])
        for name, feature in features.items()
        if isinstance(feature, dict) and isinstance(feature.get("feature", feature), dict)
    }
