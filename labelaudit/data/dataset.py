"""The table of samples that every layout is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError, counted
from labelaudit.data.manifests.frame import FrameTable
from labelaudit.data.manifests.labels import Labels, plain_labels
from labelaudit.data.manifests.table import Table
from labelaudit.data.pixels import Source
from labelaudit.data.splits import is_test, training_splits

# Stands in for the label of a sample that is only to be classified.
UNLABELLED = "?"


@dataclass(frozen=True)
class Dataset:
    """`samples` has a row for each row of `table`, under the same number.

    Its columns are id, label, split, group, training, source, and skip: the reason, if any, why
    the row cannot be scored.
    """

    path: Path
    root: Path
    samples: pd.DataFrame
    table: Table
    labels: Labels
    columns: Mapping[str, str] = field(default_factory=dict)
    notices: Sequence[str] = ()

    def training_only(self) -> "Dataset":
        return replace(self, samples=self.samples[learnt_from(self.samples)])

    def beside(self, word: str, suffix: str | None = None) -> Path:
        """NAME.word.csv, or the manifest's own suffix, next to the dataset."""
        path = self.path.resolve() if self.path.name in ("", "..") else self.path
        name = path.name if path.is_dir() else path.stem
        return path.with_name(f"{name}.{word}{suffix or self.table.suffix}")

    def check_suffix(self, output: Path) -> None:
        if (output.suffix.lower() in (".parquet", ".pq")) != (self.table.suffix == ".parquet"):
            raise InputError(f"{output} would be written as {self.table.suffix}. Name it so.")

    def describe(self) -> str:
        labels, groups = self.samples["label"], set(self.samples["group"]) - {""}
        counts = (
            f"{counted(len(labels), 'sample')}, {counted(len(set(labels) - {''}), 'class', 'es')}, "
            f"{counted(len(groups), 'group')}, {counted((labels == '').sum(), 'blank label')}."
        )
        columns = ", ".join(f"{role} = {name!r}" for role, name in self.columns.items())
        return f"Columns: {columns}. {counts}" if columns else counts

    def manifest(self, rows: Sequence[int], new_labels: Mapping[int, str] | None = None) -> bytes:
        """These rows as a manifest, in the form in which the user gave it."""
        edits = {row: self.labels.edit(row, label) for row, label in (new_labels or {}).items()}
        return self.table.render(rows, edits)


def learnt_from(samples: pd.DataFrame) -> pd.Series:
    """The training rows. Without any, the validation rows; the test rows only if they are all."""
    if samples["training"].any():
        return samples["training"]
    test = samples["split"].isin([*filter(is_test, samples["split"].unique())])
    return ~test | test.all()


def sample_table(
    ids: Sequence[str],
    labels: Sequence[str],
    splits: Sequence[str],
    sources: Sequence[Source | None],
    groups: Sequence[str] | str = "",
) -> pd.DataFrame:
    columns = {"id": ids, "label": labels, "split": splits, "group": groups}
    samples = pd.DataFrame(columns, dtype=object)
    samples["training"] = samples["split"].isin(training_splits(samples["split"].unique()))
    samples["source"] = np.fromiter(sources, object, len(sources))
    samples["skip"] = samples["label"].map(lambda label: "" if label else "no label").astype(object)
    return samples


def with_own_manifest(
    path: Path, samples: pd.DataFrame, file_names: Sequence[str] | None = None
) -> Dataset:
    """A dataset that came without a manifest gets one, with paths that start at `path`."""
    columns = {
        "path": samples["id"].tolist() if file_names is None else file_names,
        "label": samples["label"].tolist(),
        "split": samples["split"].tolist(),
    }
    table = FrameTable(pd.DataFrame(columns, dtype=object))
    return Dataset(path, path, samples, table, plain_labels(table.cells, "label"))
