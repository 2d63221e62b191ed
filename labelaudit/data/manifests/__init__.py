"""Reading the user's tables, and writing them back as they came."""

import csv
from collections.abc import Iterable
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.data.manifests.columns import simplified
from labelaudit.data.manifests.table import Table
from labelaudit.data.manifests.text import TextTable

PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *PARQUET_SUFFIXES)


def read_table(path: Path, known_columns: Iterable[str]) -> Table:
    """`known_columns` are names by which to tell the header from a title above it."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path} is not a table that can be read. Save it as CSV, TSV or Parquet.")
    known = set(map(simplified, known_columns))
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            from labelaudit.data.manifests.arrow import ArrowTable, read_parquet

            return ArrowTable(read_parquet(path))
        return TextTable(path, lambda name: simplified(name) in known)
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
