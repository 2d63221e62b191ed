"""A check sample on a dataset: drawing its rows, and reading their answers."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.progress import Progress
from labelaudit.data.decisions import Decisions
from labelaudit.data.decisions.answers import Answer
from labelaudit.data.samples import Samples
from labelaudit.rate.check_sample import Measurement, draw_sample, measure, valid_tickets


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
        found = int(decisions.found_wrong(rows).sum())
        draw, places = draw_sample(
            p_wrong.reindex(rows, fill_value=0).to_numpy(), unread, size, len(rows), found, seed
        )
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

    def measure(self, decisions: Decisions, progress: Progress) -> Measurement | None:
        """By the sample with most answers, and of those the last drawn."""
        if not any(answer.check for answer in decisions.answers):
            return None
        drawn = (
            each for each in decisions.readings if each.answer.check and each.row in self._keys
        )
        tickets = [(each.answer.check, self._keys[each.row], each.row) for each in drawn]
        everyone, found = self._samples.rows, []
        totals = decisions.found_wrong(everyone).sum(), np.isin(everyone, decisions.dropped).sum()
        for draw, places in valid_tickets(tickets, self._key).items():
            rows = np.array([*places.values()])
            flags = decisions.reviewed(rows), decisions.unsettled(rows), decisions.found_wrong(rows)
            answers = {
                position: bool(wrong) if reviewed else None
                for position, reviewed, unsettled, wrong in zip(places, *flags, strict=True)
                if reviewed or unsettled
            }
            found.append(measure(draw, answers, *map(int, totals)))
        if not (usable := [each for each in found if each]):
            cause = "needs more answers" if found else "was drawn from other rows or labels"
            progress.note(f"The check sample {cause}, so it measures nothing.")
        return max(usable, key=lambda each: (each.answered, -sum(each.draw.sizes)), default=None)
