"""Reading the user's tables, and writing them back as they came."""

from collections.abc import Iterable
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.data.manifests.columns import simplified
from labelaudit.data.manifests.table import Table
from labelaudit.data.manifests.text import read_text_table

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq")


def read_table(path: Path, known_columns: Iterable[str]) -> Table:
    """`known_columns` are names by which to tell the header from a title above it."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path} is not a table that can be read. Save it as CSV, TSV or Parquet.")
    known = set(map(simplified, known_columns))
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            from labelaudit.data.manifests.parquet import ParquetTable

            return ParquetTable(path)
        return read_text_table(path, lambda name: simplified(name) in known)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
