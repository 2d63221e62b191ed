"""A table with a row for each sample."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.core.settings import Settings
from labelaudit.data.dataset import UNLABELLED, Dataset, sample_table
from labelaudit.data.find_splits import (
    is_split_flag,
    read_split_column,
    splits_in_columns,
    splits_in_paths,
)
from labelaudit.data.layouts.medmnist import read_medmnist
from labelaudit.data.manifests import read_table
from labelaudit.data.manifests.columns import (
    USUAL_NAMES,
    choose_column,
    find_column,
    missing_column,
)
from labelaudit.data.manifests.labels import (
    merge_spellings,
    plain_labels,
    read_labels,
    spelling_key,
)
from labelaudit.data.manifests.paths import resolve_paths
from labelaudit.data.manifests.table import Table
from labelaudit.data.pixels import Source


def read_manifest(path: Path, settings: Settings, *, labelled: bool = True) -> Dataset:
    named = filter(None, (settings.path_column, settings.label_column))
    table = read_table(path, [*named, *USUAL_NAMES["path"], *USUAL_NAMES["label"]])
    try:
        return _dataset(path, table, settings, labelled)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _dataset(path: Path, table: Table, settings: Settings, labelled: bool) -> Dataset:
    cells = table.cells
    if cells.empty:
        raise InputError("there are no rows below the header.")
    columns = _choose_columns(table, settings)
    labels = plain_labels(pd.DataFrame({"label": UNLABELLED}, cells.index), "label")
    if labelled:
        labels = read_labels(cells, settings.label_column, [*columns.values(), *_flags(cells)])
    values, notices = merge_spellings(_fill_blanks(labels.values, settings.blank_label))
    blank = pd.Series("", cells.index, dtype=object)
    ids, groups = (cells.get(columns.get(role), blank) for role in ("path", "group"))
    splits = blank
    if settings.split_column:
        splits = read_split_column(cells[columns["split"]])
    elif settings.split_column is None:
        taken = {*labels.columns, columns.get("path"), settings.group_column}
        free = cells[[name for name in cells if name not in taken]]
        if found := splits_in_columns(free, columns.get("split")):
            splits, columns["split"] = found[0], ",".join(found[1])
            if columns.get("group") in found[1]:  # A `group` of train and test is no patient.
                groups = blank
                del columns["group"]
        elif in_paths := splits_in_paths(ids.tolist(), set(values)):
            splits = pd.Series(in_paths, dtype=object)
    root = Path(settings.root).expanduser() if settings.root is not None else path.parent
    sources: Sequence[Source | None] = [None] * len(cells)
    if settings.needs_images:
        sources = _sources(table, columns["path"], root)
    if "path" not in columns or columns["path"] in table.images:
        ids = ids.where((ids != "") & ~ids.duplicated(keep=False), cells.index.astype(str))
    splits, groups = merge_spellings(splits)[0], merge_spellings(groups)[0]
    samples = sample_table(ids.tolist(), values.tolist(), splits.tolist(), sources, groups.tolist())
    ignored = {spelling_key(label) for label in settings.ignore_label}
    keys = {label: spelling_key(label) for label in values.unique()}
    samples.loc[values.map(keys).isin(ignored), "skip"] = "label ignored"
    if absent := ignored - set(keys.values()):
        notices.append(f"No row has the label {some(sorted(absent))} to ignore.")
    samples.loc[ids == "", "skip"] = "no path"
    notices = [*table.notices, *notices]
    return Dataset(path, root, samples, table, labels, columns | {"label": labels.name}, notices)


def _choose_columns(table: Table, settings: Settings) -> dict[str, str]:
    given = {
        "path": settings.path_column,
        "split": settings.split_column,
        "group": settings.group_column,
    }
    # A column that the user has given one role is not guessed for another.
    taken = (settings.label_column, *given.values())
    chosen = {
        role: column
        for role, name in given.items()
        if (column := choose_column(table.cells, role, name, taken))
    }
    if settings.path_column is None and table.images:
        # An embedded image beats a path, but an embedded mask or checksum does not.
        embedded = find_column(table.images, USUAL_NAMES["path"])
        chosen["path"] = embedded or chosen.get("path") or next(iter(table.images))
    if "path" not in chosen and settings.needs_images:
        raise missing_column(table.cells, "path")
    return chosen


def _flags(cells: pd.DataFrame) -> Collection[str]:
    """Columns such as `is_test` are not one-hot classes, though a lone `train` may be."""
    flags = [name for name in cells if is_split_flag(cells[name])]
    return [] if [name.lower() for name in flags] == ["train"] else flags


def _fill_blanks(labels: pd.Series, blank_label: str | None) -> pd.Series:
    if blank_label is None:
        return labels
    same = (label for label in labels.unique() if spelling_key(label) == spelling_key(blank_label))
    return labels.replace("", next(same, blank_label))


def _sources(table: Table, column: str, root: Path) -> Sequence[Source | None]:
    ids = table.cells[column].tolist()
    if (embedded := table.images.get(column)) is not None:
        return [content or root / id_ for id_, content in zip(ids, embedded, strict=True)]
    if root.suffix.lower() == ".npz":
        images = read_medmnist(root, finding="0").samples.set_index("id")["source"].to_dict()
        return [images.get(id_, root / id_) for id_ in ids]
    if not root.is_dir():
        raise InputError(f"--root {root} is not a folder.")
    return resolve_paths(ids, table.file_names(column), root)
