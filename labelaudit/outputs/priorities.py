"""What matters most in a dataset, each with the next step."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from labelaudit.core.errors import counted
from labelaudit.issues import FLAW_KINDS
from labelaudit.result import Result

_WARNING_STEPS = {
    "shift": "Compare them in the report. If they are from another source, score them apart.",
    "shortcut": "A model may learn that instead. Balance it, or test within each value.",
}


class Priority(NamedTuple):
    kind: str
    samples: int
    share: float  # Of the rows that it could touch. This decides the order.
    message: str
    next_step: str


def priorities(audit: Result, summary: dict[str, Any]) -> list[dict[str, Any]]:
    found = [*_of_issues(audit), *_of_values(summary)]
    found += [  # A warning counts for half, since it may be harmless.
        Priority(w.kind, w.samples, w.share / 2, w.message, _WARNING_STEPS[w.kind])
        for w in audit.warnings
    ]
    ranked = sorted((each for each in found if each.samples), key=lambda each: -each.share)
    return [each._replace(share=round(float(each.share), 5))._asdict() for each in ranked]


def _of_issues(audit: Result) -> Iterator[Priority]:
    counts = {kind: len(audit.rows_with(kind)) for kind in ("conflict", *FLAW_KINDS)}
    total, held_out = len(audit.samples), int((~audit.training).sum())
    yield Priority(
        "leak",
        counts["leak"],
        counts["leak"] / max(held_out, 1),
        f"{counts['leak']:,} of {counted(held_out, 'held-out image')} leak: training has a copy "
        "or the patient, so scores on them are too high.",
        "labelaudit export ends each leak on the training side.",
    )
    yield _of_labels(audit)
    for kind, what, step in (
        ("conflict", "a copy with another label", "Settle them with labelaudit review."),
        ("outlier", "no likeness to the rest", "Look at the Outliers, and drop what is foreign."),
        ("quality", "blur, darkness, low contrast or an odd size", "Look at the Quality queue."),
    ):
        count = counts[kind]
        message = f"{counted(count, 'image')} {'has' if count == 1 else 'have'} {what}."
        yield Priority(kind, count, count / total, message, step)


def _of_labels(audit: Result) -> Priority:
    """A doubtful label counts for half, since it is about as likely to be right."""
    sure = (part.samples.rows[part.flags.suspect & part.conclusive] for part in audit.parts)
    listed = (part.samples.rows[part.flags.suspect | part.flags.doubtful] for part in audit.parts)
    suspects, total = (len(np.unique(np.concatenate([*rows]))) for rows in (sure, listed))
    doubtful = total - suspects
    message = f"{counted(doubtful, 'image')} may be labelled wrongly; none is removed unseen."
    step = "Read them with labelaudit review."
    if suspects:
        message = f"{counted(suspects, 'image')} probably {'has' if suspects == 1 else 'have'} "
        message += f"a wrong label, and {doubtful:,} more may."
        step = "Read them with labelaudit review, or leave the first to labelaudit clean."
    share = (suspects + doubtful / 2) / len(audit.samples)
    return Priority("labels", suspects + doubtful, share, message, step)


def _of_values(summary: dict[str, Any]) -> Iterator[Priority]:
    for row in summary["by_column"]:
        if row["stands_out"]:
            count = round(row["disputed_share"] * row["samples"])
            message = (
                f"The {row['column']} {row['value']!r} stands out: the model disputes {count:,} of "
                f"its {counted(row['samples'], 'label')} ({row['disputed_share']:.0%}), against "
                f"{row['disputed_elsewhere']:.0%} elsewhere."
            )
            message = f"{row['label_column']}: {message}" if "label_column" in row else message
            step = "Find out how those were labelled, or whether the images are harder."
            yield Priority("column", count, row["disputed_share"], message, step)
