"""A stratified random sample of the labels, and the noise rate that its answers measure.

Each drawn row carries a ticket that describes the whole draw. So a file of answers may be sorted,
cut short or merged, and a ticket is worthless on another row or after the labels have changed.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelaudit.rate.interval import Rate

STRATA = 4
_EVEN_SHARE = 0.3  # Of the draws, spread over all rows alike in case the model is wrong.
_DRAWS = 2_000
_FEWEST_ANSWERS = 20
_TICKET = re.compile(r"n(\d+)/(\d+)/(\d+)/(\d+)/(\d+)/(\d+(?:\+\d+)*)/(\d+)/[0-9a-f]{12}")


class Changes(NamedTuple):
    """What a review has done to the training rows."""

    relabelled: int = 0
    dropped: int = 0


@dataclass(frozen=True)
class Draw:
    """The rows that were reviewed before the draw are in no stratum."""

    size: int
    rows: int  # All training rows.
    before: Changes
    sizes: tuple[int, ...]  # Of the strata.
    seed: int

    @property
    def strata(self) -> np.ndarray:
        """Each position's stratum. Any leading part is spread evenly over them, in no pattern."""
        turns = np.concatenate([np.arange(min(size, self.size)) for size in self.sizes])
        strata = np.repeat(np.arange(len(self.sizes)), np.minimum(self.sizes, self.size))
        # RandomState, since NumPy promises that its stream never changes.
        jitter = np.random.RandomState(self.seed).random_sample(len(turns))
        return strata[np.argsort(turns + jitter)[: self.size]]

    def ticket(self, position: int, row_key: str, dataset_key: str) -> str:
        sizes = "+".join(map(str, self.sizes))
        parts = position + 1, self.size, self.rows, *self.before, sizes, self.seed
        text = "n" + "/".join(map(str, parts))
        return (
            f"{text}/{hashlib.sha256(repr((text, row_key, dataset_key)).encode()).hexdigest()[:12]}"
        )


@dataclass(frozen=True)
class Measurement:
    draw: Draw
    answered: int
    wrong: int
    unknown: int  # Skipped, unsure or disputed.
    original_rate: Rate  # Before any correction.
    remaining_rate: Rate


def draw_sample(
    p_wrong: np.ndarray, eligible: np.ndarray, size: int, rows: int, before: Changes, seed: int
) -> tuple[Draw, np.ndarray]:
    """The draw, and its places among `p_wrong` in the order of reading.

    The ranking is cut into strata of equal weight, where a row weighs by sqrt(p (1 - p)), as in
    Neyman's allocation. Each stratum then gets as many draws.
    """
    rng = np.random.default_rng([seed, int(eligible.sum())])
    ranked = np.flatnonzero(eligible)[np.argsort(-p_wrong[eligible], kind="stable")]
    spread = np.sqrt(p_wrong[ranked] * (1 - p_wrong[ranked])) + 1e-9
    weights = (1 - _EVEN_SHARE) * spread / spread.sum() + _EVEN_SHARE / len(ranked)
    cuts = np.searchsorted(np.cumsum(weights), np.arange(1, STRATA) / STRATA)
    strata = [rng.permutation(own) for own in np.split(ranked, cuts) if len(own)]
    draw = Draw(
        min(size, len(ranked)), rows, before, (*map(len, strata),), int(rng.integers(10**6))
    )
    places = np.empty(draw.size, int)
    for number, own in enumerate(strata):
        positions = np.flatnonzero(draw.strata == number)
        places[positions] = own[: len(positions)]
    return draw, places


def valid_tickets(
    tickets: Sequence[tuple[str, str, int]], dataset_key: str
) -> dict[Draw, dict[int, int]]:
    """From (ticket, the row's key, the row) to each draw's rows by position."""
    draws: dict[Draw, dict[int, int]] = defaultdict(dict)
    for ticket, row_key, row in tickets:
        if match := _TICKET.fullmatch(ticket):
            number, size, rows, *before, sizes, seed = match.groups()
            strata = (*map(int, sizes.split("+")),)
            draw = Draw(int(size), int(rows), Changes(*map(int, before)), strata, int(seed))
            if draw.ticket(int(number) - 1, row_key, dataset_key) == ticket:
                draws[draw][int(number) - 1] = row
    return draws


def measure(
    draw: Draw, answers: Mapping[int, bool | None], changes: Changes, other_drops: np.ndarray
) -> Measurement | None:
    """None until there are enough answers, and one in every stratum.

    `answers` says by position whether the label was wrong, or None if its readers could not say.
    The rows after the last answer were never reached. An earlier one with no answer counts as
    wrong, except at the interval's lower end, so that skipping hard cases gains nothing.
    `other_drops` is the model's p_wrong of each row that was dropped outside those answers.
    """
    strata = draw.strata[: max(answers, default=-1) + 1]
    values = np.array([answers.get(position) for position in range(len(strata))], float)
    read, wrong, unknown = (
        np.bincount(strata[flags], minlength=len(draw.sizes))
        for flags in (np.ones(len(strata), bool), values == 1, np.isnan(values))
    )
    if (read - unknown).sum() < min(_FEWEST_ANSWERS, draw.size) or not read.all():
        return None
    unread, most = np.array(draw.sizes) - read, wrong + unknown
    # Beta-binomial posteriors of the unread errors, under priors that lean outwards at each end.
    rng, shape = np.random.RandomState(0), (_DRAWS, len(unread))
    lowest = rng.binomial(unread, rng.beta(wrong + 0.2, read - wrong + 0.5, shape)) @ (wrong > 0)
    rng.seed(0)  # Afresh, so that the upper end depends on `most` alone.
    highest = rng.binomial(unread, rng.beta(most + 0.5, read - most + 0.2, shape)).sum(axis=1)
    estimate = most.sum() + unread @ (most / read)
    low, high = wrong.sum() + np.quantile(lowest, 0.05), most.sum() + np.quantile(highest, 0.95)
    errors = sum(draw.before) + np.array([estimate, min(low, estimate), max(high, estimate)])
    # Rows are also dropped for being blurred or off topic. So drops since the draw lower the
    # interval's lower end, and not its upper one.
    later = max(len(other_drops) - draw.before.dropped, 0)
    likely = other_drops.mean() if later else 0
    found = sum(changes) - later * np.array([1 - likely, 0, 1])
    # Where a later review found more than the sample foretold, the sample's uncertainty stays.
    errors = np.maximum(errors, found[2] + np.array([0, 0, errors[2] - errors[0]]))
    return Measurement(
        draw,
        answered=int((read - unknown).sum()),
        wrong=int(wrong.sum()),
        unknown=int(unknown.sum()),
        original_rate=Rate.of(*errors / draw.rows),
        remaining_rate=Rate.of(*(errors - found) / max(draw.rows - changes.dropped, 1)),
    )
