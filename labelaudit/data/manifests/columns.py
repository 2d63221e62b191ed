"""Which column of a manifest plays which role."""

import re
from collections.abc import Collection, Iterable

import pandas as pd

from labelaudit.core.errors import InputError, counted, some

# In order of preference, and compared by `simplified`.
USUAL_NAMES = {
    "path": (
        "path", "filepath", "imagepath", "imgpath", "relativepath", "filename", "file", "fname",
        "imagefile", "imagefilename", "imagename", "imgname", "image", "img", "imageid", "imgid",
        "imageindex", "volume", "scan", "series", "folder", "id", "idcode", "sampleid", "name",
    ),
    "label": (
        "label", "labels", "class", "classname", "labelname", "classlabel", "target", "diagnosis",
        "dx", "category", "finding", "findings", "findinglabels", "classid", "labelid", "grade",
        "level", "tags", "y", "choice", "choices",
    ),
    "split": ("split", "subset", "set", "partition", "datasplit", "usage"),
    "group": (
        "patientid", "patient", "subjectid", "subject", "participantid", "groupid", "group",
        "caseid", "lesionid", "studyid",
    ),
}  # fmt: skip


def simplified(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def find_column(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The first wanted name that is a column, in whatever case and punctuation."""
    names = list(names)
    for want in wanted:
        matches = [name for name in names if simplified(name) == simplified(want)]
        if matches:
            return want if want in matches else matches[0]
    return None


def choose_column(
    cells: pd.DataFrame, role: str, given: str | None, taken: Collection[str | None]
) -> str | None:
    """The column that was asked for, or else a usual one. Asking for "" means none."""
    if given is None:
        return find_column([name for name in cells if name not in taken], USUAL_NAMES[role])
    column = find_column(cells.columns, [given]) if given else None
    if given and column is None:
        raise missing_column(cells, role, given)
    return column


def missing_column(cells: pd.DataFrame, role: str, given: str | None = None) -> InputError:
    what = f"column {given!r}" if given else f"{role} column with a usual name"
    return InputError(
        f"there is no {what}. {describe_header(cells)} Name one with --{role}-column."
    )


def describe_header(cells: pd.DataFrame) -> str:
    """Quotes only a true header. A first row of data describes a patient, and may reach a log."""
    usual = (find_column(cells.columns, names) for names in USUAL_NAMES.values())
    recurs = any(name in set(cells[name]) for name in cells)
    if any(usual) and not recurs:
        return f"The header has {some(cells.columns, 20)}."
    return f"Is the first row, of {counted(cells.shape[1], 'cell')}, a header? If not, add one."
