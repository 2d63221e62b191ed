"""Columns that say where, on what or by whom a sample was made."""

from collections.abc import Sequence

import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.data.dataset import Dataset
from labelaudit.data.manifests.columns import describe_header, find_column, simplified
from labelaudit.data.manifests.spelling import merge_spellings

_USUAL_WORDS = (
    "site", "center", "centre", "hospital", "institution", "clinic", "source", "scanner", "device",
    "manufacturer", "vendor", "camera", "annotator", "labeler", "labeller", "rater",
)  # fmt: skip
_USUAL_NAMES = {word + end for word in _USUAL_WORDS for end in ("", "id", "name", "model")}
_MOST_VALUES = 1_000
_MOST_NUMBERS = 20  # With more, a named column of numbers is a measure, such as an age.


def read_attributes(dataset: Dataset, by: Sequence[str]) -> pd.DataFrame:
    """The columns `by`, and any with a usual name, as text for each row. A "" turns those off."""
    cells, columns = dataset.table.cells, {}
    for name in filter(None, by):
        if (column := find_column(cells.columns, [name])) is None:
            raise InputError(
                f"--by: {dataset.name} has no column {name!r}. {describe_header(cells)}"
            )
        columns[column] = _values(cells[column])
        if (count := columns[column].nunique()) > _MOST_VALUES:
            raise InputError(
                f"--by: the column {column!r} has {count:,} values, over the limit of "
                f"{_MOST_VALUES:,}."
            )
    taken = {*dataset.label_column.columns, *dataset.columns.values()}
    for column in cells if "" not in by else ():
        if simplified(column) in _USUAL_NAMES and column not in taken:
            values = _values(cells[column])
            if 1 < values.nunique() <= min(_MOST_VALUES, len(cells) / 5):
                columns[column] = values
    return pd.DataFrame(columns, pd.RangeIndex(len(cells)), dtype=object)


def _values(column: pd.Series) -> pd.Series:
    values = merge_spellings(column)[0].reset_index(drop=True)
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
    is_measure = numbers.nunique() > _MOST_NUMBERS and numbers[values != ""].notna().all()
    if not is_measure or simplified(str(column.name)) in _USUAL_NAMES:
        return values
    return in_quartiles(numbers)


def in_quartiles(numbers: pd.Series) -> pd.Series:
    """Each number's quartile, as "20 to 35". NaN is blank."""
    parts = numbers.groupby((4 * numbers.rank(pct=True, method="min") - 1e-9) // 1)
    names = parts.transform("min").map("{:g} to ".format) + parts.transform("max").map(
        "{:g}".format
    )
    return names.astype(object).where(numbers.notna(), "")
