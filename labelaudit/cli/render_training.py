"""The results of retrain and predict, to be read at a glance."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from labelaudit.cli.render import rate
from labelaudit.cli.terminal import complain, say, show_table
from labelaudit.core.errors import counted, some

if TYPE_CHECKING:
    from labelaudit.jobs.predict import Prediction
    from labelaudit.jobs.retrain import Retraining


def retraining(result: "Retraining") -> None:
    from labelaudit.outputs.metrics import TITLES, score_table, warnings

    rate(result.audit)
    content = result.metrics
    test, first = content["test"], content["runs"][0]
    say(f"Scored on {test['samples']:,} samples: {test['description']}.")
    say(f"In %, with {content['interval_level']:.0%} intervals:")
    rows = []
    for name, cells in score_table(content["runs"]):
        scores, intervals = zip(*cells, strict=True)
        rows += [(name, *scores), ("", *intervals)]
    show_table(("Method", *TITLES.values()), rows)
    if findings := content.get("by_finding"):
        say("Those are the means over the findings. For each, the saved model has:")
        each = ((row["label_column"], score_table(row["runs"])[0][1]) for row in findings)
        show_table(("Finding", *TITLES.values()), ((n, *(s for s, _ in own)) for n, own in each))
    say(content["conclusion"], "bold")
    for line in warnings(content):
        say(line, "yellow")
    model = f"{first['method']} {content['architecture']} model"
    marked = ", marked as no better than chance" if first["at_chance"] else ""
    say(f"Wrote {result.files[0].parent}: metrics, curves and the {model}{marked}.")


def prediction(result: "Prediction", output: Path | None) -> None:
    from labelaudit.outputs.tables import spreadsheet_csv

    if result.at_chance:
        complain("Warning:", "This model was not clearly better than chance when it was tested.")
    elif weak := result.findings_at_chance:
        complain("Warning:", f"This model was not clearly better than chance for {some(weak, 20)}.")
    if output:
        samples = counted(len(result.labels), "sample")
        say(f"Labelled {len(result.probabilities):,} of {samples} in {output}")
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # As in a file, so that no label is garbled.
            sys.stdout.reconfigure(encoding="utf-8")
        for line in spreadsheet_csv(result.labels).decode("utf-8-sig").split("\r\n")[:-1]:
            say(line)
