"""Estimators that have not seen the dataset that they are measured on."""

from pathlib import Path

import pandas as pd

from labelaudit.rate import fitting
from labelaudit.rate.estimator import LOSS_KINDS
from labelaudit.rate.histogram import BINNINGS

ROOT = Path(__file__).resolve().parents[1]


def estimator_without(name, model="probe"):
    """The bundled estimator, refitted without the dataset or any resized version of it."""
    runs = pd.read_parquet(ROOT / "estimators" / f"{model}.runs.parquet")
    others = runs[[not name.startswith(dataset) for dataset in runs["dataset"]]]
    return fitting.fit(others, LOSS_KINDS[model], BINNINGS[model])
