"""report.html: one offline page for looking at the suspects and deciding on them."""

import hashlib
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from labelaudit.audit import Audit
from labelaudit.core.progress import Progress
from labelaudit.data.decisions import COLUMNS
from labelaudit.outputs.report.gallery import Gallery

_LISTED = 50
_BARS = 50


def render_report(audit: Audit, summary: dict[str, Any], progress: Progress) -> bytes:
    gallery = Gallery(audit, progress)
    cards = gallery.suspects()
    conflicts, leaks = gallery.copies("label"), gallery.copies("split")
    place = f"{audit.dataset.path.resolve()}\n{audit.dataset.labels.name}"
    data = {
        "storageKey": "labelaudit:" + hashlib.sha256(place.encode(errors="replace")).hexdigest(),
        "columns": COLUMNS,
        "labelColumn": audit.dataset.labels.name,
        "conclusive": audit.conclusive,
        "classes": summary["classes"],
        "earlier": gallery.earlier_decisions(),
        "cards": cards,
        "conflicts": conflicts,
        "leaks": leaks,
        "pictures": gallery.pictures,
    }
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True)
    templates.filters["percent"] = lambda share: f"{share:.1%}"
    templates.filters["count"] = lambda number: f"{number:,}"
    page = templates.get_template("report.html").render(
        name=audit.dataset.path.resolve().name,
        summary=summary,
        histogram=_histogram(audit),
        shown=len(cards),
        listed=_LISTED,
        data=data,
    )
    return page.encode(errors="replace")


def _histogram(audit: Audit) -> dict[str, Any]:
    """Bar heights on a log scale, as shares of the tallest."""
    training = audit.samples[audit.samples["training"]]
    loss, suspect = training["loss"].to_numpy(), training["suspect"].to_numpy()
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
