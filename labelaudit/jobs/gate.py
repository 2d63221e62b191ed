"""The CI check."""

import os
from dataclasses import dataclass
from pathlib import Path

from labelaudit.audit import Audit, run_audit
from labelaudit.core.errors import InputError
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.rules import Rules
from labelaudit.core.settings import DEFAULTS, PathLike, Settings
from labelaudit.data import load_dataset
from labelaudit.jobs.checks import record, run_checks
from labelaudit.outputs import gate_formats
from labelaudit.outputs.baseline import read_baseline
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.gate_formats import Check, Status

_FILES = ("gate.json", "junit.xml", "summary.md", "baseline.json")


@dataclass(frozen=True)
class Gate:
    status: Status
    checks: list[Check]
    audit: Audit
    files: list[Path]


def gate(
    dataset: PathLike,
    rules: Rules,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike = "labelaudit-gate",
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Gate:
    """Checks the rules that are set, and writes the results whether they pass or not."""
    if not rules.limits:
        raise InputError(
            "Name at least one rule, such as --max-rate 0.05, or put some in [tool.labelaudit] "
            "of pyproject.toml."
        )
    loaded = load_dataset(dataset, settings)
    files = [Path(output, name) for name in _FILES]
    baseline = None
    if rules.baseline is not None:
        baseline = read_baseline(Path(rules.baseline), loaded.labels.name)
        # The baseline in use is an input, and must not drift with each run.
        files = [file for file in files if file.resolve() != Path(rules.baseline).resolve()]
    destination = Destination(files, [loaded], settings, overwrite)
    audit = run_audit(loaded, settings, progress)
    checks = run_checks(audit, rules, baseline)
    summary = gate_formats.as_markdown(checks)
    contents = (
        gate_formats.as_json(checks, audit.noise_rate, audit.conclusive),
        gate_formats.as_junit(checks),
        summary,
        record(audit).to_bytes(),
    )
    destination.write([contents[_FILES.index(file.name)] for file in files])
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(step_summary, "ab") as page:
            page.write(summary)
    return Gate(gate_formats.overall(checks), checks, audit, files)
