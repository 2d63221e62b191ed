"""Findings as a list in one cell: "Edema|Mass", "Edema; Mass" or "['Edema', 'Mass']"."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from labelaudit.core.options import LayoutOptions
from labelaudit.data.manifests.finding_columns import state_of
from labelaudit.data.manifests.findings import (
    ABSENT,
    NO_FINDING,
    PRESENT,
    UNKNOWN,
    Findings,
    items,
    no_finding_among,
)
from labelaudit.data.manifests.spelling import merge_spellings, spelling_key

_SEPARATOR = re.compile(r"\s*[|;,]\s*")
_MULTI_HOT = re.compile(r"(-1|0|1)(\|(-1|0|1))+")
_BRACKETS = re.compile(r"\[.*\]")


def parse_lists(texts: pd.Series) -> dict[str, list[str]]:
    """Each text's parts. A space separates only words that also stand alone, in several texts."""
    names = set(texts.unique())
    spaced = {t for t in names if " " in t and names >= {w.rstrip("?") for w in t.split()}}

    def parts(text: str) -> list[str]:
        if text in spaced and len(spaced) > 1:
            return text.split()
        if _BRACKETS.fullmatch(text):
            return [part.strip("'\" ") for part in re.split(r",|(?<=') (?=')", text[1:-1])]
        return _SEPARATOR.split(text)

    return {text: [*filter(None, parts(text))] for text in names}


def holds_lists(texts: pd.Series) -> bool:
    """Whether the parts of labels such as "Effusion|Mass" also stand alone, or combine freely."""
    lists = parse_lists(texts)
    alone = {parts[0].casefold() for parts in lists.values() if len(parts) == 1}
    several = [
        text
        for text, parts in lists.items()
        if len(parts) > 1 and alone >= {part.casefold().removesuffix("?") for part in parts}
    ]
    combine = len({part for parts in lists.values() for part in parts}) < len(lists) - ("" in lists)
    with_bar = texts.isin([text for text in lists if "|" in text]).mean() > 0.1
    return texts.isin(several).sum() >= max(1, len(texts) / 100) or (combine and with_bar)


def multi_hot(texts: pd.Series) -> pd.DataFrame | None:
    """The items of lists such as [0, 1, 1], if all are of one length."""
    distinct = texts.unique()
    if len({text.count("|") for text in distinct}) > 1 or not all(
        map(_MULTI_HOT.fullmatch, distinct)
    ):
        return None
    return texts.str.split("|", expand=True).rename(columns=str).astype(object)


def findings_in_lists(texts: pd.Series, options: LayoutOptions) -> Findings:
    """A finding with a question mark is unknown."""
    codes, distinct = pd.factorize(texts)
    parsed, unwanted = parse_lists(texts), {*map(spelling_key, options.ignore_label)}
    is_ignored = [not unwanted.isdisjoint(map(spelling_key, parsed[text])) for text in distinct]
    parsed |= {text: [] for text in distinct[is_ignored]}
    spelt = pd.Series([part.removesuffix("?") for text in distinct for part in parsed[text]])
    merged = dict(zip(spelt, merge_spellings(spelt)[0], strict=True))
    names = sorted({*merged.values()})
    places = {spelling: names.index(name) for spelling, name in merged.items()}
    table = np.full((len(distinct), len(names)), ABSENT, np.int8)
    for code, text in enumerate(distinct):
        for part in parsed[text]:
            table[code, places[part.removesuffix("?")]] = UNKNOWN if part[-1] == "?" else PRESENT
    none = no_finding_among(names, table[codes] == PRESENT)
    in_brackets = all(_BRACKETS.fullmatch(text) for text in distinct if text)
    empty = (
        "[]" if in_brackets else "" if "" in distinct and not options.blank_label else NO_FINDING
    )
    # Beside a word for "no finding", a blank is not one.
    blank = options.blank_label or ("0" if none is None else "unknown")
    table[distinct == ""] = UNKNOWN if state_of(blank) == UNKNOWN else ABSENT
    table[is_ignored] = UNKNOWN
    if none is not None:
        table, empty = np.delete(table, none, axis=1), names.pop(none)
    spaced = any(len(parts) > 1 for parts in parsed.values())
    marks = Counter(mark for text in distinct for mark in _SEPARATOR.findall(text))
    separator = max(marks, key=marks.__getitem__, default=" " if spaced else "|")

    def edit(row: int, new: np.ndarray) -> dict[str, str]:
        wanted = items(names, new) or ([empty] if none is not None else [])
        parts = [*dict.fromkeys([*(p for p in parsed[texts.iloc[row]] if p in wanted), *wanted])]
        return {str(texts.name): str(parts) if in_brackets else separator.join(parts) or empty}

    classes = [(f"not {name}", name) for name in names]
    return Findings(names, table[codes], classes, [str(texts.name)], edit)
