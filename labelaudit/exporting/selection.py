"""Which rows an export holds, in which split, and why it leaves out each of the others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.samples import Samples
from labelaudit.exporting.splits import draw_splits
from labelaudit.features import Embedded
from labelaudit.issues.conflicts import find_conflicts
from labelaudit.issues.leaks import has_partner
from labelaudit.result import Audit
from labelaudit.similarity import Groups, find_groups

SUSPECT = "label probably wrong"
CONFLICT = "copies with different labels, not settled by a review"
LEAK = "a copy or the patient is in a held-out split"
COPY = "a copy of a row that was kept"
_MOST_SEARCHES = 5


class Labels(NamedTuple):
    """Of one finding, or of the only label. Both go by row."""

    values: np.ndarray  # After the decisions. Blank is unknown.
    reviewed: np.ndarray

    @classmethod
    def of(cls, audit: Audit) -> "Labels":
        dataset, decisions = audit.dataset, audit.decisions
        values = dataset.labels_after(decisions.relabelled)
        return cls(values, decisions.reviewed(dataset.samples.rows))

    def conflicts(self, samples: Samples, groups: Groups, *, settled: bool = False) -> np.ndarray:
        """The places of the unreviewed copies in a conflict, or with `settled` of all."""
        known = np.flatnonzero(self.values[samples.rows] != "")
        rows, sets = samples.rows[known], groups.copy_sets[known]
        read = self.reviewed[rows] & (not settled)
        places = find_conflicts(self.values[rows], sets, np.arange(len(rows)), read).places
        return known[places[~read[places]]]


def select(
    readable: Embedded,
    labels: Sequence[Labels],
    suspects: np.ndarray,
    shares: dict[str, float] | None,
    seed: int,
) -> tuple[Embedded, Groups]:
    """`suspects` are rows. `shares` asks for new splits, of all rows alike."""
    kept = readable
    if shares:
        pooled = replace(readable, samples=readable.samples.in_one_split(""))
        groups = find_groups(pooled.samples, pooled.features, all_versions=True)
        kept = _untangled(pooled, groups, labels, suspects)
        left = np.isin(pooled.samples.rows, kept.samples.rows)
        splits = draw_splits(kept.samples.labels, groups.cv_groups[left], shares, seed)
        samples = replace(kept.samples, splits=splits, held_out=splits != "train")
        kept = replace(kept, samples=samples)
    # Each search tries only the nearest images, so with those gone another may find more.
    for _ in range(_MOST_SEARCHES):
        before, groups = kept, find_groups(kept.samples, kept.features)
        if (kept := _untangled(kept, groups, labels, suspects)) is before:
            break
    return kept, groups[np.isin(before.samples.rows, kept.samples.rows)]


def _untangled(
    embedded: Embedded, groups: Groups, labels: Sequence[Labels], suspects: np.ndarray
) -> Embedded:
    """Without the training rows that have to go. It is the same object if none has."""
    samples = embedded.samples
    reasons = np.full(len(samples), "", object)
    for own in labels:
        reasons[own.conflicts(samples, groups)] = CONFLICT
    reasons[np.isin(samples.rows, suspects)] = SUSPECT
    reasons[has_partner(samples, groups.version_sets, samples.held_out).any(axis=0)] = LEAK
    read = np.any([own.reviewed[samples.rows] for own in labels], axis=0)
    reasons[_spare_copies(samples, groups, np.flatnonzero(reasons == ""), read)] = COPY
    reasons[samples.held_out] = ""
    if not samples.held_out.all() and (samples.held_out | (reasons != "")).all():
        raise InputError(
            "No training row would be left: each leaks, or is in a conflict. Draw new splits with "
            "--split 70/15/15, or settle the conflicts with labelaudit review."
        )
    return embedded.without(reasons != "", reasons[reasons != ""])


def _spare_copies(
    samples: Samples, groups: Groups, places: np.ndarray, read: np.ndarray
) -> np.ndarray:
    """The one to stay is a reviewed one, or else the first in the manifest."""
    places = places[np.lexsort((samples.rows[places], ~read[places]))]
    keys = pd.DataFrame({"set": groups.copy_sets[places], "label": samples.labels[places]})
    # A reviewer who kept two labels has said that those are two images.
    return places[np.where(read[places], keys.duplicated(), keys["set"].duplicated())]
