"""The user's table of numbers, with its rows matched to a dataset's.

Messages name columns by number and quote no cell, since they can reach a CI log.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.options import PathOrData, is_path
from labelaudit.data.dataset import Dataset
from labelaudit.data.manifests import format_of, read_table
from labelaudit.data.manifests.columns import USUAL_NAMES, find_column
from labelaudit.data.manifests.table import cell_text

_ROW_NUMBERS = ("column 1", "__index_level_0__")  # As pandas saves them in CSV and in Parquet.


def read_numbers(source: PathOrData, name: str, dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """A row for each of the dataset's, NaN where its id is missing, and any column names."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(_aligned(source, dataset), name, dataset)
    if is_path(source) and Path(source).suffix.lower() != ".npy":
        return _from_frame(_read_frame(Path(source), dataset), name, dataset)
    if dataset.is_folder:
        raise InputError(f"A folder's files have no order to match {name}. Give a table with ids.")
    try:
        if is_path(source):
            return np.load(source, mmap_mode="r", allow_pickle=False), []
        return np.asarray(source.detach().cpu() if hasattr(source, "detach") else source), []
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


def _from_frame(frame: pd.DataFrame, name: str, dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    id_column = find_column(frame.columns, _id_names(dataset))
    roles = [find_column(frame.columns, [own]) for own in ("label", *dataset.columns.values())]
    others = {id_column, *roles, _ROW_NUMBERS[1], *set(frame.columns[:1]) & set(_ROW_NUMBERS)}
    columns = {
        column: _floats(frame.iloc[:, place], f"Column {place + 1} of {name}")
        for place, column in enumerate(frame.columns)
        if column not in others
    }
    # A trailing separator adds an empty column.
    columns = {column: values for column, values in columns.items() if not np.isnan(values).all()}
    if not columns:
        raise InputError(f"{name} holds no numbers.")
    values = np.column_stack([*columns.values()])
    names = [*columns] if len(columns) == values.shape[1] else []
    if id_column is not None:
        return _by_id(values, frame[id_column].map(cell_text), name, dataset), names
    if dataset.is_folder:
        raise InputError(f"{name} needs an id column, since a folder's files have no order.")
    return values, names


def _floats(column: pd.Series, place: str) -> np.ndarray:
    """Of a column of numbers, of their text, or of lists of them."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float32, na_value=np.nan)
    present = column.dropna()
    try:
        if len(present) and not isinstance(present.iloc[0], str):
            rows = np.array(present.tolist(), np.float32)
        else:
            texts = [(text or "nan").replace(",", ".") for text in present]
            rows = np.array([t.split("|") for t in texts] if "|" in "".join(texts[:1]) else texts)
            rows = rows.astype(np.float32)
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"{place} is neither the ids nor numbers throughout. Correct its cells that are not "
            "plain numbers, or remove it."
        ) from None
    values = np.full((len(column), *rows.shape[1:]), np.nan, np.float32)
    values[column.notna()] = rows
    return values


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
