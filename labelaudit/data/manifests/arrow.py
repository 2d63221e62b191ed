"""Parquet and Arrow, with the embedded images and class names that Hugging Face datasets write."""

import copy
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from labelaudit.core import limits
from labelaudit.core.errors import InputError
from labelaudit.data.manifests.table import (
    Edits,
    Rendered,
    cell_text,
    edited_columns,
    edited_values,
    taken_cells,
)
from labelaudit.data.pixels.spool import Spool, Spooled, written_to_disk
from labelaudit.data.splits import in_split

_BATCH_BYTES, _BATCH_FILES = 8 * 2**20, 128


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            if _unpacked_size(file) > limits.UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {limits.UNPACKED_BYTES >> 30} GB. "
                    "Split it into shards, or store its images as files."
                )
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None


def _unpacked_size(file: pq.ParquetFile) -> int:
    return sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))


def parquet_parts(path: Path) -> Iterator[pa.Table]:
    """A few megabytes at a time. The first part has no rows, so that there always is one."""
    with open_parquet(path) as file:
        yield file.schema_arrow.empty_table()
        rows = max(1, _BATCH_BYTES * file.metadata.num_rows // max(1, _unpacked_size(file)))
        if any(map(_holds_files, file.schema_arrow.types)):  # Repeats take no room until read.
            rows = min(rows, _BATCH_FILES)
        for batch in file.iter_batches(rows, use_threads=False):
            yield pa.Table.from_batches([batch], file.schema_arrow)


def with_split(table: pa.Table, split: str) -> pa.Table:
    own = table["split"].to_pylist() if "split" in table.column_names else [""] * len(table)
    column = pa.array(in_split(split, [*map(cell_text, own)]), pa.string())
    return table.drop_columns({"split"} & set(table.column_names)).append_column("split", column)


class ArrowTable:
    """Embedded images wait in a spool, and the table in memory has the rest."""

    suffix = ".parquet"
    notices: Sequence[str] = ()

    def __init__(self, parts: Iterable[pa.Table]) -> None:
        spool, tables, held = Spool(), [], []
        for part in parts:
            names = [field.name for field in part.schema if _holds_files(field.type)]
            held.append({name: _spooled(part[name], spool) for name in names})
            tables.append(_with_contents(part, {name: [None] * len(part) for name in names}))
        self._table = _joined(tables)
        self._classes = _class_names(self._table.schema)
        self._rows_a_batch = max(1, _BATCH_BYTES * len(self._table) // max(1, spool.size))
        self.images: dict[str, Sequence[Any]] = {}
        for name in dict.fromkeys(name for files in held for name in files):
            lists = (f.get(name, [None] * len(t)) for f, t in zip(held, tables, strict=True))
            self.images[name] = [file for files in lists for file in files]
        columns = {name: self._texts(name) for name in self._table.column_names}
        self.cells = pd.DataFrame(columns, dtype=object)
        self.index = self.cells.index

    def _texts(self, name: str) -> list[str]:
        values = self._table[name].to_pylist()
        if name in self.images:
            return [cell_text(value.get("path")) if value else "" for value in values]
        classes = self._classes.get(name, ())
        return [cell_text(value, classes) for value in values]

    def file_names(self, column: str) -> Sequence[str]:
        pairs = zip(self._table[column].to_pylist(), self.cells[column], strict=True)
        return [value if isinstance(value, str) else text for value, text in pairs]

    def take(self, rows: Sequence[int]) -> "ArrowTable":
        table = copy.copy(self)
        table._table = self._table.take(pa.array(rows, pa.int64()))
        table.images = {name: [files[row] for row in rows] for name, files in self.images.items()}
        table.cells = taken_cells(self.cells, rows)
        table.index = table.cells.index
        return table

    def render(self, rows: Sequence[int], edits: Edits) -> Rendered:
        table = self._edited(edits)

        def write(file: IO[bytes]) -> None:
            with pq.ParquetWriter(file, table.schema) as writer:
                for part in self._parts(table, rows):
                    writer.write_table(part)

        return written_to_disk(write)

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        table = pa.concat_tables(self._parts(self._edited(edits), rows))
        return table.to_pandas(ignore_metadata=True).set_axis(list(rows))

    def _parts(self, table: pa.Table, rows: Sequence[int]) -> Iterator[pa.Table]:
        table = table.combine_chunks()
        for start in range(0, max(1, len(rows)), self._rows_a_batch):
            own = rows[start : start + self._rows_a_batch]
            contents = {
                name: [files[row] and files[row].load() for row in own]
                for name, files in self.images.items()
            }
            yield _with_contents(table.take(pa.array(own, pa.int64())), contents)

    def _edited(self, edits: Edits) -> pa.Table:
        table = self._table
        for name in sorted(edited_columns(edits)):
            new = {row: edit[name] for row, edit in edits.items() if name in edit}
            classes = self._classes.get(name, [])
            if classes:
                parts = {part for text in new.values() for part in _items(text, table[name].type)}
                classes = [*classes, *sorted(parts.difference(classes, [""]))]
                table = _with_feature(table, name, classes)
            values = edited_values(table[name].to_pylist(), self.cells[name], edits, classes)
            field = table.schema.field(name)
            if (column := _typed(values, field.type)) is None:
                column = _widened(values, field.type)
                table = _with_feature(table, name, None)
            place = table.column_names.index(name)
            table = table.set_column(place, field.with_type(column.type), column)
        return table


def _typed(values: Sequence[Any], kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowException, OverflowError):
        column = pa.array(values, kind)
        # Arrow would silently cut 0.5 down to an integer.
        if not pa.types.is_integer(kind) or column.to_pylist() == values:
            return column
    return None


def _widened(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """For a value that the column cannot hold: -1 among flags, or a word among numbers."""
    if pa.types.is_nested(kind):
        return pa.array([own and [*map(cell_text, own)] for own in values], pa.list_(pa.string()))
    if (numbers := _typed(values, pa.int64())) is not None:
        return numbers
    return pa.array([cell_text(value) or None for value in values], pa.string())


def _items(text: str, kind: pa.DataType) -> list[str]:
    return text.split("|") if pa.types.is_nested(kind) else [text]


def _joined(tables: Sequence[pa.Table]) -> pa.Table:
    names = [_class_names(table.schema) for table in tables]
    if any(own[key] != names[0][key] for own in names for key in own.keys() & names[0].keys()):
        raise InputError("The dataset's parts number their classes differently.")
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The dataset's parts have different columns: {error}") from None


def _holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _spooled(column: pa.ChunkedArray, spool: Spool) -> list[Spooled | None]:
    if pa.types.is_struct(column.type):
        column = column.flatten()[column.type.get_field_index("bytes")]
    files: list[Spooled | None] = []
    for chunk in filter(len, column.cast(pa.large_binary()).chunks):
        _, offsets, data = chunk.buffers()
        ends = np.frombuffer(offsets, np.int64)[chunk.offset :][: len(chunk) + 1].tolist()
        shift = spool.add(memoryview(data)[ends[0] : ends[-1]]).start - ends[0]
        spans = zip(pairwise(ends), chunk.is_valid().to_pylist(), strict=True)
        files += [Spooled(spool, shift + a, b - a) if valid else None for (a, b), valid in spans]
    return files


def _with_contents(table: pa.Table, contents: Mapping[str, Sequence[bytes | None]]) -> pa.Table:
    """With other bytes in these columns of files. Any path beside them stays."""
    for name, files in contents.items():
        field, values = table.schema.field(name), files
        if pa.types.is_struct(field.type):
            column, keys = table[name], [inner.name for inner in field.type]
            fields = {
                key: files if key == "bytes" else inner.to_pylist()
                for key, inner in zip(keys, column.flatten(), strict=True)
            }
            values = [
                dict(zip(keys, cell, strict=True)) if present else None  # type: ignore[misc]
                for present, *cell in zip(
                    column.is_valid().to_pylist(), *fields.values(), strict=True
                )
            ]
        table = table.set_column(
            table.column_names.index(name), field, pa.array(values, field.type)
        )
    return table


def _described(schema: pa.Schema) -> dict[str, Any]:
    return json.loads((schema.metadata or {}).get(b"huggingface", "{}"))


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    features = _described(schema).get("info", {}).get("features", {})
    return {
        name: feature.get("feature", feature).get("names", [])
        for name, feature in features.items()
        if isinstance(feature, dict) and isinstance(feature.get("feature", feature), dict)
    }


def _with_feature(table: pa.Table, name: str, classes: Sequence[str] | None) -> pa.Table:
    """Tells Hugging Face of a column's classes. None withdraws all that was said of its type."""
    described, metadata = _described(table.schema), dict(table.schema.metadata or {})
    features = described.get("info", {}).get("features", {})
    if classes is None:
        features.pop(name, None)
        metadata.pop(b"pandas", None)
    elif name in features:
        features[name].get("feature", features[name])["names"] = classes
    metadata |= {b"huggingface": json.dumps(described)} if described else {}
    return table.replace_schema_metadata(metadata)
