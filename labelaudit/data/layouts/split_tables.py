"""A dataset that comes as several tables: Parquet shards, or a table in each split's folder."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError, counted, some
from labelaudit.core.options import LayoutOptions
from labelaudit.data.dataset import Dataset
from labelaudit.data.layouts.manifest import from_table, manifest_table
from labelaudit.data.manifests import format_of
from labelaudit.data.manifests.columns import choose_column, missing_column
from labelaudit.data.manifests.frame import FrameTable
from labelaudit.data.manifests.records import LinesTable
from labelaudit.data.manifests.table import Table
from labelaudit.data.splits import in_split, is_split
from labelaudit.data.tree import Folder

_SHARD = re.compile(r"(.*?)[-_.]?\d+-of-(\d+)(-\w+)?")
_RESULT = re.compile(r"\.(cleaned|removed|relabelled|decisions|noisy|truth)\.")


def tables_in(folder: Folder) -> list[Path]:
    """By their paths below the root, and without those that labelaudit wrote."""
    paths = (Path(*folder.parts, name) for name in folder.notes if not _RESULT.search(name))
    return [path for path in paths if format_of(path) and path.suffix.lower() != ".txt"]


def split_of(file: Path) -> str:
    """From a name such as `train-00000-of-00002.parquet`, or else from a folder."""
    name = match[1] if (match := _SHARD.fullmatch(file.stem)) else file.stem
    named = filter(is_split, (name, *reversed(file.parts[:-1])))
    return next(named, name if match else "")


def shard_count(file: Path) -> int:
    return int(match[2]) if (match := _SHARD.fullmatch(file.stem)) else 1


def read_shards(
    root: Path, files: Sequence[Path], options: LayoutOptions, labelled: bool
) -> Dataset:
    from labelaudit.data.manifests.arrow import ArrowTable, parquet_parts, with_split

    splits = {file: split_of(file) for file in files}
    versions = {file.parent.parent if is_split(file.parent.name) else file.parent for file in files}
    if len(versions) > 1:
        raise InputError(f"{root} holds several datasets. Give one: {some(sorted(versions))}.")
    is_named = any(map(is_split, splits.values()))
    table = ArrowTable(
        with_split(part, splits[file]) if is_named else part
        for file in files
        for part in parquet_parts(root / file)
    )
    missing = sum({splits[file]: shard_count(file) for file in files}.values()) - len(files)
    gaps = f" By their names, {missing:,} more are missing." if missing > 0 else ""
    table.notices = [f"Read {counted(len(files), 'Parquet file')} as one dataset.{gaps}"]
    return _as_dataset(root, files, table, options, labelled)


def read_split_tables(
    root: Path, files: Sequence[Path], options: LayoutOptions, labelled: bool
) -> Dataset:
    """One table, whose paths start at `root`, of those whose paths start at their own folders."""
    tables = [manifest_table(root / file, options) for file in files]
    changes = [_new_columns(root, *pair, options) for pair in zip(files, tables, strict=True)]
    table: Table
    if all(isinstance(each, LinesTable) for each in tables):
        table = LinesTable("\n".join(_lines(tables, changes)))
    else:
        frames = (t.frame(range(len(t.cells)), {}) for t in tables)
        parts = [frame.assign(**new) for frame, new in zip(frames, changes, strict=True)]
        table = _from_frame(pd.concat(parts, ignore_index=True), {*map(format_of, files)})
    read = f"Read {some(file.as_posix() for file in files)} as one dataset."
    table.notices = [read, *dict.fromkeys(notice for each in tables for notice in each.notices)]
    return _as_dataset(root, files, table, options, labelled)


def _new_columns(
    root: Path, file: Path, table: Table, options: LayoutOptions
) -> dict[str, list[str]]:
    column = choose_column(table.cells, "path", options.path_column, [options.label_column])
    if column is None:
        raise InputError(f"{root / file}: {missing_column(table.cells, 'path')}")
    prefix = "".join(f"{part}/" for part in file.parts[:-1])
    paths = [
        name if not name or name.startswith((prefix, "/")) else prefix + name
        for name in table.cells[column]
    ]
    own = table.cells["split"].tolist() if "split" in table.cells else [""] * len(paths)
    return {column: paths} | ({"split": in_split(split, own)} if (split := split_of(file)) else {})


def _lines(tables: Sequence[Table], changes: Sequence[dict[str, list[str]]]) -> Iterator[str]:
    for table, new in zip(tables, changes, strict=True):
        assert isinstance(table, LinesTable)
        for row, record in enumerate(table.records):
            values = {name: column[row] for name, column in new.items()}
            yield json.dumps(record | values, ensure_ascii=False)


def _from_frame(frame: pd.DataFrame, formats: set[str | None]) -> Table:
    if formats != {".parquet"}:
        return FrameTable(frame)
    import pyarrow as pa

    from labelaudit.data.manifests.arrow import ArrowTable

    return ArrowTable([pa.Table.from_pandas(frame, preserve_index=False)])


def _as_dataset(
    root: Path, files: Sequence[Path], table: Table, options: LayoutOptions, labelled: bool
) -> Dataset:
    dataset = from_table(str(root), root, table, options, labelled=labelled)
    return replace(dataset, table_files=[root / file for file in files])
