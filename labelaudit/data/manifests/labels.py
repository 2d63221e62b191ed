"""The ways in which a table holds labels, each read as one label a row and written back."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.options import LayoutOptions
from labelaudit.data.manifests.columns import USUAL_NAMES, find_column, missing_column
from labelaudit.data.manifests.finding_columns import (
    BLANK,
    OTHER,
    cell_states,
    findings_in_columns,
    state_of,
)
from labelaudit.data.manifests.finding_lists import findings_in_lists, holds_lists, multi_hot
from labelaudit.data.manifests.findings import ABSENT, PRESENT, Findings
from labelaudit.data.manifests.spelling import merge_spellings
from labelaudit.data.manifests.votes import majority, read_votes

_WORDS = {"yes", "no", "y", "n", "x"}  # Of patients more often than of findings.
_MOST_STRAY = 0.01
_MOST_UNLABELLED = 0.05  # With more rows of zeros, those have no finding, rather than no label.


@dataclass(frozen=True)
class LabelColumn:
    name: str
    columns: Sequence[str]
    values: pd.Series
    # The cells to change so that a row carries a new label.
    edit: Callable[[int, str], dict[str, str]]
    findings: Findings | None = None  # Of several, each value is then the row's list.
    votes: pd.DataFrame | None = None  # A column for each annotator, blank where they did not read.
    is_consensus: bool = False  # Of the votes. It has no cells, and nobody's vote is ever edited.
    is_finding: bool = False  # One of several that are audited together.
    classes: Collection[str] = ()  # That a row may be given, though none may have them now.


def plain_labels(cells: pd.DataFrame, column: str) -> LabelColumn:
    return LabelColumn(column, [column], cells[column], lambda _, label: {column: label})


def read_labels(
    cells: pd.DataFrame, options: LayoutOptions, taken: Sequence[str | None]
) -> LabelColumn:
    """`taken` are the columns that play another role."""
    if options.annotator_columns:
        return _with_votes(cells, options)
    given, free = options.label_column, [name for name in cells.columns if name not in taken]
    usual = find_column(free, USUAL_NAMES["label"])
    if column := usual if given is None else find_column(cells.columns, [given]):
        if (flags := multi_hot(cells[column])) is not None:
            return _in_one_cell(column, flags, options)
        if holds_lists(cells[column]):
            return multi_label(findings_in_lists(cells[column], options))
        return plain_labels(cells, column)
    if given is None:
        if len(names := [name for name in free if _is_flag(cells[name])]) > 1:
            return in_columns(cells[names], options)
    elif all(named := [find_column(free, [part]) for part in given.split(",")]):
        return in_columns(cells[[*dict.fromkeys(named)]], options)
    elif usual:
        findings = findings_in_lists(cells[usual], options)
        if found := find_column(findings.names, [given]):
            return one_finding(findings, findings.names.index(found))
    raise missing_column(cells, "label", given)


def in_columns(cells: pd.DataFrame, options: LayoutOptions) -> LabelColumn:
    """Classes if they are one-hot, and otherwise findings."""
    states = cell_states(cells)
    on = pd.DataFrame(states == PRESENT, cells.index, cells.columns)
    counts = on.sum(axis=1)
    names_a_class = state_of(options.blank_label or "") == OTHER
    if not (
        np.isin(states, [PRESENT, ABSENT, BLANK]).all()
        and counts.max() == 1
        and (names_a_class or (counts == 0).mean() <= _MOST_UNLABELLED)
    ):
        return multi_label(findings_in_columns(cells, options.blank_label, options.ignore_label))
    yes, no = cells.to_numpy()[on][0], next(iter(cells.to_numpy()[~on]), "0")
    return LabelColumn(
        ",".join(cells.columns),
        cells.columns.tolist(),
        on.idxmax(axis=1).where(counts > 0, ""),
        lambda _, label: {name: yes if name == label else no for name in cells.columns},
    )


def _in_one_cell(name: str, flags: pd.DataFrame, options: LayoutOptions) -> LabelColumn:
    """A list of 0 and 1, whose places are read as columns."""
    column = in_columns(flags, options)

    def edit(row: int, label: str) -> dict[str, str]:
        return {name: "|".join((flags.iloc[row].to_dict() | column.edit(row, label)).values())}

    return replace(column, name=name, columns=[name], edit=edit)


def multi_label(findings: Findings) -> LabelColumn:
    return LabelColumn(
        ",".join(findings.columns),
        findings.columns,
        pd.Series(findings.labels(findings.states), dtype=object),
        lambda row, label: findings.cells(row, findings.states_of(label)),
        findings,
    )


def one_finding(findings: Findings, place: int) -> LabelColumn:
    """Where it is unknown, the label is blank."""
    classes = findings.classes[place]

    def edit(row: int, label: str) -> dict[str, str]:
        states = findings.states[row].copy()
        states[place] = classes.index(label)
        return findings.cells(row, states)

    values = np.array([*classes, ""], object)[findings.states[:, place]]
    return LabelColumn(
        findings.names[place],
        findings.columns,
        pd.Series(values, dtype=object),
        edit,
        classes=classes,
    )


def _with_votes(cells: pd.DataFrame, options: LayoutOptions) -> LabelColumn:
    """The majority stands in for the consensus, until the images have been seen."""
    if options.label_column is None:
        votes = read_votes(cells, options.annotator_columns, options.ignore_label)
        columns, values = votes.columns.tolist(), majority(votes)
        return LabelColumn(
            "consensus",
            columns,
            values,
            lambda *_: {},
            votes=votes,
            is_consensus=True,
            classes={*votes.to_numpy().flat} - {""},
        )
    if (column := find_column(cells.columns, [options.label_column])) is None:
        raise missing_column(cells, "label", options.label_column)
    label = plain_labels(cells, column)
    spellings = merge_spellings(label.values)[0].unique()
    votes = read_votes(cells, options.annotator_columns, options.ignore_label, spellings)
    if not votes.isin(spellings).any(axis=None):
        raise InputError(f"no vote in --annotator-columns is a class of the column {column!r}.")
    return replace(label, columns=[column, *votes.columns], votes=votes)


def _is_flag(column: pd.Series) -> bool:
    """A few stray cells leave it one, so that they get an error and no finding is passed over."""
    counts = column[column != ""].value_counts()
    states = counts.index.map(state_of)
    strays = counts[states == OTHER].sum()
    few = strays <= max(1, _MOST_STRAY * counts.sum()) and strays < counts.sum() / 4
    return PRESENT in states and few and not {*counts.index.str.lower()} & _WORDS
