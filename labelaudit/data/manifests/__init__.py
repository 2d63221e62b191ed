"""Reading the user's tables, and writing them back as they came."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.data.detection import refuse_detection
from labelaudit.data.manifests.columns import simplified
from labelaudit.data.manifests.dialect import read_text
from labelaudit.data.manifests.header import Known
from labelaudit.data.manifests.label_studio import LabelStudioTable, is_export
from labelaudit.data.manifests.records import LinesTable, RecordTable, from_document, parse_json
from labelaudit.data.manifests.table import Table
from labelaudit.data.manifests.text import TextTable

# Each suffix, and the usual one of its format.
FORMATS = {
    ".csv": ".csv", ".tsv": ".csv", ".tab": ".csv", ".txt": ".csv",
    ".parquet": ".parquet", ".pq": ".parquet", ".xlsx": ".xlsx", ".xlsm": ".xlsm",
    ".json": ".json", ".jsonl": ".jsonl", ".ndjson": ".jsonl",
}  # fmt: skip


def format_of(path: Path) -> str | None:
    return FORMATS.get(path.suffix.lower())


def read_table(path: Path, known_columns: Iterable[str], *, header_optional: bool = False) -> Table:
    """`known_columns` are names by which to tell the header from a title above it."""
    known = set(map(simplified, known_columns))
    try:
        return _read(path, lambda name: simplified(name) in known, header_optional)
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def _read(path: Path, known: Known, header_optional: bool) -> Table:
    if path.suffix.lower() in (".txt", ".yaml", ".yml", ".xml"):
        refuse_detection(path, [path])
    match format_of(path):
        case ".csv":
            return TextTable(path, known, header_optional=header_optional)
        case ".parquet":
            from labelaudit.data.manifests.arrow import ArrowTable, parquet_parts

            return ArrowTable(parquet_parts(path))
        case ".xlsx" | ".xlsm":
            from labelaudit.data.manifests.workbook import WorkbookTable

            return WorkbookTable(path, known, header_optional=header_optional)
        case ".json" | ".jsonl":
            return _read_json(path)
    raise InputError(
        f"{path} is not a table that can be read. Save it as CSV, .xlsx, JSON or Parquet."
    )


def _read_json(path: Path) -> Table:
    """One document, or one a line: pandas and Hugging Face write both under either suffix."""
    text = read_text(path)[0]
    table: RecordTable
    if re.match(r"\s*\{.*\}[ \t]*[\r\n]\s*\{", text) or (
        format_of(path) == ".jsonl" and not text.lstrip().startswith("[")
    ):
        table = LinesTable(text)
    elif is_export(document := parse_json(text)):
        table = LabelStudioTable(path, document)
    else:
        table = from_document(path, document)
    table.suffix = path.suffix
    return table
