"""The whole audit, with or without its files."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from labelaudit.audit import run_audit
from labelaudit.core.errors import InputError
from labelaudit.core.options import PathLike, PathOrData
from labelaudit.core.parallel import with_threads
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.data import Dataset, load_dataset
from labelaudit.data.decisions.answers import as_table
from labelaudit.outputs import tables
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.report import render_report
from labelaudit.outputs.summary import summarise
from labelaudit.result import Audit, MultiLabelAudit, Result


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Written:
    """The content of its summary.json, and the files written, by name without suffix."""

    summary: dict[str, Any]
    files: dict[str, Path]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Scan(Audit, _Written):
    """An audit, with its `summary` and `files`."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MultiLabelScan(MultiLabelAudit, _Written):
    """The same, for several findings."""


@with_threads
def estimate_rate(
    dataset: PathOrData, settings: Settings = DEFAULTS, *, progress: Progress = SILENT
) -> Scan | MultiLabelScan:
    """Audits a dataset, and writes nothing.

    Args:
        dataset: A folder, a manifest or an .npz; or a DataFrame, or a torch or Hugging Face
            dataset.
        settings: The shared options.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> result = labelaudit.estimate_rate("labels.csv")
        >>> result.conclusive, round(result.noise_rate.estimate, 1)
        (True, 0.1)
    """
    audit = run_audit(load_dataset(dataset, settings.layout), settings, progress)
    return _as_scan(audit, summarise(audit), [])


@with_threads
def scan(
    dataset: PathOrData,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike = "labelaudit-out",
    top: int | None = None,
    check: int | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Scan | MultiLabelScan:
    """Audits a dataset, and writes the suspects, a cleaned manifest and a page for review.

    Args:
        dataset: A folder, a manifest or an .npz; or a DataFrame, or a torch or Hugging Face
            dataset.
        settings: The shared options.
        output: The folder for the results.
        top: Lists this many of the worst samples in suspects.csv, in place of the suspects.
        check: Also writes check.csv: this many randomly drawn rows, whose answers measure the rate.
        overwrite: Replaces files that are not this dataset's own unchanged results.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> result = labelaudit.scan("labels.csv", output="audit")
        >>> result.files["suspects"].name, list(result.suspects)[:4]
        ('suspects.csv', ['rank', 'id', 'label', 'suggested_label'])
    """
    if top is not None and top < 0:
        raise InputError(f"--top cannot be negative, and {top} is.")
    if check is not None and check < 1:
        raise InputError(f"--check must be at least 1, not {check}.")
    loaded, folder = load_dataset(dataset, settings.layout), Path(output)
    _refuse_input_folder(folder, loaded)
    cleaned = f"cleaned{loaded.cleaned_suffix}"
    names = ["suspects.csv", "issues.csv", "scores.parquet", cleaned, "duplicates.csv"]
    names += ["summary.json", "report.html", *["check.csv"] * bool(check)]
    names += ["consensus.csv", "annotators.csv"] * bool(settings.annotator_columns)
    files = [folder / name for name in names]
    destination = Destination(files, [loaded], settings.input_files, overwrite)
    audit = run_audit(loaded, settings, progress)
    summary, drawn = summarise(audit), audit.draw_check(check) if check else []
    contents = [  # In the order of `names`.
        tables.spreadsheet_csv(audit.suspects if top is None else audit.worst(top)),
        tables.spreadsheet_csv(audit.issues),
        tables.parquet(audit.scores),
        loaded.manifest(loaded.rows_without(audit.removed_rows), audit.corrections()),
        tables.spreadsheet_csv(audit.duplicates),
        json.dumps(summary, indent=2).encode() + b"\n",
        render_report(audit, summary, drawn, progress),
    ]
    if drawn:
        blind = as_table(drawn).drop(columns=["reviewed_label", "final"])
        contents.append(tables.spreadsheet_csv(blind))
    if isinstance(audit, Audit):
        by_votes = (audit.consensus, audit.annotators)
        contents += [tables.spreadsheet_csv(table) for table in by_votes if table is not None]
    destination.write(contents)
    return _as_scan(audit, summary, files)


def _as_scan(audit: Result, summary: dict[str, Any], files: list[Path]) -> Scan | MultiLabelScan:
    values = {field.name: getattr(audit, field.name) for field in fields(audit)}
    kind = Scan if isinstance(audit, Audit) else MultiLabelScan
    return kind(**values, summary=summary, files={file.stem: file for file in files})


def _refuse_input_folder(folder: Path, dataset: Dataset) -> None:
    """Results among the images would be read as data next time, or hide a class."""
    if dataset.path and (place := folder.resolve()).is_relative_to(dataset.path.resolve()):
        prefix = "".join(f"{part}/" for part in place.relative_to(dataset.path.resolve()).parts)
        if any(id_.startswith(prefix) for id_ in dataset.samples.ids):
            raise InputError(f"{folder} is an input too. Choose another output.")
