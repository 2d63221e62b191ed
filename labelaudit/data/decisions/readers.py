"""What several readers' answers on one row come to, and how well the readers agree."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.decisions.answers import spellings
from labelaudit.data.decisions.matching import Reading

Outcome = tuple[str, str]  # A decision, or "disputed"; and any new label.


def reader_of(reading: Reading) -> str:
    return spellings(reading.answer.reader)[1].casefold()


def outcome_of(readings: Sequence[Reading]) -> Outcome:
    """Nothing changes unless all readers agree or a final answer settles it, in any order."""
    said: dict[tuple[str, str], Reading] = {}
    for reading in readings:
        earlier = said.setdefault((reader_of(reading), reading.answer.final), reading)
        if _outcome(earlier) != _outcome(reading):
            raise InputError(
                f"The decision in {reading.answer} contradicts {earlier.answer}. Keep one or, if "
                "two people made them, name each in a column called reader."
            )
    final = [reading for reading in readings if reading.answer.final]
    outcomes = {*map(_outcome, final or readings)}
    if outcomes == {("keep", ""), ("unsure", "")}:
        return "keep", ""
    return outcomes.pop() if len(outcomes) == 1 else ("disputed", "")


def kappa(readings: Sequence[Reading], labels: np.ndarray) -> tuple[float | None, int]:
    """Cohen's kappa on the class that each reader saw, and the count of rows read more than once.

    With over two readers, it is the mean of all pairs', weighted by the rows that a pair shares.
    """
    seen: dict[str, dict[int, str]] = defaultdict(dict)
    for each in readings:
        if each.decision in ("keep", "relabel", "drop") and not each.answer.final:
            kept = labels[each.row] if each.decision == "keep" else each.new_label
            seen[reader_of(each)][each.row] = kept
    kappas, sizes, rows = [], [], set()
    for one, other in combinations(seen.values(), 2):
        pairs = pd.DataFrame({"one": one, "other": other}, dtype=object).dropna()
        rows |= set(pairs.index)
        chance = (pairs["one"].value_counts(True) * pairs["other"].value_counts(True)).sum()
        if len(pairs) and chance < 1:
            kappas.append(((pairs["one"] == pairs["other"]).mean() - chance) / (1 - chance))
            sizes.append(len(pairs))
    return round(float(np.average(kappas, weights=sizes)), 3) if kappas else None, len(rows)


def _outcome(reading: Reading) -> Outcome:
    return reading.decision, reading.new_label
