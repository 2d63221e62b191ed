"""Parquet, with the embedded images and class names that Hugging Face datasets write."""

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
from labelaudit.data.manifests.table import Edits


class ParquetTable:
    def __init__(self, path: Path) -> None:
        self.suffix = ".parquet"
        try:
            file = pq.ParquetFile(path)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if sum(group.total_byte_size for group in groups) > limits.UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {limits.UNPACKED_BYTES >> 30} GB. "
                    "Store its images as files, and their paths in the table."
                )
            self._table = file.read()
        except pa.ArrowException as error:
            raise InputError(f"Cannot read {path} as Parquet: {error}") from None
        self._classes = _class_names(self._table.schema)
        self.images: dict[str, Sequence[bytes | None]] = {}
        columns = {name: self._texts(name) for name in self._table.column_names}
        self.cells = pd.DataFrame(columns, dtype=object)

    def _texts(self, name: str) -> list[str]:
        values = self._table[name].to_pylist()
        first = next((value for value in values if value is not None), None)
        if isinstance(first, bytes):
            self.images[name] = values
            return [""] * len(values)
        if isinstance(first, dict) and "bytes" in first:
            self.images[name] = [value and value["bytes"] for value in values]
            return [_text(value and value.get("path"), []) for value in values]
        return [_text(value, self._classes.get(name, [])) for value in values]

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        table = self._table
        for name in {name for edit in edits.values() for name in edit}:
            values = table[name].to_pylist()
            # A new label is stored the way that the table already stores that class.
            stored = dict(zip(self.cells[name], values, strict=True))
            stored |= {text: number for number, text in enumerate(self._classes.get(name, []))}
            for row, edit in edits.items():
                if name in edit:
                    values[row] = stored.get(edit[name], edit[name])
            field = table.schema.field(name)
            try:
                column = pa.array(values, field.type)
            except pa.ArrowException:
                raise InputError(f"Column {name!r} cannot hold the new labels.") from None
            table = table.set_column(table.column_names.index(name), field, column)
        file = io.BytesIO()
        pq.write_table(table.take(pa.array(rows, pa.int64())), file)
        return file.getvalue()


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    return {
        name: feature.get("feature", feature).get("names", [])
        for name, feature in features.items()
        if isinstance(feature, dict) and isinstance(feature.get("feature", feature), dict)
    }


def _text(value: Any, classes: list[str]) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, list):
        return "|".join(_text(item, classes) for item in value)
    if classes and isinstance(value, int):
        return classes[value] if 0 <= value < len(classes) else ""  # -1 marks "unlabelled".
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
