"""metrics.json and curves.html: how each retrained model did on the test rows."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from sklearn import metrics

FORMAT = 1
_ROC_POINTS = np.linspace(0, 1, 101)


def score_run(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    """F1 is weighted by class size. AUC and ROC are means over each class against the rest."""
    predicted, present = probabilities.argmax(axis=1), np.unique(labels)
    judged = present[1:] if probabilities.shape[1] == 2 or len(present) == 1 else present
    pairs = [(labels == label, probabilities[:, label]) for label in judged]
    curves = [np.interp(_ROC_POINTS, *metrics.roc_curve(*pair)[:2]) for pair in pairs]
    return {
        "accuracy": float((predicted == labels).mean()),
        "balanced_accuracy": float(
            np.mean([(predicted[labels == c] == c).mean() for c in present])
        ),
        "f1": float(metrics.f1_score(labels, predicted, average="weighted")),
        "auc": float(np.mean([metrics.roc_auc_score(*pair) for pair in pairs])) if pairs else None,
        "roc": np.mean(curves, axis=0).round(4).tolist() if curves else [],
    }


def render_curves(content: dict[str, Any]) -> bytes:
    templates = Environment(loader=PackageLoader("labelaudit.outputs", "."), autoescape=True)
    templates.filters["points"] = _points
    return templates.get_template("curves.html").render(content).encode()


def _points(values: list[float], low: float, high: float) -> str:
    """An SVG polyline in a box of 100 x 100."""
    heights = 100 - 100 * (np.array(values) - low) / ((high - low) or 1)
    return " ".join(
        f"{x:.1f},{y:.1f}" for x, y in zip(np.linspace(0, 100, len(values)), heights, strict=True)
    )
