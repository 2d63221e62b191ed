"""Findings as columns of 0 and 1, with CheXpert's blanks and -1."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.manifests.findings import (
    ABSENT,
    PRESENT,
    UNKNOWN,
    Findings,
    no_finding_among,
)
from labelaudit.data.manifests.spelling import spelling_key

BLANK, OTHER = 2, 3
_STATES = (
    dict.fromkeys(("1", "true", "yes", "y", "x"), PRESENT)
    | dict.fromkeys(("0", "false", "no", "n"), ABSENT)
    | dict.fromkeys(("-1", "?", "unknown", "uncertain", "na", "n/a", "nan"), UNKNOWN)
    | {"": BLANK}
)


def state_of(text: str) -> int:
    plain = unicodedata.normalize("NFKC", text).lower().removesuffix("e+00")  # As in np.savetxt.
    return _STATES.get(spelling_key(plain), OTHER)


def cell_states(cells: pd.DataFrame) -> np.ndarray:
    """Rows x columns, where a cell may also be BLANK or OTHER."""
    columns = (cells[name].map({t: state_of(t) for t in cells[name].unique()}) for name in cells)
    return np.column_stack([*columns]).astype(np.int8)


def findings_in_columns(
    cells: pd.DataFrame, blank_label: str | None, ignored: Sequence[str]
) -> Findings:
    read = cell_states(cells)
    read[cells.isin([t for t in pd.unique(cells.to_numpy().ravel()) if t in ignored])] = UNKNOWN
    if (read == OTHER).any():
        row, place = np.argwhere(read == OTHER)[0]
        raise InputError(
            f"row {row + 1} of the column {cells.columns[place]!r} is not 1, 0, -1 or blank, as a "
            "finding's cells are. Correct it, pass it to --ignore-label, or name the findings "
            "with --label-column."
        )
    minus = cells.isin(["-1", "-1.0"]).to_numpy()
    # Where nothing else says "absent", -1 does.
    if is_signed := not np.isin(read, [ABSENT, BLANK]).any() and minus.mean() > 0.2:
        read[minus] = ABSENT
    blank, notices = _blank_state(read, blank_label)
    states = np.where(read == BLANK, blank, read).astype(np.int8)
    none = no_finding_among(list(cells.columns), states == PRESENT)
    own = [place for place in range(cells.shape[1]) if place != none]
    texts = cells.to_numpy()
    spelt = [_spellings(texts[:, p], read[:, p], is_signed) for p in range(cells.shape[1])]
    classes = [(spelt[place][ABSENT], spelt[place][PRESENT]) for place in own]

    if blank == ABSENT and not (read == ABSENT).any():  # A first 0 would put the blanks in doubt.
        spelt = [own_spellings | {ABSENT: ""} for own_spellings in spelt]

    def edit(row: int, new: np.ndarray) -> dict[str, str]:
        after = states[row].copy()
        after[own] = new
        if none is not None and (new != states[row, own]).any():
            after[none] = _no_finding(states[row, own], new, after[none])
        return {cells.columns[p]: spelt[p][after[p]] for p in np.flatnonzero(after != states[row])}

    names = cells.columns[own].tolist()
    return Findings(names, states[:, own], classes, cells.columns.tolist(), edit, notices)


def _blank_state(read: np.ndarray, blank_label: str | None) -> tuple[int, list[str]]:
    blanks, zeros = (read == BLANK).sum(), (read == ABSENT).sum()
    if blank_label is not None or not blanks:
        if (state := state_of(blank_label or "0")) == OTHER:
            raise InputError("for several findings, --blank-label is 0, 1 or unknown.")
        return state, []
    if not zeros or (blanks > zeros and (read == UNKNOWN).any()):
        return ABSENT, ["A blank finding is read as absent, and -1 as unknown; see --blank-label."]
    if blanks <= zeros:
        return UNKNOWN, ["A blank finding is read as unknown; see --blank-label."]
    raise InputError(
        "most findings that are not 1 are blank, and some are 0. Say what a blank means: "
        "--blank-label 0 for absent, or --blank-label unknown for not read."
    )


def _spellings(texts: np.ndarray, read: np.ndarray, is_signed: bool) -> dict[int, str]:
    """How the column writes each state. Unknown is never a blank or NA, which loaders make 0."""
    found = {int(state): texts[np.argmax(read == state)] for state in np.unique(read)}
    decimals = ".0" * any(text.endswith(".0") for text in found.values())
    found.pop(UNKNOWN, None)
    usual = {PRESENT: f"1{decimals}", ABSENT: f"0{decimals}", UNKNOWN: f"-1{decimals}"}
    return usual | ({ABSENT: usual[UNKNOWN], UNKNOWN: "unknown"} if is_signed else {}) | found


def _no_finding(old: np.ndarray, new: np.ndarray, state: int) -> int:
    """What a column that says "no finding" has to say after a change."""
    if ((new == PRESENT) & (old != PRESENT)).any():
        return ABSENT
    if (new == ABSENT).all():
        return PRESENT
    return UNKNOWN if state == PRESENT or not (new == PRESENT).any() else state
