"""Which rows an export holds, in which split, and why it leaves out each of the others."""

from dataclasses import replace

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.samples import Samples
from labelaudit.exporting.splits import draw_splits
from labelaudit.features import Embedded
from labelaudit.issues.conflicts import find_conflicts
from labelaudit.issues.leaks import has_partner
from labelaudit.similarity import Groups, find_groups

SUSPECT = "its label is probably wrong"
CONFLICT = "a copy has another label, and no review has settled it"
LEAK = "a held-out split has a copy of it, or its patient"
COPY = "a copy of a row that was kept"


def select(
    readable: Embedded,
    suspects: np.ndarray,
    reviewed: np.ndarray,
    shares: dict[str, float] | None,
    seed: int,
) -> tuple[Embedded, Groups]:
    """`suspects` and `reviewed` are rows. `shares` asks for new splits, of all rows alike."""
    if shares:
        readable = replace(readable, samples=readable.samples.in_one_split(""))
    groups = find_groups(readable.samples, readable.features, all_versions=bool(shares))
    kept = _untangled(readable, groups, suspects, reviewed)
    if shares:
        left = np.isin(readable.samples.rows, kept.samples.rows)
        splits = draw_splits(kept.samples.labels, groups.cv_groups[left], shares, seed)
        kept = replace(
            kept, samples=replace(kept.samples, splits=splits, held_out=splits != "train")
        )
    # Each search tries only the nearest images, so with those gone another may find more.
    while True:
        groups = find_groups(kept.samples, kept.features)
        before, kept = kept, _untangled(kept, groups, suspects, reviewed)
        if kept is before:
            return kept, groups


def _untangled(
    embedded: Embedded, groups: Groups, suspects: np.ndarray, reviewed: np.ndarray
) -> Embedded:
    """Without the training rows that have to go. It is the same object if none has."""
    samples, read = embedded.samples, np.isin(embedded.samples.rows, reviewed)
    reasons, everyone = np.full(len(samples), "", object), np.arange(len(samples))
    conflicts = find_conflicts(samples.labels, groups.copy_sets, everyone, read).places
    reasons[conflicts[~read[conflicts]]] = CONFLICT
    reasons[np.isin(samples.rows, suspects)] = SUSPECT
    reasons[has_partner(samples, groups.version_sets, samples.held_out).any(axis=0)] = LEAK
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
    return places[keys.duplicated()]
