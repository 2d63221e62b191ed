"""The CI check."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from labelaudit.audit import run_audit
from labelaudit.checks import baseline
from labelaudit.checks.check import Check, Status, overall
from labelaudit.checks.rules import run_checks
from labelaudit.core.errors import InputError
from labelaudit.core.options import PathLike, PathOrData
from labelaudit.core.parallel import with_threads
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.rules import Rules
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.data import load_dataset
from labelaudit.outputs import gate_formats
from labelaudit.outputs.destination import Destination
from labelaudit.result import Result

_FILES = ("gate.json", "junit.xml", "summary.md", "baseline.json")


@dataclass(frozen=True)
class Gate:
    status: Status
    checks: list[Check]
    audit: Result = field(repr=False)
    files: list[Path] = field(repr=False)

    def _repr_markdown_(self) -> str:
        return gate_formats.as_markdown(self.checks).decode()


@with_threads
def gate(
    dataset: PathOrData,
    rules: Rules,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike = "labelaudit-gate",
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Gate:
    """Checks the rules that are set, and writes the results whether they pass or not.

    Args:
        dataset: A folder, a manifest or an .npz; or a DataFrame, or a torch or Hugging Face
            dataset.
        rules: The limits, and any baseline.
        settings: The shared options.
        output: The folder for the results.
        overwrite: Replaces files that are not this dataset's own unchanged results.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> labelaudit.gate("labels.csv", labelaudit.Rules(max_rate=0.05)).status
        'failed'
    """
    if not rules.limits:
        raise InputError(
            "Name at least one rule, such as --max-rate 0.05, or put some in [tool.labelaudit] "
            "of pyproject.toml."
        )
    loaded = load_dataset(dataset, settings.layout)
    files, earlier = [Path(output, name) for name in _FILES], None
    if rules.baseline is not None:
        earlier = baseline.read_baseline(Path(rules.baseline), loaded.label_column.name)
        # The baseline in use is an input, and must not drift with each run.
        files = [file for file in files if file.resolve() != Path(rules.baseline).resolve()]
    destination = Destination(files, [loaded], settings.input_files, overwrite)
    source = baseline.pinned_source(earlier, settings.feature_source) if earlier else None
    audit = run_audit(loaded, settings, progress, source)
    checks = run_checks(audit, rules, earlier, settings.runtime(progress))
    summary = gate_formats.as_markdown(checks)
    contents = (
        gate_formats.as_json(checks, audit),
        gate_formats.as_junit(checks),
        summary,
        baseline.FORMAT.dumps(baseline.record(audit), indent=0).encode() + b"\n",
    )
    destination.write([contents[_FILES.index(file.name)] for file in files])
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(step_summary, "ab") as page:
            page.write(summary)
    return Gate(overall(checks), checks, audit, files)
