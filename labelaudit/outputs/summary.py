"""The content of summary.json."""

import json
import os
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from labelaudit import __version__
from labelaudit.core.options import is_path
from labelaudit.features.values import ImageFeatures
from labelaudit.figures import class_rates, overlaps
from labelaudit.issues import KINDS
from labelaudit.outputs.priorities import priorities
from labelaudit.outputs.review_summary import paragraphs, summarise_review
from labelaudit.rate.subsets import subset_rates
from labelaudit.result import Audit, MultiLabelAudit, Result

FORMAT = 1
_CONFUSIONS = 10
_MACHINE_SETTINGS = ("cache_dir", "workers", "cluster")


def summarise(audit: Result) -> dict[str, Any]:
    parts = audit.parts
    kinds = np.concatenate([audit.flaws.kinds, *(part.label_issues.kinds for part in parts)])
    lapsed = {k: v for each in (audit, *parts) for k, v in each.decisions.lapsed.items()}
    summary = {
        "format": FORMAT,
        **(_of_labels(audit) if isinstance(audit, Audit) else _of_findings(audit)),
        "removed": len(audit.removed_rows),
        "issues": {kind: int((kinds == kind).sum()) for kind in KINDS},
        "warnings": [{"kind": each.kind, "message": each.message} for each in audit.warnings],
        "by_column": [row for part in parts for row in _by_column(part)],
        "duplicates": overlaps(audit),
        "skipped": audit.skipped.to_dict("records"),
        "lapsed_decisions": [{"id": id_, "reason": reason} for id_, reason in lapsed.items()],
        "run": _run(audit),
    }
    return summary | {"priorities": priorities(audit, summary)}


def _verdict(audit: Result) -> dict[str, Any]:
    return {
        "samples": len(audit.samples),
        "noise_rate": noise_rate(audit),
        "coverage": asdict(audit.coverage),
        "conclusive": audit.conclusive,
        "reason": audit.reason,
        "suspects": sum(int(part.flags.suspect.sum()) for part in audit.parts),
    }


def _of_labels(audit: Audit) -> dict[str, Any]:
    annotators = audit.annotators
    return _verdict(audit) | {
        "classes": sorted(pd.unique(audit.samples.labels)),
        "disputed_share": round(audit.verdict.disputed_share, 5),
        "review": summarise_review(audit),
        "by_class": _by_class(audit),
        "by_split": _by_split(audit),
        "confusions": _confusions(audit.suspects),
        **(
            {}
            if annotators is None
            else {"annotators": json.loads(annotators.to_json(orient="records"))}
        ),
    }


def _of_findings(audit: MultiLabelAudit) -> dict[str, Any]:
    rows = [{"label_column": name} | _of_labels(part) for name, part in audit.findings.items()]
    reviews = paragraphs(audit)
    return _verdict(audit) | {
        "classes": [*audit.findings],
        "disputed_share": round(sum(p.verdict.disputed_share for p in audit.parts) / len(rows), 5),
        "review": {"paragraph": " ".join(reviews)} if reviews else None,
        "by_finding": rows,
        **{name: [] for name in ("by_class", "by_split", "confusions")},
    }


def noise_rate(audit: Result) -> dict[str, Any]:
    is_measured = all(part.measurement for part in audit.parts)
    return asdict(audit.noise_rate) | {"basis": "review" if is_measured else "model"}


def _counts(audit: Audit, keys: np.ndarray, rows: np.ndarray) -> dict[Any, dict[Any, int]]:
    flags = {"samples": 1, "unassessed": audit.unassessed, "suspects": audit.flags.suspect}
    return pd.DataFrame(flags)[rows].groupby(keys[rows]).sum().to_dict("index")


def _by_class(audit: Audit) -> list[dict[str, Any]]:
    rates = class_rates(audit, audit.training)
    return [
        {
            "label": label,
            "samples": counts["samples"],
            "assessed": label in rates,
            "noise_rate": rates.get(label),
            "suspects": counts["suspects"],
        }
        for label, counts in _counts(audit, audit.samples.labels, audit.training).items()
    ]


def _by_split(audit: Audit) -> list[dict[str, Any]]:
    counts = _counts(audit, audit.samples.splits, np.ones(len(audit.samples), bool))
    return [
        {"split": split, **own, "noise_rate": asdict(audit.split_rates[split])}
        for split, own in counts.items()
    ]


def _by_column(audit: Audit) -> list[dict[str, Any]]:
    rows, everyone = [], np.ones(len(audit.samples), bool)
    finding = {"label_column": audit.dataset.label_column.name} if audit.is_finding else {}
    disputed = audit.label_scores.disputed & ~audit.reviewed
    for column, values in audit.inspection.attributes.items():
        subsets = subset_rates(
            values, audit.label_scores.predicted, audit.flags.p_wrong, disputed, audit.noise_rate
        )
        rows += [
            {"column": column, "value": value, **finding, **counts}
            | {
                "noise_rate": asdict(subsets[value].rate),
                "disputed_share": round(subsets[value].disputed, 5),
                "disputed_elsewhere": round(subsets[value].expected, 5),
                "stands_out": subsets[value].stands_out,
            }
            for value, counts in _counts(audit, values, everyone).items()
        ]
    return rows


def _confusions(suspects: pd.DataFrame) -> list[dict[Any, Any]]:
    changed = suspects[suspects["label"] != suspects["suggested_label"]]
    counts = changed.groupby(["label", "suggested_label"]).size().nlargest(_CONFUSIONS)
    return counts.reset_index(name="count").to_dict("records")


def _run(audit: Result) -> dict[str, Any]:
    """What is needed to repeat the run."""
    names = [field.name for field in fields(audit.settings) if field.name not in _MACHINE_SETTINGS]
    settings = {name: _plain(getattr(audit.settings, name)) for name in names}
    return {
        "version": __version__,
        "dataset": audit.dataset.name,
        "root": str(audit.dataset.root),
        "columns": dict(audit.dataset.columns),
        "encoder": str(audit.features),
        "device": audit.features.device if isinstance(audit.features, ImageFeatures) else "cpu",
        "loss": audit.parts[0].estimator.loss_kind,
        "settings": {name: value for name, value in settings.items() if value not in (None, [])},
    }


def _plain(value: object) -> object:
    if isinstance(value, list | tuple) and len(value) < 100:
        return [*map(_plain, value)]
    if is_path(value):
        return os.fspath(value)
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"
