"""Answers on a multi-label dataset. Each is of one finding, or else of the whole row."""

from collections.abc import Sequence
from dataclasses import replace

from labelaudit.core.errors import InputError
from labelaudit.data.dataset import Dataset
from labelaudit.data.decisions.answers import Answer, spellings
from labelaudit.data.manifests.spelling import spelling_key


def sort_answers(answers: Sequence[Answer], dataset: Dataset) -> dict[str | None, list[Answer]]:
    """By finding. None has the others: those of whole rows, and of unknown columns."""
    findings = dataset.label_column.findings
    assert findings is not None
    by_name = {name.lower(): name for name in findings.names}
    # "not Edema" names its finding, whereas "0" does not.
    pairs = zip(findings.names, findings.classes, strict=True)
    by_class = {spelling_key(c): n for n, own in pairs for c in own if own[0] == f"not {n}"}
    found: dict[str | None, list[Answer]] = {name: [] for name in (None, *findings.names)}
    for answer in answers:
        name = next(filter(None, map(by_name.get, spellings(answer.label_column.lower()))), None)
        is_of_row = name is None and is_for(answer, dataset)
        if (
            is_of_row
            and answer.decision == "relabel"
            and answer.new_label not in ("drop", "unsure")
        ):
            name = by_class.get(spelling_key(answer.new_label))
            if name is None:
                raise InputError(f"The decision in {answer} needs its finding, in label_column.")
            answer = replace(answer, label_column=name, reviewed_label="")
        found[name].append(answer)
    return found


def is_for(answer: Answer, dataset: Dataset) -> bool:
    """An answer on a whole row holds, whichever of its findings a run takes."""
    column, own = answer.label_column.lower(), dataset.label_column
    if own.findings and "," in column and {*map(str.lower, own.columns)} & {*column.split(",")}:
        return True
    return not column or own.name.lower() in spellings(column)
