"""Estimators that have not seen the dataset that they are measured on."""

from functools import cache
from pathlib import Path

import pandas as pd

from labelaudit.rate import fitting
from labelaudit.rate.estimator import LOSS_KINDS
from labelaudit.rate.histogram import BINNINGS

ROOT = Path(__file__).resolve().parents[1]


# Files that share their images, under the name of one of them.
_SOURCES = {
    "lidc_3class": "lidc_binary",
    "fashion_h": "fashion",
    "busi": "breastmnist",
    "brain_sources": "brain_mri",
    "vesselmnist3d_64": "vesselmnist3d",
}


@cache
def estimator_without(name, model="probe"):
    """The bundled estimator, refitted without the dataset or any of its relatives."""
    runs = pd.read_parquet(ROOT / "estimators" / f"{model}.runs.parquet")
    others = runs[runs["dataset"].replace(_SOURCES) != _SOURCES.get(name, name)]
    return fitting.fit(others, LOSS_KINDS[model], BINNINGS[model])
