"""Each job's result, to be read at a glance."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from labelaudit.cli.terminal import say, show_table
from labelaudit.core.errors import counted

if TYPE_CHECKING:
    from labelaudit.jobs.cache import CacheInfo
    from labelaudit.jobs.clean import Cleaning
    from labelaudit.jobs.gate import Gate
    from labelaudit.jobs.scan import Scan
    from labelaudit.result import Audit

_ROWS = 10


def rate(audit: "Audit") -> None:
    first, *rest = audit.headline()
    say(first, "bold" if audit.conclusive else "bold yellow")
    for line in rest:
        say(line)
    for reason, count in Counter(audit.skipped["reason"]).most_common(_ROWS):
        say(f"Skipped {count:,}: {reason}", "yellow")


def scan(result: "Scan") -> None:
    summary = result.summary
    rate(result)
    guess = "" if result.conclusive else " (a best guess; none is removed)"
    say(f"Suspects: {summary['suspects']:,} of {summary['samples']:,} samples{guess}")
    say(f"Doubtful: {summary['issues']['doubtful']:,} more, to review and never removed unseen")
    if review := summary["review"]:
        say(review["paragraph"])
    if result.conclusive:
        _rates(result)
    for name, what in (
        ("across_splits", "Sets of copies that span splits"),
        ("conflicting_labels", "Sets of copies with conflicting labels"),
        ("patients_across_splits", "Patients in more than one split"),
    ):
        if count := summary["duplicates"][name]:
            say(f"{what}: {count:,}", "yellow")
    if result.files:
        cleaned = result.files["cleaned"]
        say(f"Wrote {cleaned.parent}: open report.html to review, or see issues.csv.")
        if check := result.files.get("check"):
            say(f"Answer {check.name} in order, or in the report, and pass it to --decisions.")
        say(f"{cleaned.name} leaves out {counted(summary['removed'], 'row')}.")
        root_hint(cleaned, result.dataset.root)


def _rates(result: "Scan") -> None:
    classes, splits = result.summary["by_class"], result.summary["by_split"]
    worst = sorted(classes, key=lambda row: -row["noise_rate"] if row["assessed"] else -2)[:_ROWS]
    show_table(
        (
            "Training label" if len(classes) <= _ROWS else "Worst training labels",
            "Samples",
            "Wrong",
            "Suspects",
        ),
        (
            (
                r["label"],
                f"{r['samples']:,}",
                f"{r['noise_rate']:.1%}" if r["assessed"] else "not assessed",
                f"{r['suspects']:,}",
            )
            for r in worst
        ),
    )
    if len(splits) > 1:
        interval = "{low:.1%} to {high:.1%}".format
        show_table(
            ("Split", "Samples", "Unassessed", "Wrong", "Suspects"),
            (
                (
                    r["split"],
                    f"{r['samples']:,}",
                    f"{r['unassessed']:,}",
                    interval(**r["noise_rate"]),
                    f"{r['suspects']:,}",
                )
                for r in splits
            ),
        )


def root_hint(manifest: Path, root: Path) -> None:
    if manifest.parent.resolve() != root.resolve():
        say(f"To read {manifest}, pass --root {shlex.quote(str(root))}")


def cleaning(result: "Cleaning") -> None:
    rate(result.audit)
    say(f"Kept {counted(result.kept, 'row')} in {result.files[0]}")
    say(f"Removed {counted(len(result.removed), 'row')}, saved in {result.files[1]}")
    for file in result.files[2:] if result.relabelled else ():
        say(f"Relabelled {counted(len(result.relabelled), 'row')}; the old labels are in {file}")
    if spared := (result.audit.flags.suspect & result.audit.samples.held_out).sum():
        say(f"Left {counted(spared, 'suspect')} outside the training rows alone; see scan.")
    root_hint(result.files[0], result.audit.dataset.root)


def gate(result: "Gate") -> None:
    colours = {"passed": "green", "failed": "red", "cannot tell": "yellow"}
    for check in result.checks:
        say(f"{check.rule}: {check.status}. {check.message}", colours[check.status])
    say(f"Gate: {result.status}", f"bold {colours[result.status]}")


def cache(info: "CacheInfo") -> None:
    say(f"Folder: {info.folder}")
    say(f"Features: {info.feature_bytes / 1e6:,.1f} MB")
    say(f"Weights: {info.weight_bytes / 1e6:,.1f} MB ({', '.join(info.encoders) or 'none'})")
