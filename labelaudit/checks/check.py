"""The outcome of one rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "cannot tell"]


@dataclass(frozen=True)
class Check:
    rule: str
    status: Status
    value: float | None
    limit: float
    message: str


def status_of(value: float, worst: float, limit: float) -> Status:
    """`worst` is what the value could be, given the rows that were not judged."""
    return "failed" if value > limit else "cannot tell" if worst > limit else "passed"


def overall(checks: Sequence[Check]) -> Status:
    statuses = {check.status for check in checks}
    if "failed" in statuses:
        return "failed"
    return "cannot tell" if "cannot tell" in statuses else "passed"
