"""Fits a noise-rate estimator on noise planted in datasets whose labels are trusted."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.audit import Prepared, prepare
from labelaudit.audit.scorer import make_scorer
from labelaudit.core.errors import InputError
from labelaudit.core.options import PathLike, PathOrData
from labelaudit.core.parallel import map_batches, with_threads
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.data import load_dataset
from labelaudit.data.label_kinds import require_plain_labels
from labelaudit.data.samples import Samples
from labelaudit.features.cache import Store, make_cache
from labelaudit.features.values import Features
from labelaudit.outputs.destination import Destination
from labelaudit.rate import fitting
from labelaudit.rate.estimator import LOSS_KINDS, Estimator
from labelaudit.rate.histogram import BINNINGS
from labelaudit.rate.runs import DESIGNS, subset_runs
from labelaudit.scoring.label_scores import Scorer
from labelaudit.similarity import Groups

_FEWEST_RUNS = 20


@dataclass(frozen=True)
class FittedEstimator:
    estimator: Estimator
    runs: pd.DataFrame
    files: list[Path]


@with_threads
def fit_estimator(
    datasets: Sequence[PathOrData],
    settings: Settings = DEFAULTS,
    *,
    output: PathLike = "estimator.json",
    runs: int = 200,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> FittedEstimator:
    """Plants noise in subsets of the datasets, and fits the regression to those runs.

    Args:
        datasets: A list of datasets, as `scan` takes them, whose labels you trust.
        settings: The shared options.
        output: The estimator's file, for `Settings.estimator`. Its runs are written beside it.
        runs: At most this many on each dataset.
        overwrite: Replaces files that are not these datasets' own unchanged results.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> labelaudit.fit_estimator(["labels.csv"], runs=40).files[0].name
        'estimator.json'
    """
    datasets = datasets if isinstance(datasets, list | tuple) else [datasets]
    loaded = [load_dataset(dataset, settings.layout) for dataset in datasets]
    for dataset in loaded:
        require_plain_labels(dataset, "fit-estimator")
    files = [Path(output), Path(output).with_suffix(".runs.parquet")]
    destination = Destination(files, loaded, settings.input_files, overwrite)
    records, subsets = [], -(-runs // DESIGNS[settings.model].runs_per_subset)
    for number, dataset in enumerate(loaded, 1):
        name = dataset.path.resolve().stem if dataset.path else f"dataset {number}"
        progress.note(f"Dataset {number} of {len(loaded)}: {name}")
        prepared = prepare(dataset.training_only(), replace(settings, decisions=""), progress)
        found = _runs(prepared, subsets, settings, progress)
        records += [{"dataset": name} | run for run in found[:runs]]
    table = pd.DataFrame(records)
    if (usable := sum(bool(run["recognised"]) for run in records)) < _FEWEST_RUNS:
        raise InputError(
            f"The model recognised the classes in only {usable} runs, and {_FEWEST_RUNS} are "
            "needed. Raise --runs, or give larger or clearer datasets."
        )
    stored = io.BytesIO()
    table.to_parquet(stored, compression="zstd", compression_level=19)
    estimator = fitting.fit(
        pd.read_parquet(stored), LOSS_KINDS[settings.model], BINNINGS[settings.model]
    )
    destination.write([estimator.to_json().encode(), stored.getvalue()])
    return FittedEstimator(estimator, table, files)


def _runs(prepared: Prepared, subsets: int, settings: Settings, progress: Progress) -> list[dict]:
    """Finished subsets are cached, so an interrupted fit goes on where it stopped."""
    samples, features = prepared.embedded.samples, prepared.embedded.features
    content = repr([*zip(features.hashes, samples.labels, prepared.groups.cv_groups, strict=True)])
    prefix = hashlib.sha256((content + features.fingerprint).encode()).digest()
    make_cache(settings.cache_folder)
    store = Store(settings.cache_folder, f"runs {LOSS_KINDS[settings.model]} {settings.seed}")

    def scorer(samples: Samples, features: Features, groups: Groups) -> Scorer:
        training = np.ones(len(samples), bool)
        return make_scorer(samples, features, groups, training, settings, settings.runtime(SILENT))

    def work(numbers: Sequence[int]) -> list[dict]:
        key = prefix + str(numbers[0]).encode()
        if not (stored := store.read([key])):
            seed = [settings.seed, numbers[0], int.from_bytes(prefix[:4])]
            runs = subset_runs(samples, features, prepared.groups, scorer, settings.model, seed)
            stored = {key: json.dumps(runs).encode()}
            store.write(stored)
        return [{"subset": numbers[0]} | run for run in json.loads(stored[key])]

    found = []
    # PyTorch fills the cores itself, and draws from one global generator.
    workers = settings.workers if settings.model == "probe" else 1
    with progress.task("Planting noise", subsets) as advance:
        for runs in map_batches(work, range(subsets), 1, workers):
            found += runs
            advance(1)
    return found
