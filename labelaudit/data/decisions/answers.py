"""A decisions file: what each reader said of which sample.

Messages name rows by number and quote no cell, since they can reach a CI log.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.core.options import PathOrData, is_path
from labelaudit.data.manifests import read_table
from labelaudit.data.manifests.columns import describe_header, find_column
from labelaudit.data.manifests.frame import FrameTable
from labelaudit.data.manifests.spelling import spelling_key

FORMAT = "1"  # Also that of a file which states none.
# Ends the hash of an image that had an exact copy. Such a hash matches no other file, or a drop
# would pass to the copy that was meant to stay.
HAS_COPIES = "+copies"
WORDS = ("keep", "relabel", "drop", "unsure")
_YES, _NO = ("yes", "y", "1", "true", "x"), ("", "no", "n", "0", "false")


@dataclass(frozen=True)
class Answer:
    """One row of a decisions file. A drawn row that is still to be read has no `decision`."""

    id: str
    decision: str = ""
    new_label: str = ""
    label_column: str = ""
    reviewed_label: str = ""
    content_hash: str = ""
    reader: str = ""
    final: str = ""  # "yes" if it settles the readers' disagreement.
    check: str = ""  # The row's ticket in a check sample.
    format_version: str = FORMAT
    file: str = field(default="", compare=False)
    number: int = field(default=0, compare=False)

    @property
    def cells(self) -> list[str]:
        return [getattr(self, column) for column in COLUMNS]

    def __str__(self) -> str:
        return f"row {self.number} of {self.file}"


COLUMNS = tuple(each.name for each in fields(Answer) if each.compare)


def as_table(answers: Sequence[Answer]) -> pd.DataFrame:
    return pd.DataFrame([answer.cells for answer in answers], columns=COLUMNS, dtype=object)


def read_answers(source: PathOrData) -> list[Answer]:
    """The rows of a file or a DataFrame that hold a decision, or a ticket of a check sample."""
    if not (is_path(source) or isinstance(source, pd.DataFrame)):
        raise InputError(f"decisions are a path or a DataFrame, not {type(source).__name__}.")
    name = str(source) if is_path(source) else "the decisions"
    cells = (read_table(Path(source), COLUMNS) if is_path(source) else FrameTable(source)).cells
    found = {column: find_column(cells.columns, [column]) for column in COLUMNS}
    if not found["id"] or not (found["decision"] or found["new_label"]):
        raise InputError(
            f"{name} needs the columns id, and decision or new_label. {describe_header(cells)}"
        )
    table = pd.DataFrame({own: cells[theirs] if theirs else "" for own, theirs in found.items()})
    if set(table["format_version"].map(spelling_key)) - {"", FORMAT}:
        raise InputError(f"{name} has a format_version other than {FORMAT}. Upgrade labelaudit.")
    if not (final := table["final"].str.lower().map(spelling_key)).isin(_YES + _NO).all():
        raise InputError(f"The column final of {name} may hold only yes, no or nothing.")
    implied = (table["decision"] == "") & (table["new_label"] != "")
    table = table.assign(
        decision=table["decision"].str.lower().mask(implied, "relabel"),
        final=final.isin(_YES).map({True: "yes", False: ""}),
        format_version=FORMAT,
    )
    table = table[(table["decision"] != "") | (table["check"] != "")]
    answers = [Answer(*values, file=name, number=row + 1) for row, *values in table.itertuples()]  # type: ignore[misc]
    for answer in answers:
        if answer.decision not in (*WORDS, ""):
            raise InputError(f"The decision in {answer} is not one of {some(WORDS)}.")
        if answer.decision == "relabel" and not answer.new_label:
            raise InputError(f"The decision in {answer} is relabel, but it has no new_label.")
    return answers


def spellings(text: str) -> tuple[str, str]:
    """With and without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return text, text.removeprefix("'")
