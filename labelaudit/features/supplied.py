"""The user's own embeddings or out-of-sample probabilities, in place of images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.manifests import read_table
from labelaudit.data.manifests.columns import USUAL_NAMES, find_column
from labelaudit.data.pixels.sources import array_digests
from labelaudit.data.roster import Roster
from labelaudit.features.vectors import VectorFile, Vectors

_FEWEST_LEVELS = 12


def identify_vectors(
    dataset: Dataset, roster: Roster, settings: Settings, order: Sequence[str] = ()
) -> tuple[Vectors, list[str]]:
    """Reads them, and enters them in the roster in place of images.

    Also gives a table's column names. Columns with the names in `order` are put in that order.
    """
    file = Path(settings.embeddings or settings.probs or "")
    if file.suffix.lower() == ".npy":
        values, names = _from_array(file, dataset), []
    else:
        table = _from_table(file, dataset)
        table = table[list(order)] if sorted(order) == sorted(table.columns) else table
        values, names = table.to_numpy(), table.columns.tolist()
    vectors = _checked(values, file, dataset, probabilities=settings.probs is not None)

    def identities(rows: Sequence[int]) -> list[tuple[str, str, str]]:
        block = vectors[np.array(rows)]
        found = zip(array_digests(block), np.isfinite(block).all(axis=1).tolist(), strict=True)
        return [
            (digest.hex(), "", "" if finite else "no finite vector") for digest, finite in found
        ]

    roster.identify(roster.samples.index.to_series(), identities)
    usable = roster.samples[roster.samples["skip"] == ""]
    refuse = _refuse_labels if settings.embeddings else _refuse_votes
    refuse(file, vectors, usable.sample(min(len(usable), 5_000), random_state=0))
    return vectors, names


class _LogProbabilities:
    def __init__(self, path: Path, probabilities: Vectors) -> None:
        self._path, self._probabilities = path, probabilities
        self.shape = (probabilities.shape[0], max(2, probabilities.shape[1]))

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        values = self._probabilities[rows]
        if values.shape[1] == 1:
            values = np.hstack([1 - values, values])
        if (values < -1e-6).any() or (np.abs(values.sum(axis=1) - 1) > 0.05).any():
            raise InputError(
                f"{self._path} does not hold probabilities: each row must sum to 1. "
                "Pass logits or features with --embeddings."
            )
        return np.log(values.clip(0) + 1e-6, dtype=np.float32)


def _refuse_labels(path: Path, vectors: Vectors, samples: pd.DataFrame) -> None:
    """A copy of the labels among the features would make every label look right."""
    values = pd.DataFrame(vectors[samples.index.to_numpy()].astype(np.float32))
    by_class = values.groupby(samples["label"].to_numpy())
    copied = (by_class.min() == by_class.max()).all() & (values.min() < values.max())
    if copied.any() and len(samples) >= 10 * by_class.ngroups:
        raise InputError(f"Feature {copied.argmax() + 1} of {path} repeats the labels. Remove it.")


def _refuse_votes(path: Path, logits: Vectors, samples: pd.DataFrame) -> None:
    """A model that hardly grades its doubt would have its own mistakes taken for wrong labels."""
    runners_up = np.sort(logits[samples.index.to_numpy()], axis=1)[:, -2]
    if len(np.unique(runners_up)) < min(_FEWEST_LEVELS, len(samples) / 5):
        raise InputError(
            f"The probabilities in {path} take too few values to tell the model's mistakes from "
            "wrong labels. Give unrounded ones, not predictions or votes, or use --embeddings."
        )


def _checked(vectors: np.ndarray, path: Path, dataset: Dataset, *, probabilities: bool) -> Vectors:
    if vectors.ndim == 1 and probabilities:
        vectors = vectors[:, None]
    if vectors.ndim != 2 or not vectors.shape[1] or vectors.dtype.kind not in "biuf":
        raise InputError(f"{path} is not a table: {vectors.dtype} {vectors.shape}.")
    if len(vectors) != (rows := len(dataset.table.cells)):
        raise InputError(
            f"{path} has {len(vectors):,} rows and {dataset.path} has {rows:,}. "
            "Give one row for each, in the same order, or an id column. A CSV needs a header."
        )
    table: Vectors = vectors
    if isinstance(vectors, np.memmap) and vectors.flags.c_contiguous:
        table = VectorFile(
            path.open("rb", buffering=0), vectors.dtype, vectors.shape, vectors.offset
        )
    return _LogProbabilities(path, table) if probabilities else table


def _from_array(path: Path, dataset: Dataset) -> np.ndarray:
    if dataset.path.is_dir():
        raise InputError(f"A folder's files have no order to match {path}. Give a table with ids.")
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as a NumPy array: {error}") from None


def _from_table(path: Path, dataset: Dataset) -> pd.DataFrame:
    """A row for each row of the dataset; all NaN where the table has none for its id."""
    id_names = [*filter(None, [dataset.columns.get("path")]), *USUAL_NAMES["path"]]
    cells = read_table(path, id_names).cells
    id_column = find_column(cells.columns, id_names)
    roles = (find_column(cells.columns, [name]) for name in ("label", *dataset.columns.values()))
    counter = [name for name in cells.columns[:1] if name == "column 1"]  # pandas' row index.
    numbers = cells.drop(columns=[*filter(None, {id_column, *roles}), *counter])
    numbers = numbers.loc[:, numbers.ne("").any()]  # A trailing separator adds an empty column.
    if numbers.empty:
        raise InputError(f"{path} holds no numbers.")
    try:
        if numbers.shape[1] == 1:  # Parquet's list column.
            numbers = numbers.iloc[:, 0].str.split("|", expand=True)
        texts = numbers.replace("", "nan").map(lambda text: text.replace(",", "."))
        vectors = pd.DataFrame(texts.to_numpy(np.float32), columns=texts.columns.astype(str))
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path} must hold only ids and numbers: {error}.") from None
    if id_column is None and dataset.path.is_dir():
        raise InputError(f"{path} needs an id column, since a folder's files have no order.")
    if id_column is None:
        return vectors
    by_id = vectors.set_axis(pd.Index(cells[id_column]))
    by_id = by_id[~by_id.reset_index().duplicated().to_numpy()]
    if by_id.index.has_duplicates:
        raise InputError(f"{path} has several different rows for one id. Keep one of each.")
    if not by_id.index.isin(dataset.samples["id"]).any():
        raise InputError(
            f"{path} has none of the ids of {dataset.path}: it has {by_id.index[0]!r}, "
            f"and that has {dataset.samples['id'].iloc[0]!r}."
        )
    return by_id.reindex(dataset.samples["id"].reindex(dataset.table.cells.index))
