"""The user's table of numbers, with its rows matched to a dataset's.

Messages name columns by number and quote no cell, since they can reach a CI log.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.options import PathOrData, is_path
from labelaudit.data.dataset import Dataset
from labelaudit.data.manifests import format_of, read_table
from labelaudit.data.manifests.columns import USUAL_NAMES, find_column
from labelaudit.data.manifests.table import cell_text

_MOST_GAPS = 0.2
_ROW_NUMBERS = ("column 1", "__index_level_0__")  # As pandas saves them in CSV and in Parquet.


class Numbers(NamedTuple):
    values: np.ndarray  # A row for each of the dataset's, with NaN where one is missing.
    columns: Sequence[str] = ()
    notices: Sequence[str] = ()


def read_numbers(source: PathOrData, name: str, dataset: Dataset) -> Numbers:
    if isinstance(source, pd.DataFrame):
        return _from_frame(_aligned(source, dataset), name, dataset)
    if is_path(source) and Path(source).suffix.lower() != ".npy":
        return _from_frame(_read_frame(Path(source), dataset), name, dataset)
    if dataset.is_folder:
        raise InputError(f"A folder's files have no order to match {name}. Give a table with ids.")
    try:
        if is_path(source):
            return Numbers(np.load(source, mmap_mode="r", allow_pickle=False))
        return Numbers(np.asarray(source.detach().cpu() if hasattr(source, "detach") else source))
    except (OSError, ValueError, TypeError, EOFError) as error:
        cause = getattr(error, "strerror", None) or "it is not an array of numbers"
        raise InputError(f"Cannot read {name} as a NumPy array: {cause}.") from None


def _id_names(dataset: Dataset) -> list[str]:
    return [*filter(None, [dataset.columns.get("path")]), *USUAL_NAMES["path"]]


def _read_frame(path: Path, dataset: Dataset) -> pd.DataFrame:
    if format_of(path) == ".parquet" and path.is_file():
        from labelaudit.data.manifests.arrow import open_parquet

        with open_parquet(path) as file:
            return file.read().to_pandas(ignore_metadata=True)
    return read_table(path, _id_names(dataset)).cells


def _aligned(frame: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Two DataFrames with the same index match by it, as everywhere in pandas."""
    own = dataset.table.index
    if dataset.path is None and frame.index.is_unique and own.isin(frame.index).all():
        return frame.loc[own].reset_index(drop=True).rename(columns=str)
    is_id = find_column([str(frame.index.name)], _id_names(dataset))
    return frame.reset_index(drop=not is_id).rename(columns=str)


def _from_frame(frame: pd.DataFrame, name: str, dataset: Dataset) -> Numbers:
    id_column = find_column(frame.columns, _id_names(dataset))
    roles = [find_column(frame.columns, [own]) for own in ("label", *dataset.columns.values())]
    others = {id_column, *roles, _ROW_NUMBERS[1], *set(frame.columns[:1]) & set(_ROW_NUMBERS)}
    read = {
        place + 1: _floats(frame.iloc[:, place], f"Column {place + 1} of {name}")
        for place, column in enumerate(frame.columns)
        if column not in others
    }
    texts = ", ".join(str(number) for number, values in read.items() if values is None)
    notices = [f"Left out the columns of text in {name}: {texts}."] if texts else []
    # A trailing separator adds an empty column.
    columns = {
        frame.columns[number - 1]: values
        for number, values in read.items()
        if values is not None and not np.isnan(values).all()
    }
    if not columns:
        raise InputError(f"{name} holds no numbers.")
    values = np.column_stack([*columns.values()])
    names = [*columns] if len(columns) == values.shape[1] else []
    _refuse_gaps(read, name)
    if id_column is not None:
        values = _by_id(values, frame[id_column].map(cell_text), name, dataset)
    elif dataset.is_folder:
        raise InputError(f"{name} needs an id column, since a folder's files have no order.")
    return Numbers(values, names, notices)


def _refuse_gaps(read: Mapping[int, np.ndarray | None], name: str) -> None:
    """A row with a gap is skipped, so one patchy column could cost most of the rows."""
    gaps = {
        number: np.isnan(values.reshape(len(values), -1)).any(axis=1).mean()
        for number, values in read.items()
        if values is not None and not np.isnan(values).all()
    }
    worst = max(gaps, key=gaps.__getitem__)
    if gaps[worst] - min(gaps.values()) > _MOST_GAPS:
        raise InputError(
            f"Column {worst} of {name} has no number in {gaps[worst]:.0%} of its rows. Fill it "
            "in, or remove it."
        )


def _floats(column: pd.Series, place: str) -> np.ndarray | None:
    """Of a column of numbers, of their text, or of lists of them. None for other text."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float32, na_value=np.nan)
    present = column.dropna()
    with suppress(ValueError, TypeError, AttributeError):
        if len(present) and pd.api.types.is_list_like(present.iloc[0]):
            rows = np.array(present.tolist(), np.float32)
        else:
            texts = [(text or "nan").replace(",", ".") for text in present]
            rows = np.array([t.split("|") for t in texts] if "|" in "".join(texts[:1]) else texts)
        values = np.full((len(column), *rows.shape[1:]), np.nan, np.float32)
        values[column.notna()] = rows.astype(np.float32, copy=False)
        return values
    return _among_text(column.map(cell_text).astype(object), place)


def _among_text(texts: pd.Series, place: str) -> np.ndarray | None:
    """Numbers with gaps such as `n/a`. A cell with a digit in it may be a mistyped number."""
    texts = texts.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    texts = texts.str.strip("[]").str.replace(r",\s+", "|", regex=True).str.replace(",", ".")
    parts = texts.str.split("|", expand=True).apply(pd.to_numeric, errors="coerce")
    numbers = parts.to_numpy(np.float32, na_value=np.nan)
    is_gap = ~texts.str.contains(r"\d").to_numpy(bool) | texts.str.startswith("#").to_numpy(bool)
    is_number = ~np.isnan(numbers[:, 0])
    if is_number.sum() <= (~is_number & (texts != "")).sum():
        return None
    if (odd := np.isnan(numbers).any(axis=1) & ~is_gap).any():
        raise InputError(
            f"{place} is not a plain number, or as many as the others have, in row "
            f"{odd.argmax() + 1}. Correct it, or remove the column."
        )
    return numbers


def _by_id(values: np.ndarray, ids: pd.Series, name: str, dataset: Dataset) -> np.ndarray:
    table = pd.DataFrame(values, pd.Index(ids, object))
    if table.index.has_duplicates:
        table = table[~table.reset_index(names="id").duplicated().to_numpy()]
    if table.index.has_duplicates:
        raise InputError(f"{name} has several different rows for one id. Keep one of each.")
    if not table.index.isin(dataset.samples.ids).any():
        raise InputError(
            f"The column {ids.name!r} of {name} has none of the ids of {dataset.name}. Spell them "
            "as its paths, with the same folders and extensions."
        )
    return table.reindex(dataset.samples.ids).to_numpy()
