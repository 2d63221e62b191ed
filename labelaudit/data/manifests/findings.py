"""Several findings an image, each present, absent or unknown, and how a row's are spelt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelaudit.data.manifests.columns import simplified

PRESENT, ABSENT, UNKNOWN = 1, 0, -1
NO_FINDING = "No Finding"
_NO_FINDING_WORDS = {"nofinding", "nofindings", "none", "normal", "healthy", "negative"}


@dataclass(frozen=True)
class Findings:
    names: Sequence[str]
    states: np.ndarray  # Rows x findings.
    classes: Sequence[tuple[str, str]]  # For each finding, its labels when absent and when present.
    columns: Sequence[str]
    # The cells to change so that a row has these states.
    cells: Callable[[int, np.ndarray], dict[str, str]]
    notices: Sequence[str] = ()

    def label(self, states: np.ndarray) -> str:
        """As in "Edema|Mass?", where Mass is unknown. It is blank if all are."""
        if (states == UNKNOWN).all():
            return ""
        return "|".join(items(self._keys, states)) or NO_FINDING

    def labels(self, states: np.ndarray) -> np.ndarray:
        codes = pd.DataFrame(states).groupby([*range(len(self.names))], sort=False).ngroup()
        first = np.unique(codes, return_index=True)[1]
        return np.array([*map(self.label, states[first])], object)[codes]

    def states_of(self, label: str) -> np.ndarray:
        parts = label.split("|")
        present, unknown = ([key + end in parts for key in self._keys] for end in ("", "?"))
        return np.select([present, np.logical_or(unknown, not label)], [PRESENT, UNKNOWN], ABSENT)

    @property
    def _keys(self) -> list[str]:
        return [name.replace("|", "/") for name in self.names]


def items(names: Sequence[str], states: np.ndarray) -> list[str]:
    pairs = zip(names, states.tolist(), strict=True)
    return [name + "?" * (state == UNKNOWN) for name, state in pairs if state != ABSENT]


def no_finding_among(names: Sequence[str], present: np.ndarray) -> int | None:
    """The place of a "finding" that only says that there is none. `present` is rows x names."""
    for place, name in enumerate(names):
        alone = (present[present[:, place]].sum(axis=1) == 1).sum() >= 0.9 * present[:, place].sum()
        if simplified(name) in _NO_FINDING_WORDS and (alone or "finding" in name.lower()):
            return place
    return None
