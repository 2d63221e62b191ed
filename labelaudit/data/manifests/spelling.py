"""One class, however it was typed."""

import re
from collections import Counter

import pandas as pd


def spelling_key(label: str) -> str:
    """Equal for spellings of one class: "Benign" and "benign", "1" and "1.0", not "a" and "A"."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label.casefold()) if len(label) > 1 else label


def merge_spellings(labels: pd.Series) -> tuple[pd.Series, list[str]]:
    """Each class under its commonest spelling, and a notice for each merged one."""
    counts = Counter(labels)
    kept: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        kept.setdefault(spelling_key(label), label)
    spelling = {label: kept[spelling_key(label)] for label in sorted(counts)}
    notices = [f"Read {old!r} as {new!r}." for old, new in spelling.items() if old != new]
    return labels.map(spelling), notices
