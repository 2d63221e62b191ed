"""Label Studio's JSON export: tasks, each with its data and any number of annotations.

A task's label is that of its ground-truth annotation, or else the commonest and then the earliest.
"""

import copy
import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from labelaudit.data.detection import not_image_labels
from labelaudit.data.manifests.records import Record, RecordTable, as_json
from labelaudit.data.manifests.table import cell_text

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
            self._questions = _questions(tasks)
            if not self._questions:
                results = (r for t in tasks for a in _annotations(t) for r in _results(a))
                if any(_REGIONS & {*result.get("value", ())} for result in results):
                    raise not_image_labels(path)
                raise csv.Error("none of its tasks is annotated with choices")
            # The question and the annotator of each column, with None for the task's own label.
            self._columns: dict[str, tuple[str, str | None]] = {}
            self._several = any(len(_annotations(task)) > 1 for task in tasks)
            super().__init__([self._record(task) for task in tasks])
        except (KeyError, TypeError, AttributeError):
            raise csv.Error("some of its tasks are not as Label Studio exports them") from None
        if self._several:
            self.notices = ["Where a task has several annotations, the commonest is its label."]

    def _column(self, question: str, annotator: str | None = None) -> str:
        if not question:
            name = "label" if annotator is None else f"annotator_{annotator}"
        else:
            name = question if annotator is None else f"{question}_annotator_{annotator}"
        self._columns[name] = question, annotator
        return name

    def _record(self, task: Record) -> Record:
        record = dict(task["data"])
        for question in self._questions:
            votes = [(a, cell_text(_choices(r))) for a, r in _answers(task, question)]
            deciding = [text for annotation, text in votes if annotation.get("ground_truth")]
            counts = Counter(deciding or [text for _, text in votes])
            record[self._column(question)] = max(counts, key=counts.__getitem__, default="")
            for annotation, text in votes:
                if self._several and (annotator := _annotator(annotation)):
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
        answers = [*_answers(task, question)]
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


def _annotations(task: Record) -> list[Record]:
    return [each for each in task.get("annotations") or () if not each.get("was_cancelled")]


def _answers(task: Record, question: str) -> Iterator[tuple[Record, Record]]:
    for annotation in _annotations(task):
        for result in filter(_is_choice, _results(annotation)):
            if question in ("", result.get("from_name")):
                yield annotation, result


def _questions(tasks: Sequence[Record]) -> dict[str, Record]:
    """An example of each one's result. If no annotation answers two, there is one, named ""."""
    answers = [[*filter(_is_choice, _results(a))] for task in tasks for a in _annotations(task)]
    several = any(len(results) > 1 for results in answers)
    return {r["from_name"] if several else "": r for results in answers for r in results}


def _results(annotation: Record) -> list[Record]:
    return annotation.get("result") or []


def _is_choice(result: Record) -> bool:
    """Of the whole image, and not of a region in it."""
    return "choices" in (value := result.get("value", ())) and _REGIONS.isdisjoint(value)


def _choices(result: Record) -> list[str]:
    return sorted(result["value"]["choices"])


def _annotator(annotation: Record) -> str:
    user = annotation.get("completed_by")
    return cell_text(user.get("id") or user.get("email") if isinstance(user, dict) else user)
