"""What a person decided about samples, which always beats the model."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.data.dataset import Dataset
from labelaudit.data.manifests import read_table
from labelaudit.data.manifests.columns import find_column
from labelaudit.data.manifests.labels import spelling_key

COLUMNS = ("id", "decision", "new_label", "label_column", "reviewed_label", "content_hash")
# Ends the hash of an image that had an exact copy. Such a hash matches no other file, or a drop
# would pass to the copy that was meant to stay.
HAS_COPIES = "+copies"
_NO_SAMPLE = "no such sample"
_WORDS = ("keep", "relabel", "drop")


@dataclass
class Decisions:
    """By row of the dataset. `lapsed` has the reason for each id whose decision was not used."""

    kept: set[int] = field(default_factory=set)
    dropped: set[int] = field(default_factory=set)
    relabelled: dict[int, str] = field(default_factory=dict)
    lapsed: dict[str, str] = field(default_factory=dict)

    @property
    def reviewed(self) -> list[int]:
        return sorted(self.kept | self.relabelled.keys())


def read_decisions(path: Path) -> pd.DataFrame:
    """The rows that hold a decision, with all of COLUMNS."""
    cells = read_table(path, COLUMNS).cells
    found = {name: find_column(cells.columns, [name]) for name in COLUMNS}
    if not found["id"] or not found["decision"]:
        raise InputError(
            f"{path} needs the columns id, decision and new_label. It has {some(cells.columns)}."
        )
    table = pd.DataFrame({name: cells[column] if column else "" for name, column in found.items()})
    table["decision"] = table["decision"].str.lower()
    table = table[(table["decision"] != "") | (table["new_label"] != "")]
    # Rows are named by number, since these messages can reach a CI log.
    for row, decision, new_label in table[["decision", "new_label"]].itertuples():
        if decision not in _WORDS:
            raise InputError(f"{path}: {decision!r} in row {row + 1} is not one of {some(_WORDS)}.")
        if decision == "relabel" and not new_label:
            raise InputError(f"{path}: row {row + 1} says relabel, but has no new_label.")
    return table


def match_decisions(path: Path, dataset: Dataset, hashes: pd.Series) -> Decisions:
    """`hashes` are the samples' content hashes by row, blank where they are not known."""
    table = read_decisions(path)
    labels = dataset.samples["label"].to_dict()
    classes = sorted(set(labels.values()) - {""})
    finder = _Finder(dataset.samples["id"], hashes, table["id"])
    verdicts: dict[int, tuple[str, str]] = {}
    decisions = Decisions()
    for number, id_, word, new_label, column, reviewed, content in table.itertuples():
        if column and dataset.labels.name not in (column, _unescaped(column)):
            decisions.lapsed[id_] = "made for another label column"
            continue
        new_label = _class_named(new_label, classes, path) if word == "relabel" else ""
        rows, reason = finder.find(id_, content)
        # A label that already is the new one shows the decision carried out, not outdated.
        expected = {spelling_key(text) for text in (reviewed, _unescaped(reviewed), new_label)}
        rows = [row for row in rows if not reviewed or spelling_key(labels[row]) in expected]
        if not rows:
            decisions.lapsed[id_] = reason or "the label has changed"
        for row in rows:
            verdict = ("keep", "") if new_label == labels[row] != "" else (word, new_label)
            if verdicts.setdefault(row, verdict) != verdict:
                raise InputError(
                    f"{path}: row {number + 1} contradicts an earlier decision. Keep one."
                )
    # Drops may have been carried out already, but the ids of kept samples should be there.
    lost = table["id"].map(decisions.lapsed) == _NO_SAMPLE
    if lost.all() and (table["decision"] != "drop").sum() > 1:
        raise InputError(f"No id in {path} is in {dataset.path}. Spell them as suspects.csv does.")
    for row, (word, new_label) in verdicts.items():
        if word == "drop":
            decisions.dropped.add(row)
        elif word == "keep":
            decisions.kept.add(row)
        else:
            decisions.relabelled[row] = new_label
    return decisions


class _Finder:
    """A decision's rows: by its id or, after a rename, by its image."""

    def __init__(self, ids: pd.Series, hashes: pd.Series, decided: pd.Series) -> None:
        self._hashes = hashes.to_dict()
        self._by_id, self._by_hash = defaultdict(list), defaultdict(list)
        taken = {_path_key(text) for id_ in decided for text in (id_, _unescaped(id_))}
        for row, id_ in zip(ids.index, ids.map(_path_key), strict=True):
            self._by_id[id_].append(row)
            if id_ not in taken:
                self._by_hash[self._hashes[row]].append(row)

    def find(self, id_: str, content: str) -> tuple[list[int], str]:
        named = self._by_id.get(_path_key(id_)) or self._by_id.get(_path_key(_unescaped(id_)), [])
        digest = content.removesuffix(HAS_COPIES)
        if rows := [row for row in named if not digest or self._hashes[row] in (digest, "")]:
            return rows, ""
        renamed = self._by_hash.get(content, []) if content else []
        if len(renamed) == 1:
            return renamed, ""
        if renamed:
            return [], "renamed, and several images have its content"
        return [], "the image has changed" if named else _NO_SAMPLE


def _class_named(text: str, classes: list[str], path: Path) -> str:
    """A typing slip must not found a new class."""
    for spelling in (text, _unescaped(text)):
        alike = [name for name in classes if spelling_key(name) == spelling_key(spelling)]
        if spelling in alike or len(alike) == 1:
            return spelling if spelling in alike else alike[0]
    raise InputError(f"{path}: the new label {text!r} is none of the classes {some(classes)}.")


def _path_key(id_: str) -> str:
    return id_.replace("\\", "/").removeprefix("./")


def _unescaped(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return text.removeprefix("'")
