"""The check sample that a decisions file holds, as tickets."""

from dataclasses import replace

import numpy as np

from labelaudit.core.progress import SILENT
from labelaudit.data.decisions import Decisions
from labelaudit.result import Audit


def latest_sample(decisions: Decisions) -> dict[int, str]:
    """Each row's ticket, in the order of reading."""
    draws: dict[str, dict[int, tuple[int, str]]] = {}
    for reading in decisions.readings:
        # A ticket is nPOSITION/THE DRAW/SIGNATURE.
        position, _, rest = reading.answer.check.removeprefix("n").partition("/")
        if position.isdecimal():
            draw = draws.setdefault(rest.rpartition("/")[0], {})
            draw[reading.row] = int(position), reading.answer.check
    latest = [*draws.values()][-1] if draws else {}
    return {row: latest[row][1] for row in sorted(latest, key=latest.__getitem__)}


def needs_drawing(audit: Audit, size: int, training_rows: int) -> bool:
    """Unless the sample in the file is as large, and would still measure the rate if answered."""
    answered = replace(
        audit.decisions, kept=[*latest_sample(audit.decisions)], unsure=(), disputed=()
    )
    measured = audit.population.measure(answered, np.zeros(training_rows), SILENT)
    return measured is None or measured.draw.size < min(size, sum(measured.draw.sizes))
