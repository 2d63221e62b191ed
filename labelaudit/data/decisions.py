"""What a person decided about samples, which always beats the model.

Messages name rows by number and quote no cell, since they can reach a CI log.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.core.options import PathOrData, is_path
from labelaudit.data.dataset import Dataset
from labelaudit.data.manifests import read_table
from labelaudit.data.manifests.columns import describe_header, find_column
from labelaudit.data.manifests.frame import FrameTable
from labelaudit.data.manifests.labels import spelling_key

FORMAT = "1"  # Also that of a file which states none.
COLUMNS = (
    "id", "decision", "new_label", "label_column", "reviewed_label", "content_hash",
    "format_version",
)  # fmt: skip
# Ends the hash of an image that had an exact copy. Such a hash matches no other file, or a drop
# would pass to the copy that was meant to stay.
HAS_COPIES = "+copies"
_NO_SAMPLE = "no such sample"
_WORDS = ("keep", "relabel", "drop")


@dataclass(frozen=True)
class Answer:
    """One row of a decisions file."""

    file: str
    number: int
    id: str
    decision: str
    new_label: str
    label_column: str
    reviewed_label: str
    content_hash: str

    @property
    def cells(self) -> list[str]:
        return [*astuple(self)[2:], FORMAT]

    def __str__(self) -> str:
        return f"row {self.number} of {self.file}"


@dataclass(frozen=True)
class Decisions:
    """Answers, matched to the dataset's rows."""

    answers: Sequence[Answer] = ()
    kept: Sequence[int] = ()
    dropped: Sequence[int] = ()
    relabelled: Mapping[int, str] = field(default_factory=dict)
    # The labels as they were, of rows whose correction the manifest already holds.
    replaced_labels: Mapping[int, str] = field(default_factory=dict)
    lapsed: Mapping[str, str] = field(default_factory=dict)  # Why an id's answer was not used.

    def reviewed(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(rows, [*self.kept, *self.relabelled, *self.dropped])

    def describe(self) -> list[str]:
        made = (
            f"Decisions: {len(self.kept):,} kept, {len(self.relabelled):,} relabelled, "
            f"{len(self.dropped):,} dropped."
        )
        lapsed = Counter(self.lapsed.values()).most_common()
        return [made, *(f"Lapsed decisions: {count:,} ({reason})." for reason, count in lapsed)]


def read_answers(source: PathOrData) -> list[Answer]:
    """The rows of a file or a DataFrame that hold a decision."""
    if not (is_path(source) or isinstance(source, pd.DataFrame)):
        raise InputError(f"decisions are a path or a DataFrame, not {type(source).__name__}.")
    name = str(source) if is_path(source) else "the decisions"
    cells = (read_table(Path(source), COLUMNS) if is_path(source) else FrameTable(source)).cells
    found = {column: find_column(cells.columns, [column]) for column in COLUMNS}
    if not found["id"] or not found["decision"]:
        raise InputError(
            f"{name} needs the columns id, decision and new_label. {describe_header(cells)}"
        )
    table = pd.DataFrame({own: cells[theirs] if theirs else "" for own, theirs in found.items()})
    if set(table.pop("format_version").map(spelling_key)) - {"", FORMAT}:
        raise InputError(f"{name} has a format_version other than {FORMAT}. Upgrade labelaudit.")
    table["decision"] = table["decision"].str.lower()
    table = table[(table["decision"] != "") | (table["new_label"] != "")]
    answers = [Answer(name, row + 1, *values) for row, *values in table.itertuples()]
    for answer in answers:
        if answer.decision not in _WORDS:
            raise InputError(f"The decision in {answer} is not one of {some(_WORDS)}.")
        if answer.decision == "relabel" and not answer.new_label:
            raise InputError(f"The decision in {answer} is relabel, but it has no new_label.")
    return answers


def match_answers(answers: Sequence[Answer], dataset: Dataset, hashes: np.ndarray) -> Decisions:
    """`hashes` has each row's content hash, blank where it is not known."""
    labels, column = dataset.samples.labels, dataset.label_column.name
    classes = sorted(set(labels) - {""})
    finder = _Finder(dataset.samples.ids, hashes, [answer.id for answer in answers])
    made: dict[int, tuple[tuple[str, str], Answer]] = {}
    lapsed, replaced = {}, {}
    for answer in answers:
        if answer.label_column and column not in _spellings(answer.label_column):
            lapsed[answer.id] = "made for another label column"
            continue
        new_label = _new_label(answer, classes)
        rows, reason = finder.find(answer.id, answer.content_hash)
        if answer.reviewed_label:
            # A label that already is the new one shows the decision carried out, not outdated.
            expected = {*map(spelling_key, (*_spellings(answer.reviewed_label), new_label))}
            rows = [row for row in rows if spelling_key(labels[row]) in expected]
        if not rows:
            lapsed[answer.id] = reason or "the label has changed"
        for row in rows:
            done = new_label == labels[row] != ""
            outcome = ("keep", "") if done else (answer.decision, new_label)
            if made.setdefault(row, (outcome, answer))[0] != outcome:
                raise InputError(f"The decision in {answer} contradicts {made[row][1]}. Keep one.")
            if done and (earlier := _class_named(answer.reviewed_label, classes)):
                replaced[row] = earlier
    _refuse_foreign_files(answers, lapsed, dataset)
    outcomes = {row: outcome for row, (outcome, _) in sorted(made.items())}
    kept, dropped = ([r for r, o in outcomes.items() if o[0] == word] for word in ("keep", "drop"))
    relabelled = {row: label for row, (_, label) in outcomes.items() if label}
    return Decisions(answers, kept, dropped, relabelled, replaced, lapsed)


def _refuse_foreign_files(
    answers: Sequence[Answer], lapsed: Mapping[str, str], dataset: Dataset
) -> None:
    """Drops may have been carried out already, but the ids of kept samples should be there."""
    for file in {answer.file for answer in answers}:
        own = [answer for answer in answers if answer.file == file]
        lost = all(lapsed.get(answer.id) == _NO_SAMPLE for answer in own)
        if lost and sum(answer.decision != "drop" for answer in own) > 1:
            raise InputError(
                f"No id in {file} is in {dataset.name}. Spell them as suspects.csv does."
            )


class _Finder:
    """A decision's rows: by its id or, after a rename, by its image."""

    def __init__(self, ids: np.ndarray, hashes: np.ndarray, decided: Sequence[str]) -> None:
        self._ids, self._hashes = ids, hashes
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_hash: dict[str, list[int]] = defaultdict(list)
        taken = {_path_key(text) for id_ in decided for text in _spellings(id_)}
        for row, key in enumerate(map(_path_key, ids)):
            (self._by_id[key] if key in taken else self._by_hash[hashes[row]]).append(row)

    def find(self, id_: str, content: str) -> tuple[list[int], str]:
        typed, unescaped = (self._by_id.get(_path_key(text), []) for text in _spellings(id_))
        named = typed or unescaped
        digest = content.removesuffix(HAS_COPIES)
        if rows := [row for row in named if not digest or self._hashes[row] in (digest, "")]:
            return [row for row in rows if self._ids[row] in _spellings(id_)] or rows, ""
        renamed = self._by_hash.get(content, []) if content else []
        if len(renamed) == 1:
            return renamed, ""
        if renamed:
            return [], "renamed, and several images have its content"
        return [], "the image has changed" if named else _NO_SAMPLE


def _new_label(answer: Answer, classes: list[str]) -> str:
    """A typing slip must not found a new class."""
    if answer.decision != "relabel":
        return ""
    if label := _class_named(answer.new_label, classes):
        return label
    raise InputError(f"The new label in {answer} is none of the classes {some(classes)}.")


def _class_named(text: str, classes: list[str]) -> str | None:
    for spelling in _spellings(text):
        alike = [name for name in classes if spelling_key(name) == spelling_key(spelling)]
        if spelling in alike or len(alike) == 1:
            return spelling if spelling in alike else alike[0]
    return None


def _path_key(id_: str) -> str:
    return id_.strip().replace("\\", "/").removeprefix("./")


def _spellings(text: str) -> tuple[str, str]:
    """With and without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return text, text.removeprefix("'")
