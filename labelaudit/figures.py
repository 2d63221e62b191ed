"""The figures of an audit that the summary reports and the gate checks."""

import numpy as np
import pandas as pd

from labelaudit.data.samples import DROPPED
from labelaudit.result import Audit, Result


def class_rates(audit: Audit, rows: np.ndarray) -> dict[str, float]:
    """Among these rows, for each label that has no unassessed one."""
    columns = {"wrong": audit.flags.expected_wrong[rows], "unassessed": audit.unassessed[rows]}
    means = pd.DataFrame(columns).groupby(audit.samples.labels[rows]).mean()
    return means["wrong"][means["unassessed"] == 0].round(5).to_dict()


def overlaps(audit: Result) -> dict[str, int]:
    """Copies, and patients, that are where they should not be."""
    samples, skipped, has_copy = audit.samples, audit.embedded.skipped, audit.groups.has_copy
    sets, copies = audit.groups.version_sets[has_copy], samples[has_copy]
    # A patient leaks whether or not their rows could be scored.
    unscored = audit.dataset.samples[skipped.rows[skipped.reasons != DROPPED]]
    patients, splits = (
        np.r_[samples.groups, unscored.groups],
        np.r_[samples.splits, unscored.splits],
    )
    named = patients != ""
    return {
        "clusters": len(np.unique(sets)),
        "across_splits": len(_mixed(sets, copies.splits)),
        "conflicting_labels": len({key for part in audit.parts for key in _conflicts(part)}),
        "patients_across_splits": len(_mixed(patients[named], splits[named])),
    }


def _conflicts(audit: Audit) -> pd.Index:
    has_copy = audit.groups.has_copy
    return _mixed(audit.groups.copy_sets[has_copy], audit.samples.labels[has_copy])


def _mixed(keys: np.ndarray, values: np.ndarray) -> pd.Index:
    """The keys that have more than one value."""
    counts = pd.Series(values, dtype=object).groupby(keys).nunique()
    return counts.index[counts > 1]
