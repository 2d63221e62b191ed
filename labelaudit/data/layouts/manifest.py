"""A table with a row for each sample."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.core.options import LayoutOptions
from labelaudit.data.dataset import UNLABELLED, Dataset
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
    LabelColumn,
    merge_spellings,
    plain_labels,
    read_labels,
    spelling_key,
)
from labelaudit.data.manifests.paths import resolve_paths
from labelaudit.data.manifests.table import Table
from labelaudit.data.pixels import Source
from labelaudit.data.pixels.memory import as_source
from labelaudit.data.samples import NO_LABEL, Samples, Skipped, is_in


def read_manifest(path: Path, options: LayoutOptions, *, labelled: bool = True) -> Dataset:
    named = filter(None, (options.path_column, options.label_column))
    table = read_table(path, [*named, *USUAL_NAMES["path"], *USUAL_NAMES["label"]])
    return from_table(str(path), path, table, options, labelled=labelled)


def from_table(
    name: str, path: Path | None, table: Table, options: LayoutOptions, *, labelled: bool
) -> Dataset:
    try:
        return _dataset(name, path, table, options, labelled)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _dataset(
    name: str, path: Path | None, table: Table, options: LayoutOptions, labelled: bool
) -> Dataset:
    cells = table.cells
    if cells.empty:
        raise InputError("there are no rows below the header.")
    columns = _choose_columns(table, options)
    column = plain_labels(pd.DataFrame({"label": UNLABELLED}, cells.index), "label")
    if labelled:
        column = read_labels(cells, options.label_column, [*columns.values(), *_flags(cells)])
    labels, notices = merge_spellings(_fill_blanks(column.values, options.blank_label))
    splits, split_columns = _splits(cells, columns, column, options)
    # A `group` of train and test names no patients.
    columns = {role: own for role, own in columns.items() if own not in split_columns}
    columns |= {"split": ",".join(split_columns)} if split_columns else {}
    groups = merge_spellings(cells[columns["group"]])[0].tolist() if "group" in columns else None
    root = Path(options.root).expanduser() if options.root is not None else Path(path or "").parent
    sources = (
        _sources(table, columns["path"], root) if options.needs_images else [None] * len(cells)
    )
    samples = Samples.of(_ids(table, columns.get("path")), labels.tolist(), sources, splits, groups)
    skipped, absent = _unscorable(samples, options.ignore_label)
    notices += [f"No row has the label {some(absent)} to ignore."] if absent else []
    columns["label"], notices = column.name, [*table.notices, *notices]
    return Dataset(name, path, root, table, column, samples, skipped, columns, notices=notices)


def _ids(table: Table, column: str | None) -> list[str]:
    """A row with no path of its own goes by its index, or if that repeats, by its number."""
    if column is not None and column not in table.images:
        return table.cells[column].tolist()
    ids = [*map(str, table.index if table.index.is_unique else table.cells.index)]
    if column is None:
        return ids
    paths = table.cells[column]
    return paths.where((paths != "") & ~paths.duplicated(keep=False), ids).tolist()


def _splits(
    cells: pd.DataFrame, columns: dict[str, str], labels: LabelColumn, options: LayoutOptions
) -> tuple[list[str] | None, list[str]]:
    """Each row's split, if there are any, and the columns that gave it."""
    if options.split_column == "":
        return None, []
    taken = {*labels.columns, columns.get("path"), options.group_column}
    free = cells[[name for name in cells if name not in taken]]
    found: tuple[pd.Series, list[str]] | None
    if options.split_column:
        found = read_split_column(cells[columns["split"]]), [columns["split"]]
    elif not (found := splits_in_columns(free, columns.get("split"))):
        ids = cells[columns["path"]].tolist() if "path" in columns else []
        return splits_in_paths(ids, set(labels.values)), []
    return merge_spellings(found[0])[0].tolist(), found[1]


def _unscorable(samples: Samples, ignore: Sequence[str]) -> tuple[Skipped, list[str]]:
    """The rows that the table alone rules out, and the ignored labels that no row has."""
    keys = {label: spelling_key(label) for label in pd.unique(samples.labels)}
    unwanted = {*map(spelling_key, ignore)}
    ignored = is_in(samples.labels, [label for label in keys if keys[label] in unwanted])
    skipped = Skipped().plus(samples.rows[samples.labels == ""], NO_LABEL)
    skipped = skipped.plus(samples.rows[ignored], "label ignored")
    absent = sorted(unwanted - {*keys.values()})
    return skipped.plus(samples.rows[samples.ids == ""], "no path"), absent


def _choose_columns(table: Table, options: LayoutOptions) -> dict[str, str]:
    given = {
        "path": options.path_column,
        "split": options.split_column,
        "group": options.group_column,
    }
    # A column that the user has given one role is not guessed for another.
    taken = (options.label_column, *given.values())
    chosen = {
        role: column
        for role, name in given.items()
        if (column := choose_column(table.cells, role, name, taken))
    }
    if options.path_column is None and table.images:
        # An embedded image beats a path, but an embedded mask or checksum does not.
        embedded = find_column(table.images, USUAL_NAMES["path"])
        chosen["path"] = embedded or chosen.get("path") or next(iter(table.images))
    if "path" not in chosen and options.needs_images:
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
        pairs = zip(ids, embedded, strict=True)
        return [root / id_ if image is None else as_source(image) for id_, image in pairs]
    if root.suffix.lower() == ".npz":
        archive = read_medmnist(root, finding="0").samples
        images = dict(zip(archive.ids, archive.sources, strict=True))
        return [images.get(id_, root / id_) for id_ in ids]
    if not root.is_dir():
        raise InputError(f"--root {root} is not a folder.")
    return resolve_paths(ids, table.file_names(column), root)
