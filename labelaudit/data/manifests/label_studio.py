"""Label Studio's JSON export: tasks, each with its data and any number of annotations.

A task's label is that of its ground-truth annotation, or else the commonest. A tie is blank.
"""

import copy
import csv
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from labelaudit.data.detection import not_image_labels
from labelaudit.data.manifests.records import Record, RecordTable, as_json
from labelaudit.data.manifests.table import cell_text

Answer = tuple[Record, Record]  # An annotation, and one of its results.

_REGIONS = {"x", "points", "rle"}  # In the value of a box, a polygon or a brush stroke.


def is_export(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return (
        isinstance(first, dict) and isinstance(first.get("data"), dict) and "annotations" in first
    )


class LabelStudioTable(RecordTable):
    """A column for each question, called `label` if there is one, and one for each annotator."""

    def __init__(self, path: Path, tasks: Sequence[Record]) -> None:
        self._tasks = tasks
        try:
            answers = [*map(_answers, tasks)]
            self._questions = _questions(answers)
            if not self._questions:
                results = (r for t in tasks for a in t["annotations"] for r in a.get("result", ()))
                if any(_REGIONS & {*result.get("value", ())} for result in results):
                    raise not_image_labels(path)
                raise csv.Error("none of its tasks is annotated with choices")
            # The question and the annotator of each column, with None for the task's own label.
            self._columns: dict[str, tuple[str, str | None]] = {}
            self._labels = {question: self._column(question) for question in self._questions}
            self._several = any(own and own[0][0] is not own[-1][0] for own in answers)
            super().__init__([*map(self._record, tasks, answers)])
        except (KeyError, TypeError, AttributeError):
            raise csv.Error("some of its tasks are not as Label Studio exports them") from None
        if self._several:
            self.notices = [
                "The column label has each task's commonest annotation, and is blank in a tie. "
                "--annotator-columns weighs the annotators' own columns instead."
            ]

    def _column(self, question: str, annotator: str | None = None) -> str:
        if not question:
            name = "label" if annotator is None else f"annotator_{annotator}"
        else:
            name = question if annotator is None else f"{question}_annotator_{annotator}"
        self._columns[name] = question, annotator
        return name

    def _record(self, task: Record, answers: Sequence[Answer]) -> Record:
        record = dict(task["data"])
        for question, column in self._labels.items():
            own = _to(question, answers)
            texts = ["|".join(sorted(result["value"]["choices"])) for _, result in own]
            record[column] = _label(own, texts) if texts[1:] else "".join(texts)
            for (annotation, _), text in zip(own, texts, strict=True) if self._several else ():
                if annotator := _annotator(annotation):
                    record[self._column(question, annotator)] = text
        return record

    def _text(self, entries: Sequence[tuple[int, Record]], records: Sequence[Record]) -> str:
        return as_json([self._edited(self._tasks[origin], changes) for origin, changes in entries])

    def _edited(self, task: Record, changes: Record) -> Record:
        task = copy.deepcopy(task) if changes else task
        for name, value in changes.items():
            if name in self._columns:
                self._answer(task, *self._columns[name], value.split("|") if value else [])
            else:
                task["data"][name] = value
        return task

    def _answer(self, task: Record, question: str, who: str | None, choices: list[str]) -> None:
        """A lone annotation is corrected. Several stay as they are, below a new ground truth."""
        answers = _to(question, _answers(task))
        if who is not None:
            answers = [pair for pair in answers if _annotator(pair[0]) == who]
        elif len(answers) > 1:
            answers = [pair for pair in answers if pair[0].get("ground_truth")]
        for _, result in answers:
            result["value"]["choices"] = choices
        if not answers:
            result = {key: self._questions[question].get(key) for key in ("from_name", "to_name")}
            result |= {"type": "choices", "value": {"choices": choices}}
            by = {"completed_by": int(who) if who.isdecimal() else who} if who else {}
            task["annotations"] = [
                {"result": [result], "ground_truth": not who, **by},
                *(task.get("annotations") or ()),
            ]


def _answers(task: Record) -> list[Answer]:
    """The choices made of the whole image, and not of a region in it."""
    return [
        (annotation, result)
        for annotation in task.get("annotations") or ()
        if not annotation.get("was_cancelled")
        for result in annotation.get("result") or ()
        if "choices" in result.get("value", ()) and _REGIONS.isdisjoint(result["value"])
    ]


def _to(question: str, answers: Sequence[Answer]) -> Sequence[Answer]:
    return [each for each in answers if each[1]["from_name"] == question] if question else answers


def _questions(answers: Sequence[Sequence[Answer]]) -> dict[str, Record]:
    """An example of each one's result. If no annotation answers two, there is one, named ""."""
    several = any(a[0] is b[0] for own in answers if own[1:] for a, b in pairwise(own))
    return {result["from_name"] if several else "": result for own in answers for _, result in own}


def _label(answers: Sequence[Answer], texts: Sequence[str]) -> str:
    pairs = zip(answers, texts, strict=True)
    counts = Counter([text for (by, _), text in pairs if by.get("ground_truth")] or texts)
    (best, most), *rest = counts.most_common(2)
    return "" if rest and rest[0][1] == most else best


def _annotator(annotation: Record) -> str:
    user = annotation.get("completed_by")
    return cell_text(user.get("id") or user.get("email") if isinstance(user, dict) else user)
