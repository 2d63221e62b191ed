"""A check sample on a dataset: drawing its rows, and reading their answers."""

import hashlib
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.progress import Progress
from labelaudit.data.decisions import Decisions
from labelaudit.data.decisions.answers import Answer
from labelaudit.data.samples import Samples
from labelaudit.rate.check_sample import (
    Changes,
    Draw,
    Measurement,
    draw_sample,
    measure,
    valid_tickets,
)


class CheckSample(NamedTuple):
    tickets: dict[int, str]  # By row, in the order of reading.
    drawn_from: int  # A count of rows.

    def covers(self, size: int) -> bool:
        return bool(self.tickets) and len(self.tickets) >= min(size, self.drawn_from)


class Population:
    """The training rows, with their labels as they were given."""

    def __init__(self, samples: Samples, hashes: np.ndarray | None) -> None:
        """`hashes` are those of the images. Rows without any go by their ids."""
        self._samples, self._hashes = samples, hashes

    @cached_property
    def _keys(self) -> dict[int, str]:
        names = self._samples.ids if self._hashes is None else self._hashes
        return dict(
            zip(self._samples.rows.tolist(), names + " " + self._samples.labels, strict=True)
        )

    @cached_property
    def _key(self) -> str:
        return hashlib.sha256(repr(sorted(self._keys.values())).encode()).hexdigest()

    def draw(
        self, label_column: str, p_wrong: pd.Series, decisions: Decisions, size: int, seed: int
    ) -> list[Answer]:
        """Blank answers, in the order of reading, which show neither the label nor the score.

        `p_wrong` goes by row.
        """
        rows = self._samples.rows
        unread = ~decisions.reviewed(rows)
        if size < 1 or not unread.any():
            raise InputError("--check needs a count of at least 1, and rows that are unreviewed.")
        chances, before = p_wrong.reindex(rows, fill_value=0).to_numpy(), self._changes(decisions)
        draw, places = draw_sample(chances, unread, size, len(rows), before, seed)
        blank = Answer("", label_column=label_column)
        return [
            replace(
                blank,
                id=self._samples.ids[place],
                content_hash="" if self._hashes is None else self._hashes[place],
                check=draw.ticket(position, self._keys[rows[place]], self._key),
            )
            for position, place in enumerate(places)
        ]

    def latest_sample(self, decisions: Decisions) -> CheckSample:
        """Of those that still measure something: a ticket lapses when the labels change."""
        if not (draws := self._draws(decisions)):
            return CheckSample({}, 0)
        draw, rows = draws.popitem()
        ordered = {r: draw.ticket(n, self._keys[r], self._key) for n, r in sorted(rows.items())}
        return CheckSample(ordered, sum(draw.sizes))

    def measure(
        self, decisions: Decisions, p_wrong: np.ndarray, progress: Progress
    ) -> Measurement | None:
        """By the sample with most answers, and of those the last drawn."""
        if not any(answer.check for answer in decisions.answers):
            return None
        answered = {each.row for each in decisions.readings if each.answer.check and each.decision}
        draws = self._draws(decisions)
        measured = (self._measure(*own, answered, decisions, p_wrong) for own in draws.items())
        if not (usable := [each for each in measured if each]):
            cause = "needs more answers" if draws else "was drawn from other rows or labels"
            progress.note(f"The check sample {cause}, so it measures nothing.")
        return max(usable, key=lambda each: (each.answered, -sum(each.draw.sizes)), default=None)

    def _measure(
        self,
        draw: Draw,
        rows_at: dict[int, int],
        answered: set[int],
        decisions: Decisions,
        p_wrong: np.ndarray,
    ) -> Measurement | None:
        # A drawn row that was met in the ranking says nothing of how far the sample was read.
        last = max((position for position, row in rows_at.items() if row in answered), default=-1)
        reached = {position: row for position, row in rows_at.items() if position <= last}
        rows, everyone = np.array([*reached.values()], int), self._samples.rows
        flags = decisions.reviewed(rows), decisions.unsettled(rows), decisions.found_wrong(rows)
        answers = {
            position: bool(wrong) if reviewed else None
            for position, reviewed, unsettled, wrong in zip(reached, *flags, strict=True)
            if reviewed or unsettled
        }
        other_drops = np.isin(everyone, decisions.dropped) & ~np.isin(everyone, rows)
        return measure(draw, answers, self._changes(decisions), p_wrong[other_drops])

    def _draws(self, decisions: Decisions) -> dict[Draw, dict[int, int]]:
        drawn = [r for r in decisions.readings if r.answer.check and r.row in self._keys]
        return valid_tickets([(r.answer.check, self._keys[r.row], r.row) for r in drawn], self._key)

    def _changes(self, decisions: Decisions) -> Changes:
        dropped = int(np.isin(self._samples.rows, decisions.dropped).sum())
        return Changes(int(decisions.found_wrong(self._samples.rows).sum()) - dropped, dropped)
