"""The one page that the report and the app share."""

import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from labelaudit.core.errors import counted
from labelaudit.core.settings import DEFAULTS
from labelaudit.core.windows import PRESETS
from labelaudit.data.label_kinds import grades_of
from labelaudit.features.values import ImageFeatures
from labelaudit.outputs.review_summary import paragraphs
from labelaudit.result import Audit, Result

_LISTED = 50
_BARS = 50


def render_page(audit: Result, summary: dict[str, Any], data: dict[str, Any]) -> bytes:
    """`data` is for the script. The report's has the pictures, and the app's has none."""
    dataset, findings = audit.dataset, audit.dataset.label_column.findings
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    templates.filters["percent"] = lambda share: f"{share:.1%}"
    templates.filters["count"] = lambda number: f"{number:,}"
    shared = {
        "classes": _classes(audit) if isinstance(audit, Audit) else [],
        "findings": dict(zip(findings.names, findings.classes, strict=True)) if findings else {},
        "hasImages": isinstance(audit.features, ImageFeatures),
        "presets": PRESETS,
    }
    page = templates.get_template("report.html").render(
        name=dataset.path.resolve().name if dataset.path else dataset.name,
        offline="pictures" in data,
        summary=summary,
        histogram=_histogram(audit),
        listed=_LISTED,
        data=shared | data,
    )
    return page.encode(errors="replace")


def headline(audit: Result) -> dict[str, str]:
    """Without a verdict it holds no rate."""
    paragraph = " ".join(paragraphs(audit))
    if not isinstance(audit, Audit):
        told = sum(part.conclusive for part in audit.parts)
        title = f"The share of wrong labels is known for {told} of {len(audit.parts)} findings"
        return {"title": title, "basis": "The figures have each one's.", "paragraph": paragraph}
    if audit.reason:
        title = "The audit cannot tell how many labels are wrong"
        return {"title": title, "basis": audit.reason, "paragraph": paragraph}
    basis = str(audit.coverage)
    if measured := audit.measurement:
        basis = f"Measured on {counted(measured.answered, 'random sample')}. {basis}"
    elif audit.settings.grades:
        basis += " Only errors of two grades or more are counted."
    subject = "Labels still wrong" if paragraph else "Wrong labels"
    return {"title": f"{subject}: {audit.noise_rate}", "basis": basis, "paragraph": paragraph}


def next_command(audit: Result, summary: dict[str, Any], decisions: Sequence[str]) -> str:
    """What applies these files of decisions, with the options of this run."""
    if audit.dataset.path is None:
        return f"labelaudit.clean(dataset, labelaudit.Settings(decisions={decisions!r}))"
    words = ["labelaudit", "clean", str(audit.dataset.path)]
    for name, value in (summary["run"]["settings"] | {"decisions": decisions}).items():
        if value != getattr(DEFAULTS, name):
            is_joined = name in ("grades", "annotator_columns") and "," not in "".join(value)
            value = ",".join(value) if is_joined else value
            for each in value if isinstance(value, list) else [value]:
                words += [f"--{name.replace('_', '-')}", str(each)]
    return shlex.join(words)


def _classes(audit: Audit) -> list[str]:
    dataset, grades = audit.dataset, audit.settings.grades
    classes = sorted({*dataset.labelled.labels, *dataset.label_column.classes})
    if not grades:
        return classes
    return [audit.classes[n] for n in np.argsort(grades_of(audit.classes.tolist(), grades))]


def _histogram(audit: Result) -> dict[str, Any]:
    """Bar heights on a log scale, as shares of the tallest."""
    loss = np.concatenate([part.loss[part.training] for part in audit.parts])
    suspect = np.concatenate([part.flags.suspect[part.training] for part in audit.parts])
    low, high = min(loss.min(), 0), max(np.quantile(loss, 0.999), 1)
    counts, edges = np.histogram(loss.clip(low, high), _BARS, (low, high))
    cut = loss[suspect].min() if suspect.any() else np.inf
    heights = np.log1p(counts) / np.log1p(counts.max())
    return {
        "bars": list(zip(heights, counts, (edges[:-1] + edges[1:]) / 2 >= cut, strict=True)),
        "cut": min((cut - low) / (high - low), 1) if suspect.any() else None,
        "low": low,
        "high": high,
    }
