"""The content of summary.json."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from labelaudit import __version__
from labelaudit.audit import Audit
from labelaudit.outputs.findings import class_rates, overlaps

FORMAT = 1
_CONFUSIONS = 10


def summarise(audit: Audit) -> dict[str, Any]:
    samples = audit.samples
    training = samples[samples["training"]]
    return {
        "format": FORMAT,
        "samples": len(samples),
        "classes": sorted(samples["label"].unique()),
        "noise_rate": asdict(audit.noise_rate),
        "conclusive": audit.conclusive,
        "reason": audit.reason,
        "suspects": int(samples["suspect"].sum()),
        "removed": len(audit.removed),
        "by_class": class_rates(training, audit.noise_rate.estimate),
        "by_split": _split_rates(audit),
        "confusions": _confusions(samples[samples["suspect"]]),
        "duplicates": overlaps(audit),
        "skipped": audit.skipped.to_dict("records"),
        "lapsed_decisions": [
            {"id": id_, "reason": reason} for id_, reason in audit.evidence.decisions.lapsed.items()
        ],
        "run": _run(audit),
    }


def _split_rates(audit: Audit) -> list[dict[str, Any]]:
    return [
        {
            "split": split,
            "samples": len(rows),
            "noise_rate": asdict(audit.split_rates[split]),
            "suspects": int(rows["suspect"].sum()),
        }
        for split, rows in audit.samples.groupby("split")
    ]


def _confusions(suspects: pd.DataFrame) -> list[dict[str, Any]]:
    changed = suspects[suspects["label"] != suspects["suggested_label"]]
    counts = changed.groupby(["label", "suggested_label"]).size().nlargest(_CONFUSIONS)
    return counts.reset_index(name="count").to_dict("records")


def _run(audit: Audit) -> dict[str, Any]:
    """What is needed to repeat the run."""
    settings = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in asdict(audit.settings).items()
        if value not in (None, (), []) and name not in ("cache_dir", "workers", "cluster")
    }
    return {
        "version": __version__,
        "dataset": str(audit.dataset.path),
        "root": str(audit.dataset.root),
        "columns": dict(audit.dataset.columns),
        "encoder": str(audit.evidence.encoder),
        "device": audit.evidence.device,
        "loss": audit.estimator.loss_kind,
        "settings": settings,
    }
