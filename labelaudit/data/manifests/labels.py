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
class LabelColumn:
    name: str
    columns: Sequence[str]
    values: pd.Series
    # The cells to change so that a row carries a new label.
    edit: Callable[[int, str], dict[str, str]]


def plain_labels(cells: pd.DataFrame, column: str) -> LabelColumn:
    return LabelColumn(column, [column], cells[column], lambda _, label: {column: label})


def read_labels(cells: pd.DataFrame, given: str | None, taken: Sequence[str | None]) -> LabelColumn:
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
    elif usual and any(given in parts for parts in _listed(cells[usual]).values()):
        return _one_finding(cells[usual], given)
    raise missing_column(cells, "label", given)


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


def _one_hot(cells: pd.DataFrame, columns: list[str]) -> LabelColumn:
    keys = cells[columns].map(spelling_key)
    on = keys.isin(_YES)
    if (on.sum(axis=1) > 1).any() or not keys.isin(_YES | _NO).all(axis=None):
        raise _multi_label(columns)
    yes = cells[columns].to_numpy()[on][0] if on.any(axis=None) else "1"
    no = next(iter(cells[columns].to_numpy()[~on]), "0")
    return LabelColumn(
        ",".join(columns),
        columns,
        on.idxmax(axis=1).where(on.any(axis=1), ""),
        lambda _, label: {name: yes if name == label else no for name in columns},
    )


def _listed(labels: pd.Series) -> dict[str, list[str]]:
    """Each label's parts. A space separates only words that also stand alone, in several labels."""
    names = set(labels.unique())
    spaced = {text for text in names if " " in text and names >= set(text.split())}
    return {
        text: text.split() if text in spaced and len(spaced) > 1 else _LIST_SEPARATOR.split(text)
        for text in names
    }


def _refuse_lists(labels: pd.Series) -> None:
    """A label such as "Effusion|Mass" is a list of findings only where those also stand alone."""
    lists = _listed(labels)
    several = [
        t for t, parts in lists.items() if len(parts) > 1 and all(p and p in lists for p in parts)
    ]
    if labels.isin(several).sum() >= max(1, len(labels) / 100):
        raise _multi_label(sorted({part for text in several for part in lists[text]}))


def _one_finding(lists: pd.Series, finding: str) -> LabelColumn:
    def edit(row: int, label: str) -> dict[str, str]:
        # Whether "No Finding" should go, or what an emptied cell should say, is not ours to guess.
        raise InputError(
            f"{finding!r} is one of several findings in a cell, which cannot be relabelled. "
            "Give it a column of its own."
        )

    names = {
        t: t and (finding if finding in p else f"not {finding}") for t, p in _listed(lists).items()
    }
    return LabelColumn(finding, [str(lists.name)], lists.map(names), edit)


def _multi_label(findings: Sequence[str]) -> InputError:
    return InputError(
        f"rows carry several labels at once, of {some(findings, 20)}. Audit one finding at a "
        f"time, as in --label-column {findings[0]!r}."
    )
