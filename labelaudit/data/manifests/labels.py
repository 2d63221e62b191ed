"""The ways in which a table holds labels, each read as one class a row and written back."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.data.manifests.columns import (
    USUAL_NAMES,
    find_column,
    missing_column,
)

_LIST_SEPARATOR = re.compile(r"\s*[|;,]\s*")
_YES, _NO = {"1", "true"}, {"0", "false", ""}


@dataclass(frozen=True)
class Labels:
    name: str
    values: pd.Series
    # The cells to change so that a row carries a new label.
    edit: Callable[[int, str], dict[str, str]]


def plain_labels(cells: pd.DataFrame, column: str) -> Labels:
    return Labels(column, cells[column], lambda _, label: {column: label})


def read_labels(cells: pd.DataFrame, given: str | None, taken: Sequence[str | None]) -> Labels:
    """`taken` are the columns that play another role."""
    free = [name for name in cells.columns if name not in taken]
    usual = find_column(free, USUAL_NAMES["label"])
    if column := usual if given is None else find_column(cells.columns, [given]):
        _refuse_lists(cells[column])
        return plain_labels(cells, column)
    if given is None:
        flags = [name for name in free if _is_flag(cells[name])]
        if len(flags) > 1:
            return _one_hot(cells, flags)
    elif all(part.strip() in free for part in given.split(",")):
        return _one_hot(cells, [part.strip() for part in given.split(",")])
    elif usual and any(given in _LIST_SEPARATOR.split(text) for text in cells[usual].unique()):
        return _one_finding(cells[usual], usual, given)
    raise missing_column(list(cells.columns), "label", given)


def spelling_key(label: str) -> str:
    """Equal for spellings of one class: "Benign" and "benign", "1" and "1.0", not "a" and "A"."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label.casefold()) if len(label) > 1 else label


def merge_spellings(labels: pd.Series) -> tuple[pd.Series, list[str]]:
    """Each class under its commonest spelling, and a notice for each merged one."""
    counts = Counter(labels)
    kept: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        kept.setdefault(spelling_key(label), label)
    spelling = {label: kept[spelling_key(label)] for label in sorted(counts)}
    notices = [f"Read {old!r} as {new!r}." for old, new in spelling.items() if old != new]
    return labels.map(spelling), notices


def _is_flag(column: pd.Series) -> bool:
    keys = {spelling_key(text) for text in column.unique()}
    return bool(keys & _YES) and keys <= _YES | _NO | {"-1"}


def _one_hot(cells: pd.DataFrame, columns: list[str]) -> Labels:
    keys = cells[columns].map(spelling_key)
    on = keys.isin(_YES)
    if (on.sum(axis=1) > 1).any() or not keys.isin(_YES | _NO).all(axis=None):
        raise _multi_label(columns)
    yes = cells[columns].to_numpy()[on][0] if on.any(axis=None) else "1"
    no = next(iter(cells[columns].to_numpy()[~on]), "0")
    return Labels(
        ",".join(columns),
        on.idxmax(axis=1).where(on.any(axis=1), ""),
        lambda _, label: {name: yes if name == label else no for name in columns},
    )


def _refuse_lists(labels: pd.Series) -> None:
    """A label such as "Effusion|Mass" is a list of findings only where those also stand alone."""
    counts = Counter(labels)
    lists = {text: _LIST_SEPARATOR.split(text) for text in counts if _LIST_SEPARATOR.search(text)}
    several = [text for text, parts in lists.items() if all(p and p in counts for p in parts)]
    if sum(counts[text] for text in several) >= max(1, len(labels) / 100):
        raise _multi_label(sorted({part for text in several for part in lists[text]}))


def _one_finding(lists: pd.Series, column: str, finding: str) -> Labels:
    separators = (_LIST_SEPARATOR.search(text) for text in lists)
    separator = next((found.group() for found in separators if found), "|")

    def edit(row: int, label: str) -> dict[str, str]:
        others = [part for part in _LIST_SEPARATOR.split(lists[row]) if part not in (finding, "")]
        return {column: separator.join([*others, finding] if label == finding else others)}

    def read(text: str) -> str:
        return text and (finding if finding in _LIST_SEPARATOR.split(text) else f"not {finding}")

    return Labels(finding, lists.map(read), edit)


def _multi_label(findings: Sequence[str]) -> InputError:
    return InputError(
        f"rows carry several labels at once, of {some(findings, 20)}. Audit one finding at a "
        f"time, as in --label-column {findings[0]!r}."
    )
