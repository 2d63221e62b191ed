"""The content of metrics.json in words, as a table, and as the page curves.html."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from labelaudit.core.errors import counted, some
from labelaudit.data.holdout import FEWEST_TEST_GROUPS

FORMAT = 2
TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "auc": "AUC",
}

Fields = dict[str, Any]


def warnings(content: Fields) -> list[str]:
    """What a reader must know before believing the scores."""
    test, lines = content["test"], []
    for number, run in enumerate(content["runs"]):
        if run["at_chance"]:
            marked = "" if number else " Do not rely on it: it is saved with this warning."
            lines.append(f"The {run['method']} model is not clearly better than chance.{marked}")
    if weak := findings_at_chance(content):
        lines.append(f"The model is not clearly better than chance for {some(weak, 20)}.")
    for reason, count in test["skipped"].items():
        lines.append(f"The scores leave out {counted(count, 'test sample')}: {reason}.")
    if absent := [name for name, count in test["classes"].items() if not count]:
        lines.append(f"The scores say nothing of {some(absent)}, with no test sample.")
    if unscored := content.get("unscored_findings"):
        lines.append(f"The scores leave out {some(unscored, 20)}: in all test samples, or in none.")
    return lines


def findings_at_chance(content: Fields) -> list[str]:
    rows = content.get("by_finding", [])
    return [row["label_column"] for row in rows if row["runs"][0]["at_chance"]]


def conclusion(runs: list[Fields], groups: int) -> str:
    """Whether the saved model beats plain training, by balanced accuracy."""
    method, gains = runs[0]["method"], runs[0].get("versus_plain")
    if gains is None:
        return "The saved model was trained plainly, without cleaning."
    subject = "Cleaning" if method == "cleaned" else f"The method {method}"
    if groups < FEWEST_TEST_GROUPS:
        return f"{subject} cannot be judged on so few patients or unrelated images ({groups})."
    if all(run["at_chance"] for run in runs):
        return f"{subject} cannot be judged, since no model is clearly better than chance."
    signs = {name: _sign(gains["intervals"][name]) for name in TITLES}
    sign, (low, high) = signs["balanced_accuracy"], gains["intervals"]["balanced_accuracy"]
    words = (
        f"{subject} {('made no clear difference', 'helped', 'hurt')[sign]}: balanced accuracy is "
        f"{100 * gains['balanced_accuracy']:+.1f} points against plain training "
        f"({100 * low:+.1f} to {100 * high:+.1f})."
    )
    for other, word in ((1, "better"), (-1, "worse")):
        if other != sign and (names := [TITLES[name] for name in TITLES if signs[name] == other]):
            words += f" Clearly {word}: {', '.join(names)}."
    return words + (" Pass --method plain to save that model instead." if sign < 0 else "")


def _sign(interval: list[float] | None) -> int:
    return (interval[0] > 0) - (interval[1] < 0) if interval else 0


def score_table(runs: list[Fields]) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each line's name, and its scores and intervals in %. A run's difference follows it."""
    lines = []
    for run in runs:
        lines.append((run["method"], _cells(run, "")))
        if "versus_plain" in run:
            lines.append(("vs plain", _cells(run["versus_plain"], "+")))
    return lines


def _cells(scores: Fields, sign: str) -> list[tuple[str, str]]:
    def percent(value: float) -> str:
        return f"{100 * value:{sign}z.1f}"

    return [
        (percent(scores[name]), " to ".join(map(percent, interval))) if interval else ("", "")
        for name in TITLES
        for interval in [scores["intervals"][name]]
    ]


def render_curves(content: Fields) -> bytes:
    templates = Environment(loader=PackageLoader("labelaudit.outputs", "."), autoescape=True)
    templates.filters["points"] = _points
    shown = {"titles": TITLES, "table": score_table(content["runs"]), "warnings": warnings(content)}
    rows = content.get("by_finding", [])
    shown["findings"] = [(row["label_column"], score_table(row["runs"])[0][1]) for row in rows]
    return templates.get_template("curves.html").render(content | shown).encode()


def _points(values: list[float], low: float, high: float) -> str:
    """An SVG polyline in a box of 100 x 100. A lone value is a level line."""
    heights = 100 - 100 * (np.resize(values, max(len(values), 2)) - low) / ((high - low) or 1)
    across = np.linspace(0, 100, len(heights))
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, heights, strict=True))
