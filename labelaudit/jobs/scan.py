"""The whole audit, with or without its files."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labelaudit.audit import COLUMNS, Audit, run_audit
from labelaudit.core.errors import InputError
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, PathLike, Settings
from labelaudit.data import Dataset, load_dataset
from labelaudit.outputs import tables
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.report import render_report
from labelaudit.outputs.summary import summarise


@dataclass(frozen=True)
class Scan(Audit):
    """An audit, the content of its summary.json, and the files written, by name without suffix."""

    summary: dict[str, Any] = field(repr=False)
    files: dict[str, Path] = field(repr=False)


def estimate_rate(
    dataset: PathLike, settings: Settings = DEFAULTS, *, progress: Progress = SILENT
) -> Scan:
    """Audits a dataset, and writes nothing."""
    audit = run_audit(load_dataset(dataset, settings), settings, progress)
    return Scan(**vars(audit), summary=summarise(audit), files={})


def scan(
    dataset: PathLike,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike = "labelaudit-out",
    top: int | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Scan:
    """Audits a dataset, and writes the results into the folder `output`."""
    if top is not None and top < 0:
        raise InputError(f"--top cannot be negative, and {top} is.")
    loaded, folder = load_dataset(dataset, settings), Path(output)
    _refuse_input_folder(folder, loaded)
    cleaned = "cleaned.parquet" if loaded.table.suffix == ".parquet" else "cleaned.csv"
    names = (
        "suspects.csv",
        "scores.parquet",
        cleaned,
        "duplicates.csv",
        "summary.json",
        "report.html",
    )
    destination = Destination([folder / name for name in names], [loaded], settings, overwrite)
    audit = run_audit(loaded, settings, progress)
    summary = summarise(audit)
    destination.write(
        [
            tables.spreadsheet_csv(audit.suspects if top is None else audit.scores[COLUMNS][:top]),
            tables.parquet(audit.scores),
            tables.cleaned_manifest(audit, audit.removed, audit.evidence.decisions.relabelled),
            tables.spreadsheet_csv(audit.duplicates),
            json.dumps(summary, indent=2).encode() + b"\n",
            render_report(audit, summary, progress),
        ]
    )
    return Scan(**vars(audit), summary=summary, files={f.stem: f for f in destination.files})


def _refuse_input_folder(folder: Path, dataset: Dataset) -> None:
    """Results among the images would be read as data next time, or hide a class."""
    place, data = folder.resolve(), dataset.path.resolve()
    if place.is_relative_to(data):
        prefix = "".join(f"{part}/" for part in place.relative_to(data).parts)
        if dataset.samples["id"].str.startswith(prefix).any():
            raise InputError(f"{folder} is an input too. Choose another output.")
