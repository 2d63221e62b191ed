"""The figures of an audit that the summary reports and the gate checks."""

import numpy as np
import pandas as pd

from labelaudit.data.samples import DROPPED
from labelaudit.result import Audit


def class_rates(audit: Audit, rows: np.ndarray) -> dict[str, float]:
    """Among these rows, for each label that has no unassessed one."""
    columns = {"wrong": audit.flags.expected_wrong[rows], "unassessed": audit.unassessed[rows]}
    means = pd.DataFrame(columns).groupby(audit.samples.labels[rows]).mean()
    return means["wrong"][means["unassessed"] == 0].round(5).to_dict()


def overlaps(audit: Audit) -> dict[str, int]:
    """Copies, and patients, that are where they should not be."""
    samples, skipped, has_copy = audit.samples, audit.embedded.skipped, audit.groups.has_copy
    sets, copies = audit.groups.version_sets[has_copy], samples[has_copy]
    # A patient leaks whether or not their rows could be scored.
    unscored = audit.dataset.samples[skipped.rows[skipped.reasons != DROPPED]]
    patients, splits = (
        np.r_[samples.groups, unscored.groups],
        np.r_[samples.splits, unscored.splits],
    )
    return {
        "clusters": len(np.unique(sets)),
        "across_splits": _mixed(sets, copies.splits),
        "conflicting_labels": _mixed(audit.groups.copy_sets[has_copy], copies.labels),
        "patients_across_splits": _mixed(patients[patients != ""], splits[patients != ""]),
    }


def _mixed(keys: np.ndarray, values: np.ndarray) -> int:
    """How many keys have more than one value."""
    return int((pd.Series(values, dtype=object).groupby(keys).nunique() > 1).sum())
