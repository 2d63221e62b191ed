"""The check sample that a decisions file holds, as tickets."""

from typing import NamedTuple

from labelaudit.data.decisions import Decisions
from labelaudit.rate.check_sample import valid_tickets
from labelaudit.rate.tickets import Population


class CheckSample(NamedTuple):
    tickets: dict[int, str]  # By row, in the order of reading.
    drawn_from: int  # A count of rows.

    def covers(self, size: int) -> bool:
        return bool(self.tickets) and len(self.tickets) >= min(size, self.drawn_from)


def latest_sample(decisions: Decisions, population: Population) -> CheckSample:
    """Of those that still measure something: a ticket lapses when the labels change."""
    keys = population._keys
    drawn = [each for each in decisions.readings if each.answer.check and each.row in keys]
    tickets = [(each.answer.check, keys[each.row], each.row) for each in drawn]
    if not (draws := valid_tickets(tickets, population._key)):
        return CheckSample({}, 0)
    draw, rows = draws.popitem()
    ordered = {row: draw.ticket(n, keys[row], population._key) for n, row in sorted(rows.items())}
    return CheckSample(ordered, sum(draw.sizes))
