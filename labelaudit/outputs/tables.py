"""Result tables as files."""

import io
import re

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_ANY_FORMULA = re.compile(
    r"^(?:[^\S\n]|[=+\-@])", re.MULTILINE
)  # Quick, and finds more than there are.
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a label or a name as a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def spreadsheet_csv(table: pd.DataFrame) -> bytes:
    texts = table.select_dtypes(exclude=["number", "bool"])
    risky = [
        name for name in texts if _ANY_FORMULA.search("\n".join(map(str, texts[name].tolist())))
    ]
    safe = table.assign(**{name: table[name].map(as_text) for name in risky})
    text = safe.to_csv(index=False, float_format="%.6g", lineterminator="\r\n")
    # Without a byte-order mark, Excel garbles anything but ASCII.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def parquet(table: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    table.to_parquet(file, index=False)
    return file.getvalue()
