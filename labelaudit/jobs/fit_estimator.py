"""Fits a noise-rate estimator on noise planted in datasets whose labels are trusted."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.parallel import map_batches
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, PathLike, Settings
from labelaudit.data import load_dataset
from labelaudit.features import Evidence, gather_evidence
from labelaudit.features.cache import Store, make_cache
from labelaudit.jobs.trials import DESIGNS, subset_runs
from labelaudit.models import LOSS_KINDS
from labelaudit.outputs.destination import Destination
from labelaudit.rate import fitting
from labelaudit.rate.estimator import Estimator
from labelaudit.rate.histogram import BINNINGS

_FEWEST_RUNS = 20


@dataclass(frozen=True)
class FittedEstimator:
    estimator: Estimator
    runs: pd.DataFrame
    files: list[Path]


def fit_estimator(
    datasets: Sequence[PathLike],
    settings: Settings = DEFAULTS,
    *,
    output: PathLike = "estimator.json",
    runs: int = 200,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> FittedEstimator:
    """Makes up to `runs` runs on each dataset, and writes them beside the estimator."""
    datasets = [datasets] if isinstance(datasets, str | Path) else datasets
    loaded = [load_dataset(dataset, settings) for dataset in datasets]
    files = [Path(output), Path(output).with_suffix(".runs.parquet")]
    destination = Destination(files, loaded, settings, overwrite)
    records = []
    for dataset in loaded:
        progress.note(f"{dataset.path.name}: {dataset.describe()}")
        evidence = gather_evidence(dataset.training_only(), settings, progress)
        found = _runs(
            evidence, -(-runs // DESIGNS[settings.model].runs_per_subset), settings, progress
        )
        records += [{"dataset": dataset.path.resolve().stem} | run for run in found[:runs]]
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


def _runs(evidence: Evidence, subsets: int, settings: Settings, progress: Progress) -> list[dict]:
    """Finished subsets are cached, so an interrupted fit goes on where it stopped."""
    content = evidence.samples[["hash", "label", "unit"]].to_csv(index=False) + str(
        evidence.encoder
    )
    make_cache(settings.cache_folder)
    store = Store(settings.cache_folder, f"runs {LOSS_KINDS[settings.model]} {settings.seed}")
    prefix = hashlib.sha256(content.encode()).digest()

    def work(numbers: Sequence[int]) -> list[dict]:
        key = prefix + str(numbers[0]).encode()
        if not (stored := store.read([key])):
            seed = [settings.seed, numbers[0], int.from_bytes(prefix[:4])]
            stored = {key: json.dumps(subset_runs(evidence, settings, seed)).encode()}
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
