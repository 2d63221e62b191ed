"""A split, or a site, whose images of a class look different from the rest of that class."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.errors import some
from labelaudit.core.groups import rank_within
from labelaudit.data.samples import Samples
from labelaudit.features.values import Features
from labelaudit.issues import DatasetWarning
from labelaudit.scoring.head import Head

_LEAST_AUC = 0.8
_DEVIATIONS = 4.5  # Above chance. A dataset has many classes, so many are tested.
_FEWEST, _MOST = 12, 120  # Groups of one value, in one class.
_MOST_VALUES = 12
_EXAMPLES = 10


class _Shift(NamedTuple):
    auc: float
    label: str
    own: np.ndarray  # Places, the most telling first.
    others: np.ndarray


def find_shifts(
    samples: Samples,
    features: Features,
    cv_groups: np.ndarray,
    column: str,
    values: np.ndarray,
    usual: np.ndarray,
) -> list[DatasetWarning]:
    """Of the samples' `values` in a column. Those of the `usual` samples are never reported."""
    by_value, standard = defaultdict(list), set(values[usual])
    for label, places in pd.Series(values).groupby(samples.labels).indices.items():
        for value, auc, own, others in _told_apart(features, cv_groups, values, places):
            if value not in standard:
                by_value[value].append(_Shift(auc, str(label), own, others))
    warnings = []
    for value, shifts in by_value.items():
        worst, *rest = sorted(shifts, key=lambda shift: -shift.auc)
        labels = pd.Index(samples.labels[values == value])
        touched, more = labels.isin([s.label for s in shifts]), some((s.label for s in rest), 4)
        message = (
            f"In the {column} {value!r}, the {(labels == worst.label).sum():,} images of "
            f"{worst.label!r} look different from the rest of their class (AUC {worst.auc:.2f})."
        ) + f" So do those of {more}." * bool(rest)
        examples = {
            f"{worst.label}, in the {column} {value}": samples.rows[worst.own].tolist(),
            f"{worst.label}, elsewhere": samples.rows[worst.others].tolist(),
        }
        share = touched.mean() if column == "split" else touched.sum() / len(samples)
        count = int(touched.sum())
        warnings.append(DatasetWarning("shift", column, message, count, share, examples))
    return warnings


def _told_apart(
    features: Features, cv_groups: np.ndarray, values: np.ndarray, places: np.ndarray
) -> Iterator[tuple[str, float, np.ndarray, np.ndarray]]:
    """The values that the head recognises among one class's `places`, in left-out groups."""
    codes, names = pd.factorize(values[places])
    # One image a group, or a few patients would pass for a source.
    first = ~pd.Index(cv_groups[places].astype(np.int64) * len(names) + codes).duplicated()
    sizes = np.bincount(codes[first])
    tested = np.argsort(-sizes, kind="stable")[: min(_MOST_VALUES, (sizes >= _FEWEST).sum())]
    if len(tested) < 2:
        return
    first &= np.isin(codes, tested)
    places, codes = places[first], codes[first]
    drawn = rank_within(codes) < _MOST
    places, codes, rows = places[drawn], codes[drawn], np.arange(drawn.sum())
    groups = pd.factorize(cv_groups[places])[0]
    head = Head(features.vectors[places], features.blocks, groups, rows, rows >= 0, seed=0)
    scores = head.fit(codes, len(names)).predict(rows)
    for code in tested:
        order = np.argsort(scores[:, code])
        is_own = codes[order] == code
        own, others = is_own.sum(), (~is_own).sum()
        auc = (~is_own).cumsum()[is_own].sum() / (own * others)
        chance = np.sqrt((own + others + 1) / (12 * own * others))  # As in Mann and Whitney's test.
        if auc > max(_LEAST_AUC, 0.5 + _DEVIATIONS * chance):
            ranked = places[order]
            yield names[code], auc, ranked[is_own][::-1][:_EXAMPLES], ranked[~is_own][:_EXAMPLES]
