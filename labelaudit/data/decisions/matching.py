"""Which row of the dataset an answer speaks of, and which class it names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labelaudit.core.errors import InputError, some
from labelaudit.data.dataset import Dataset
from labelaudit.data.decisions.answers import HAS_COPIES, Answer, spellings
from labelaudit.data.decisions.findings import is_for
from labelaudit.data.manifests.spelling import spelling_key

_NO_SAMPLE = "no such sample"


class Reading(NamedTuple):
    """An answer on one row."""

    row: int
    decision: str  # A relabel to the label that the row has is a keep.
    new_label: str
    earlier_label: str | None  # Of a correction that the manifest already holds.
    answer: Answer


def match_rows(
    answers: Sequence[Answer], dataset: Dataset, hashes: np.ndarray
) -> tuple[list[Reading], dict[Answer, str]]:
    """Also why each other answer has lapsed. `hashes` has each row's content hash, or a blank."""
    labels, column = dataset.samples.labels, dataset.label_column
    classes = _Classes(sorted({*labels, *column.classes} - {""}))
    finder = _Finder(dataset.samples.ids, hashes, [answer.id for answer in answers])
    readings, lapsed = [], {}
    for answer in answers:
        if not is_for(answer, dataset):
            lapsed[answer] = "made for another label column"
            continue
        decision, new_label = classes.decision_of(answer)
        rows, reason = finder.find(answer.id, answer.content_hash)
        if answer.reviewed_label and column.is_consensus:
            # A consensus moves with each new vote, and what a reviewer saw stands.
            if decision == "keep":
                seen = replace(answer, decision="relabel", new_label=answer.reviewed_label)
                decision, new_label = classes.decision_of(seen)
        elif answer.reviewed_label:
            # A label that already is the new one shows the decision carried out, not outdated.
            expected = {*map(spelling_key, (*spellings(answer.reviewed_label), new_label))} - {""}
            rows = [row for row in rows if spelling_key(labels[row]) in expected]
        if answer.check and decision == "keep" and answer.new_label:
            # A blind reader does not know the label, so the class that they saw is their answer.
            decision, new_label = classes.decision_of(replace(answer, decision="relabel"))
        if not rows:
            lapsed[answer] = reason or "the label has changed"
        readings += [
            Reading(row, "keep", "", classes.named(answer.reviewed_label), answer)
            if new_label == labels[row] != ""
            else Reading(row, decision, new_label, None, answer)
            for row in rows
        ]
    _refuse_foreign_files(answers, lapsed, dataset)
    return readings, lapsed


def _refuse_foreign_files(
    answers: Sequence[Answer], lapsed: dict[Answer, str], dataset: Dataset
) -> None:
    """Drops may have been carried out already, but the ids of kept samples should be there."""
    for file in {answer.file for answer in answers}:
        own = [answer for answer in answers if answer.file == file]
        lost = all(lapsed.get(answer) == _NO_SAMPLE for answer in own)
        if lost and len({answer.id for answer in own if answer.decision != "drop"}) > 1:
            raise InputError(
                f"No id in {file} is in {dataset.name}. Spell them as suspects.csv does."
            )


class _Classes:
    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_key[spelling_key(name)].append(name)

    def named(self, text: str) -> str | None:
        for spelling in spellings(text):
            alike = self._by_key.get(spelling_key(spelling), [])
            if spelling in alike or len(alike) == 1:
                return spelling if spelling in alike else alike[0]
        return None

    def decision_of(self, answer: Answer) -> tuple[str, str]:
        """And its new label. A typing slip must not found a new class."""
        if answer.decision != "relabel":
            return answer.decision, ""
        if label := self.named(answer.new_label):
            return "relabel", label
        if answer.new_label.lower() in ("unsure", "drop"):  # Typed into the only column in use.
            return answer.new_label.lower(), ""
        raise InputError(f"The new label in {answer} is none of the classes {some(self._names)}.")


class _Finder:
    """A decision's rows: by its id or, after a rename, by its image."""

    def __init__(self, ids: np.ndarray, hashes: np.ndarray, decided: Sequence[str]) -> None:
        self._ids, self._hashes = ids, hashes
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_hash: dict[str, list[int]] = defaultdict(list)
        taken = {_path_key(text) for id_ in decided for text in spellings(id_)}
        for row, key in enumerate(map(_path_key, ids)):
            (self._by_id[key] if key in taken else self._by_hash[hashes[row]]).append(row)

    def find(self, id_: str, content: str) -> tuple[list[int], str]:
        typed, unescaped = (self._by_id.get(_path_key(text), []) for text in spellings(id_))
        named, digest = typed or unescaped, content.removesuffix(HAS_COPIES)
        if rows := [row for row in named if not digest or self._hashes[row] in (digest, "")]:
            return [row for row in rows if self._ids[row] in spellings(id_)] or rows, ""
        renamed = self._by_hash.get(content, []) if content else []
        if len(renamed) == 1:
            return renamed, ""
        if renamed:
            return [], "renamed, and several images have its content"
        return [], "the image has changed" if named else _NO_SAMPLE


def _path_key(id_: str) -> str:
    return id_.strip().replace("\\", "/").removeprefix("./")
