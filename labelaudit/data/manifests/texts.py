"""Whole columns as text. A call for each cell would take longer than parsing the file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.data.manifests.table import cell_text


def column_texts(values: Sequence[Any]) -> list[str]:
    kinds = {*map(type, values)}
    if kinds == {str} and "\0" not in "".join(values):
        return [*map(str.strip, values)]
    if kinds == {int}:
        texts = {number: str(number) for number in {*values}}
        return [*map(texts.__getitem__, values)]
    return [*map(cell_text, values)]


def as_cells(columns: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    texts = {
        name: np.fromiter(column_texts(values), object, len(values))
        for name, values in columns.items()
    }
    return pd.DataFrame(texts, dtype=object, copy=False)
