"""What every layout is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core import limits
from labelaudit.core.errors import InputError, counted, some
from labelaudit.data.manifests import FORMATS, format_of
from labelaudit.data.manifests.frame import FrameTable
from labelaudit.data.manifests.labels import LabelColumn, plain_labels
from labelaudit.data.manifests.spelling import spelling_key
from labelaudit.data.manifests.table import Edits, Rendered, Table
from labelaudit.data.samples import NO_LABEL, Samples, Skipped, is_in, training_mask

# Stands in for the label of a sample that is only to be classified.
UNLABELLED = "?"


@dataclass(frozen=True)
class Dataset:
    name: str  # For messages.
    path: Path | None  # None for data in memory.
    root: Path  # Where the table's paths start.
    table: Table
    label_column: LabelColumn
    samples: Samples  # One for each row of the table.
    skipped: Skipped  # Those that the table alone rules out.
    columns: Mapping[str, str] = field(default_factory=dict)  # By role.
    has_patient_column: bool = False  # Or was told that there is none.
    notices: Sequence[str] = ()
    groups_are_guessed: bool = False  # From paths, so DICOM's patients come first.
    table_files: Sequence[Path] = ()  # If `path` is a folder of tables.

    @property
    def labelled(self) -> Samples:
        return self.samples[~np.isin(self.samples.rows, self.skipped.rows)]

    @property
    def is_folder(self) -> bool:
        """Whether it came as class folders, with no table."""
        return self.path is not None and self.path.is_dir() and not self.table_files

    @property
    def cleaned_suffix(self) -> str:
        """The usual suffix of the format in which `manifest` writes."""
        return FORMATS[self.table.suffix.lower()]

    def ignoring(self, labels: Sequence[str]) -> "Dataset":
        """With the rows of these labels skipped, in any spelling."""
        keys = {label: spelling_key(label) for label in pd.unique(self.samples.labels)}
        unwanted = {*map(spelling_key, labels)}
        ignored = is_in(self.samples.labels, [label for label in keys if keys[label] in unwanted])
        skipped = self.skipped.plus(self.samples.rows[ignored], "label ignored")
        absent = sorted(unwanted - {*keys.values()})
        notices = [f"No row has the label {some(absent)} to ignore."] if absent else []
        return replace(self, skipped=skipped, notices=[*self.notices, *notices])

    def training_only(self) -> "Dataset":
        others = self.samples.rows[~training_mask(self.samples)]
        return replace(self, skipped=self.skipped.plus(others, "held out"))

    def output(self, chosen: object, word: str, suffix: str | None = None) -> Path | None:
        """The chosen file, or else NAME.word.csv beside a dataset that is on disk."""
        if chosen:
            file = Path(str(chosen))
            if (format_of(file) or ".csv") != self.cleaned_suffix:
                raise InputError(f"{file} would be written as {self.table.suffix}. Name it so.")
            return file
        if self.path is None:
            return None
        path = self.path.resolve() if self.path.name in ("", "..") else self.path
        name = path.name if path.is_dir() else path.stem
        return path.with_name(f"{name}.{word}{suffix or self.table.suffix}")

    def describe(self) -> str:
        labels, groups = self.samples.labels, set(self.samples.groups) - {""}
        kinds = counted(len(set(labels) - {""}), "class", "es")
        if findings := self.label_column.findings:
            kinds = f"{counted(len(findings.names), 'finding')} ({some(findings.names, 30)})"
        counts = (
            f"{counted(len(labels), 'sample')}, {kinds}, "
            f"{counted(len(groups), 'group')}, {counted((labels == '').sum(), 'blank label')}."
        )
        columns = ", ".join(f"{role} = {name!r}" for role, name in self.columns.items())
        return f"Columns: {columns}. {counts}" if columns else counts

    def manifest(
        self, rows: Sequence[int], new_labels: Mapping[int, str] | None = None
    ) -> Rendered:
        """These rows as a manifest, in the form in which the user gave it."""
        return self.table.render(rows, self._edits(new_labels or {}))

    def frame(self, rows: Sequence[int], new_labels: Mapping[int, str]) -> pd.DataFrame:
        return self.table.frame(rows, self._edits(new_labels))

    def labels_after(self, new_labels: Mapping[int, str]) -> np.ndarray:
        labels = self.samples.labels.copy()
        labels[[*new_labels]] = [*new_labels.values()]
        return labels

    def rows_without(self, removed: Sequence[int]) -> list[int]:
        return np.delete(self.samples.rows, list(removed)).tolist()

    def _edits(self, new_labels: Mapping[int, str]) -> Edits:
        edits = {row: self.label_column.edit(row, label) for row, label in new_labels.items()}
        return {row: cells for row, cells in edits.items() if cells}


def with_own_manifest(
    path: Path,
    samples: Samples,
    file_names: Sequence[str] | None = None,
    unlabelled: str = NO_LABEL,
) -> Dataset:
    """A dataset that came without a manifest gets one, with paths that start at `path`."""
    paths = samples.ids if file_names is None else file_names
    columns = {"path": paths, "label": samples.labels, "split": samples.splits}
    columns |= {"group": samples.groups} if (samples.groups != "").any() else {}
    table = FrameTable(pd.DataFrame(columns, dtype=object))
    skipped = Skipped().plus(samples.rows[samples.labels == ""], unlabelled)
    labels = plain_labels(table.cells, "label")
    return Dataset(str(path), path, path, table, labels, samples, skipped)


def training_classes(dataset: Dataset, samples: Samples) -> np.ndarray:
    """Refuses a count of classes that cannot be audited."""
    classes = pd.unique(samples.labels[training_mask(samples)])
    if len(classes) < 2:
        found = f"only one class, {some(classes)}," if len(classes) else "no labelled samples"
        raise InputError(
            f"{dataset.name} has {found} in its usable training rows, and an audit needs two "
            "classes. For a manifest, check --label-column, and --blank-label if blank means "
            "negative."
        )
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"{dataset.name} has {len(classes):,} classes, over the limit of {limits.CLASSES:,}. "
            "Check --label-column."
        )
    return classes
