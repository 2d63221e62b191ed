"""A dataset's findings as datasets of their own, and the order of its grades."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from labelaudit.core.errors import InputError, some
from labelaudit.data.dataset import Dataset
from labelaudit.data.manifests.labels import one_finding
from labelaudit.data.manifests.spelling import spelling_key
from labelaudit.data.samples import NO_LABEL

_SEVERITIES = (
    "no", "none", "normal", "healthy", "doubtful", "minimal", "very mild", "low", "mild", "early",
    "medium", "intermediate", "moderate", "high", "severe", "advanced", "prolifer",
)  # fmt: skip
_NUMERALS = {"I": "1", "II": "2", "III": "3", "IV": "4", "V": "5"}
_MOST_GRADES = 7  # More numbers than this mostly count the classes.


def by_finding(dataset: Dataset) -> dict[str, Dataset]:
    """With two classes each. It is empty unless the dataset is multi-label."""
    findings, parts = dataset.label_column.findings, {}
    for place, name in enumerate(findings.names) if findings else ():
        assert findings is not None
        column = replace(one_finding(findings, place), is_finding=True)
        samples = replace(dataset.samples, labels=column.values.to_numpy(object))
        unknown = np.setdiff1d(samples.rows[samples.labels == ""], dataset.skipped.rows)
        skipped = dataset.skipped.plus(unknown, NO_LABEL)
        parts[name] = replace(dataset, label_column=column, samples=samples, skipped=skipped)
    return parts


def require_plain_labels(dataset: Dataset, job: str) -> None:
    if dataset.label_column.findings or dataset.label_column.votes is not None:
        raise InputError(f"{job} takes one label a row. Choose its column with --label-column.")


def grades_of(classes: Collection[str], order: Sequence[str]) -> np.ndarray:
    """Each class's place in the `order`."""
    places = {spelling_key(name).casefold(): place for place, name in enumerate(order)}
    if missing := [name for name in classes if spelling_key(name).casefold() not in places]:
        raise InputError(
            f"--grades lacks {some(sorted(missing))}. Give every class its place, or leave an "
            "ungraded one out with --ignore-label."
        )
    return np.array([places[spelling_key(name).casefold()] for name in classes])


def likely_order(classes: Collection[str]) -> list[str] | None:
    """Of classes such as KL0 to KL4, or mild, moderate and severe."""
    if not 3 <= len(classes) <= _MOST_GRADES:
        return None
    texts = {re.sub(r"\b[IV]+\b", lambda m: _NUMERALS.get(m[0], m[0]), c): c for c in classes}
    numbers = {int(m[0]): name for t, name in texts.items() if (m := re.search(r"\d{1,3}", t))}
    stems = {re.sub(r"\d+", "", text) for text in texts}
    if len(numbers) == len(classes) == max(numbers) - min(numbers) + 1 and len(stems) == 1:
        return [numbers[number] for number in sorted(numbers)]
    words = {name: re.sub(r"[\W_]+", " ", name.casefold()) for name in classes}
    ranks = {
        next(
            (n for n, word in enumerate(_SEVERITIES) if re.match(rf"{word}(\b|at)", text)), -1
        ): name
        for name, text in words.items()
    }
    return (
        [ranks[n] for n in sorted(ranks)]
        if len(ranks) == len(classes) and -1 not in ranks
        else None
    )
