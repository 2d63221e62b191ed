"""QUALITY.md: what became of every row, and what is still known to be wrong."""

from collections.abc import Iterable, Sequence

import pandas as pd

from labelaudit import __version__
from labelaudit.outputs.markdown import literal, table

_NO_REVIEW = "No person has reviewed these labels with labelaudit."


def write_account(
    name: str,
    manifest: pd.DataFrame,
    left_out: pd.DataFrame,
    labels: Sequence[str],
    reviews: Sequence[str],
    caveats: Sequence[str],
) -> bytes:
    """`labels` and `reviews` are paragraphs on the audit and on the review."""
    total = len(manifest) + len(left_out)
    fates = [("Exported", len(manifest)), *left_out["reason"].value_counts().items()]
    sizes = pd.crosstab(manifest["label"], manifest["split"])
    folders = manifest["path"].str.split("/").str[1].groupby(manifest["label"]).first()
    sections = [
        f"# {literal(name)}",
        f"Exported by labelaudit {__version__}. manifest.csv lists each file, with its id.",
        table(["Label", "Folder", *sizes], ([n, folders[n], *own] for n, own in sizes.iterrows())),
        "## Every row",
        table(["What became of it", "Rows"], [*fates, ("In all", total)]),
        "## The labels, before this export",
        *map(literal, labels),
        "## The review",
        *map(literal, reviews or [_NO_REVIEW]),
        "## What remains",
        "\n".join(f"- {literal(line)}" for line in caveats) or "Nothing that the audit found.",
        "## The rows left out",
        _verbatim(
            f"{row.id} ({row.label}, {row.split or 'no split'}): {row.reason}"
            for row in left_out.itertuples()
        )
        or "None.",
    ]
    return ("\n\n".join(sections) + "\n").encode(errors="replace")


def _verbatim(lines: Iterable[str]) -> str:
    return "\n".join("    " + " ".join(line.split()) for line in lines)
