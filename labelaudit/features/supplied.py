"""The user's own embeddings or out-of-sample probabilities, in place of images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.options import Runtime, SuppliedVectors, is_path
from labelaudit.core.vectors import Selection, VectorFile, Vectors
from labelaudit.data import Dataset
from labelaudit.data.contents import Content, Contents, read_contents
from labelaudit.data.numbers import read_numbers
from labelaudit.data.pixels.identity import array_digests
from labelaudit.data.samples import Samples
from labelaudit.features.values import Embeddings, Probabilities, SuppliedFeatures

_FEWEST_LEVELS = 12
_CHECKED_ROWS = 5_000


def read_supplied(
    dataset: Dataset, samples: Samples, supplied: SuppliedVectors, runtime: Runtime
) -> tuple[SuppliedFeatures, Contents]:
    name = str(supplied.source) if is_path(supplied.source) else f"the array of {supplied.kind}"
    values, columns, notices = read_numbers(supplied.source, name, dataset)
    for notice in notices:
        runtime.progress.note(notice)
    if columns and sorted(columns) == sorted(supplied.columns):
        values, columns = values[:, [*map(columns.index, supplied.columns)]], [*supplied.columns]
    embeddings = supplied.kind == "embeddings"
    vectors = _as_vectors(values if embeddings or values.ndim != 1 else values[:, None], name)
    if vectors.shape[0] != len(dataset.samples):
        raise InputError(
            f"{dataset.name} has {len(dataset.samples):,} rows, and {name} has {len(values):,} "
            "rows. Give one for each, in the same order, or an id column. A CSV needs a header."
        )
    if is_path(supplied.source) and isinstance(values, np.memmap) and values.flags.c_contiguous:
        file = Path(supplied.source).open("rb", buffering=0)  # noqa: SIM115
        vectors = VectorFile(file, values.dtype, vectors.shape, values.offset)
    vectors = vectors if embeddings else _LogProbabilities(name, vectors)
    contents = read_contents(samples.rows, runtime, lambda rows: _contents(vectors, rows))
    usable = samples[contents.problems == ""]
    checked = usable[np.random.default_rng(0).permutation(len(usable))[:_CHECKED_ROWS]]
    (_refuse_labels if embeddings else _refuse_votes)(name, vectors[checked.rows], checked.labels)
    kind = Embeddings if embeddings else Probabilities
    blocks = [(vectors.shape[1], 1.0)]
    return kind(Selection(vectors, samples.rows), blocks, contents.hashes, [*columns]), contents


def _as_vectors(values: np.ndarray, name: str) -> Vectors:
    if values.ndim != 2 or not values.shape[1] or values.dtype.kind not in "biuf":
        raise InputError(f"Cannot use {name}: it is {values.dtype} {values.shape}, not a table.")
    return values


def _contents(vectors: Vectors, rows: Sequence[int]) -> list[Content]:
    block = vectors[np.array(rows)]
    found = zip(array_digests(block), np.isfinite(block).all(axis=1).tolist(), strict=True)
    return [(digest.hex(), "", "" if finite else "no finite vector") for digest, finite in found]


class _LogProbabilities:
    def __init__(self, name: str, probabilities: Vectors) -> None:
        self._name, self._probabilities = name, probabilities
        self.shape = (probabilities.shape[0], max(2, probabilities.shape[1]))

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        values = self._probabilities[rows]
        if values.shape[1] == 1:
            values = np.hstack([1 - values, values])
        if (values < -1e-6).any() or (np.abs(values.sum(axis=1) - 1) > 0.05).any():
            raise InputError(
                f"Each row of {self._name} must sum to 1, as probabilities do. "
                "Pass logits or features with --embeddings."
            )
        return np.log(values.clip(0) + 1e-6, dtype=np.float32)


def _refuse_labels(name: str, vectors: np.ndarray, labels: np.ndarray) -> None:
    """A copy of the labels among the features would make every label look right."""
    values = pd.DataFrame(vectors.astype(np.float32))
    by_class = values.groupby(labels)
    copied = (by_class.min() == by_class.max()).all() & (values.min() < values.max())
    if copied.any() and len(labels) >= 10 * by_class.ngroups:
        raise InputError(f"Feature {copied.argmax() + 1} of {name} repeats the labels. Remove it.")


def _refuse_votes(name: str, logits: np.ndarray, labels: np.ndarray) -> None:
    """A model that hardly grades its doubt would have its own mistakes taken for wrong labels."""
    runners_up = np.sort(logits, axis=1)[:, -2]
    if len(np.unique(runners_up)) < min(_FEWEST_LEVELS, len(labels) / 5):
        raise InputError(
            f"The probabilities in {name} take too few values to tell the model's mistakes from "
            "wrong labels. Give unrounded ones, not predictions or votes, or use --embeddings."
        )
