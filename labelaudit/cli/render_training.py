"""The results of retrain and predict, to be read at a glance."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from labelaudit.cli.render import rate
from labelaudit.cli.terminal import say, show_table
from labelaudit.core.errors import counted

if TYPE_CHECKING:
    from labelaudit.jobs.predict import Prediction
    from labelaudit.jobs.retrain import Retraining


def retraining(result: "Retraining") -> None:
    rate(result.audit)
    test = result.metrics["test"]
    say(f"Scored on {test['samples']:,} samples: {test['description']}.")
    for reason, count in test["skipped"].items():
        say(f"The scores leave out {counted(count, 'test sample')}: {reason}.", "yellow")
    if related := test["related_to_training"]:
        say(f"Sharing a patient or an image with the training rows: {related:,}.", "yellow")
    show_table(
        ("Method", "Accuracy", "Balanced accuracy", "F1", "AUC"),
        (
            (method, *("" if score is None else f"{score:.3f}" for score in scores))
            for method, *scores in result.runs.to_numpy()
        ),
    )
    first, architecture = result.metrics["runs"][0], result.metrics["architecture"]
    if first["balanced_accuracy"] < 1.1 / len(result.audit.classes):
        say("This model is hardly better than chance.", "yellow")
    folder = result.files[0].parent
    say(f"Wrote {folder}: metrics, curves and the {first['method']} {architecture} model.")


def prediction(result: "Prediction", output: Path | None) -> None:
    from labelaudit.outputs.tables import spreadsheet_csv

    if output:
        samples = counted(len(result.labels), "sample")
        say(f"Labelled {len(result.probabilities):,} of {samples} in {output}")
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # As in a file, so that no label is garbled.
            sys.stdout.reconfigure(encoding="utf-8")
        for line in spreadsheet_csv(result.labels).decode("utf-8-sig").split("\r\n")[:-1]:
            say(line)
