"""Each job's result, to be read at a glance."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelaudit.cli.terminal import say, show_table
from labelaudit.core.errors import counted

if TYPE_CHECKING:
    from labelaudit.jobs.cache import CacheInfo
    from labelaudit.jobs.clean import Cleaning
    from labelaudit.jobs.export import Export
    from labelaudit.jobs.gate import Gate
    from labelaudit.jobs.scan import MultiLabelScan, Scan
    from labelaudit.result import Result

_ROWS = 10
_interval = "{low:.1%} to {high:.1%}".format


def rate(audit: "Result") -> None:
    first, *rest = audit.headline()
    say(first, "bold" if audit.conclusive else "bold yellow")
    for line in rest:
        say(line)
    for reason, count in Counter(audit.skipped["reason"]).most_common(_ROWS):
        say(f"Skipped {count:,}: {reason}", "yellow")


def priorities(summary: dict[str, Any]) -> None:
    for number, each in enumerate(summary["priorities"][:_ROWS], 1):
        say(f"{number}. {each['message']}", "bold")
        say(f"   {each['next_step']}", "dim")
    if summary["priorities"]:
        say()


def scan(result: "Scan | MultiLabelScan") -> None:
    summary = result.summary
    priorities(summary)
    rate(result)
    guess = "" if result.conclusive else " (a best guess; none is removed)"
    if "by_finding" in summary:
        sure = sum(row["suspects"] for row in summary["by_finding"] if row["conclusive"])
        say(f"Suspect cells: {sure:,}, and {summary['suspects'] - sure:,} guessed with no verdict")
    else:
        say(f"Suspects: {summary['suspects']:,} of {summary['samples']:,} samples{guess}")
    say(f"Doubtful: {summary['issues']['doubtful']:,} more, to review and never removed unseen")
    if review := summary["review"]:
        say(review["paragraph"])
    if result.conclusive and summary["by_class"]:
        _rates(summary)
    if annotators := summary.get("annotators"):
        worst = sorted((r for r in annotators if r["votes"]), key=lambda r: -r["error_rate"])
        show_table(
            ("Annotator", "Votes", "Wrong", "Commonest confusion"),
            (
                (
                    r["annotator"],
                    f"{r['votes']:,}",
                    f"{r['error_rate']:.1%}",
                    r["confusions"].partition("%")[0] + "%" * bool(r["confusions"]),
                )
                for r in worst[:_ROWS]
            ),
        )
    _by_column(summary)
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
        marks = ", and marks the suspect cells as unknown" * ("by_finding" in summary)
        say(f"{cleaned.name} leaves out {counted(summary['removed'], 'row')}{marks}.")
        root_hint(cleaned, result.dataset.root)


def _rates(summary: dict[str, Any]) -> None:
    classes, splits = summary["by_class"], summary["by_split"]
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
        show_table(
            ("Split", "Samples", "Unassessed", "Wrong", "Suspects"),
            (
                (
                    r["split"],
                    f"{r['samples']:,}",
                    f"{r['unassessed']:,}",
                    _interval(**r["noise_rate"]),
                    f"{r['suspects']:,}",
                )
                for r in splits
            ),
        )


def _by_column(summary: dict[str, Any]) -> None:
    for column in dict.fromkeys(row["column"] for row in summary["by_column"]):
        rows = [row for row in summary["by_column"] if row["column"] == column]
        rows.sort(key=lambda row: (not row["stands_out"], -row["disputed_share"]))
        show_table(
            ("Column", "Value", "Samples", "Disputed", "Wrong"),
            (
                (
                    f"{column}, for {r['label_column']}" if "label_column" in r else column,
                    r["value"] + " (stands out)" * r["stands_out"],
                    f"{r['samples']:,}",
                    f"{r['disputed_share']:.1%}",
                    _interval(**r["noise_rate"]) if summary["conclusive"] else "cannot tell",
                )
                for r in rows[:_ROWS]
            ),
        )


def root_hint(manifest: Path, root: Path) -> None:
    if manifest.parent.resolve() != root.resolve():
        say(f"To read {manifest}, pass --root {shlex.quote(str(root))}")


def cleaning(result: "Cleaning") -> None:
    rate(result.audit)
    say(f"Kept {counted(result.kept, 'row')} in {result.files[0]}")
    say(f"Removed {counted(len(result.removed), 'row')}, saved in {result.files[1]}")
    if result.audit.dataset.label_column.is_consensus:
        say(f"Their labels are in {result.files[2]}; no vote was changed.")
    elif result.relabelled:
        file = result.files[2]
        verb = "Changed findings in" if result.audit.dataset.label_column.findings else "Relabelled"
        say(f"{verb} {counted(len(result.relabelled), 'row')}; the old labels are in {file}")
    if spared := sum((p.flags.suspect & p.samples.held_out).sum() for p in result.audit.parts):
        say(f"Left {counted(spared, 'suspect')} outside the training rows alone; see scan.")
    root_hint(result.files[0], result.audit.dataset.root)


def export(result: "Export") -> None:
    sizes = result.manifest["split"].value_counts()
    splits = ", ".join(f"{count:,} in {split}" for split, count in sizes.items())
    say(f"Exported {counted(len(result.manifest), 'image')} to {result.folder}: {splits}.", "bold")
    for reason, count in result.left_out["reason"].value_counts().items():
        say(f"Left out {counted(count, 'row')}: {reason}.")
    for line in result.remains[:_ROWS]:
        say(line, "yellow")
    say("QUALITY.md accounts for every row.")


def gate(result: "Gate") -> None:
    colours = {"passed": "green", "failed": "red", "cannot tell": "yellow"}
    for check in result.checks:
        say(f"{check.rule}: {check.status}. {check.message}", colours[check.status])
    say(f"Gate: {result.status}", f"bold {colours[result.status]}")


def cache(info: "CacheInfo") -> None:
    say(f"Folder: {info.folder}")
    say(f"Features: {info.feature_bytes / 1e6:,.1f} MB")
    say(f"Weights: {info.weight_bytes / 1e6:,.1f} MB ({', '.join(info.encoders) or 'none'})")
