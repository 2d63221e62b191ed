"""The figures that the summary reports and the gate checks."""

from typing import Any

import pandas as pd

from labelaudit.audit import Audit
from labelaudit.data.roster import DROPPED


def wrongness(rows: pd.DataFrame, rate: float) -> pd.Series:
    """Each assessed row's share in the estimated rate, so that parts add up to the whole."""
    rows = rows[rows["assessed"]]
    weights = rows["p_wrong"].fillna(rows["suspect"].astype(float))
    return (weights * rate / weights.mean()).clip(upper=1) if weights.any() else weights


def class_rates(training: pd.DataFrame, rate: float) -> list[dict[str, Any]]:
    rates = wrongness(training, rate).groupby(training["label"]).mean().round(5)
    return [
        {
            "label": label,
            "samples": len(rows),
            "assessed": label in rates,
            "noise_rate": rates.get(label),
            "suspects": int(rows["suspect"].sum()),
        }
        for label, rows in training.groupby("label")
    ]


def overlaps(audit: Audit) -> dict[str, int]:
    """Copies, and patients, that are where they should not be."""
    samples, skipped = audit.samples, audit.evidence.skipped
    copies = samples[samples["cluster"].duplicated(keep=False)].groupby("cluster")
    # A patient leaks whether or not their rows could be scored.
    rows = pd.concat(
        [part[["group", "split"]] for part in (samples, skipped[skipped["reason"] != DROPPED])]
    )
    patients = rows[rows["group"] != ""].groupby("group")
    return {
        "clusters": copies.ngroups,
        "across_splits": int((copies["split"].nunique() > 1).sum()),
        "conflicting_labels": int((copies["label"].nunique() > 1).sum()),
        "patients_across_splits": int((patients["split"].nunique() > 1).sum()),
    }
