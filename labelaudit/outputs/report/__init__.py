"""report.html: one offline page for looking at the suspects and deciding on them."""

import hashlib
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from labelaudit.core.options import Runtime
from labelaudit.data.decisions.answers import COLUMNS, FORMAT, Answer
from labelaudit.outputs.report.gallery import Gallery
from labelaudit.result import Audit

_LISTED = 50
_BARS = 50


def render_report(
    audit: Audit, summary: dict[str, Any], check: list[Answer], runtime: Runtime
) -> bytes:
    gallery = Gallery(audit, runtime)
    cards = gallery.cards()
    conflicts, leaks = gallery.copies("label"), gallery.copies("split")
    dataset = audit.dataset
    place = f"{(dataset.path or dataset.root).resolve()}\n{dataset.label_column.name}"
    data = {
        "storageKey": "labelaudit:" + hashlib.sha256(place.encode(errors="replace")).hexdigest(),
        "columns": COLUMNS,
        "formatVersion": FORMAT,
        "labelColumn": dataset.label_column.name,
        "conclusive": audit.conclusive,
        "classes": summary["classes"],
        # An export carries these on, so that it can replace the files that they came from.
        "earlier": [answer.cells for answer in audit.decisions.answers],
        "cards": cards,
        "conflicts": conflicts,
        "leaks": leaks,
        "pictures": gallery.pictures,
    }
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True)
    templates.filters["percent"] = lambda share: f"{share:.1%}"
    templates.filters["count"] = lambda number: f"{number:,}"
    page = templates.get_template("report.html").render(
        name=dataset.path.resolve().name if dataset.path else dataset.name,
        coverage=audit.coverage,
        summary=summary,
        histogram=_histogram(audit),
        shown=len(cards),
        listed=_LISTED,
        data=data,
    )
    return page.encode(errors="replace")


def _histogram(audit: Audit) -> dict[str, Any]:
    """Bar heights on a log scale, as shares of the tallest."""
    loss, suspect = audit.loss[audit.training], audit.flags.suspect[audit.training]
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
