"""A table with a row for each sample."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError, counted
from labelaudit.core.options import LayoutOptions
from labelaudit.data.dataset import UNLABELLED, Dataset
from labelaudit.data.detection import not_image_labels
from labelaudit.data.find_groups import groups_in_paths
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
    plain_labels,
    read_labels,
)
from labelaudit.data.manifests.paths import resolve_paths
from labelaudit.data.manifests.spelling import merge_spellings, spelling_key
from labelaudit.data.manifests.table import Table
from labelaudit.data.manifests.views import ViewsTable, views_in
from labelaudit.data.pixels import Source
from labelaudit.data.pixels.memory import as_source
from labelaudit.data.pixels.sources import has_image_suffix
from labelaudit.data.samples import NO_LABEL, Samples, Skipped

_OPTIONS = ("annotator_columns", "blank_label", "group_column", "ignore_label", "label_column",
            "path_column", "root", "split_column")  # fmt: skip


@dataclass(frozen=True)
class _Files:
    """Where a table's images are."""

    table: Table  # With a row for each view, if its rows named folders of them.
    root: Path
    sources: Sequence[Source | None]
    places: Sequence[str] = ()  # Their paths below the root, if a search found them.
    studies: Sequence[str] = ()  # The folder of each view.
    notices: Sequence[str] = ()


def read_manifest(path: Path, options: LayoutOptions, *, labelled: bool = True) -> Dataset:
    return from_table(str(path), path, manifest_table(path, options), options, labelled=labelled)


def manifest_table(path: Path, options: LayoutOptions) -> Table:
    named = filter(None, (options.path_column, options.label_column))
    known = [*named, *USUAL_NAMES["path"], *USUAL_NAMES["label"]]
    return read_table(path, known, header_optional=True)


def refuse_options(path: Path, options: LayoutOptions, allowed: Collection[str]) -> None:
    """For a dataset that has no manifest."""
    for name in _OPTIONS:
        if name not in allowed and getattr(options, name):
            option = name.replace("_", "-")
            raise InputError(f"--{option} applies to manifests, and {path} is not one.")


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
    if table.cells.empty:
        raise InputError("there are no rows below the header.")
    columns = _choose_columns(table, options)
    files = _find_files(table, columns.get("path"), path, options)
    table, cells = files.table, files.table.cells
    column = plain_labels(pd.DataFrame({"label": UNLABELLED}, cells.index), "label")
    if labelled:
        column = read_labels(cells, options, [*columns.values(), *_flags(cells)])
        _refuse_masks(column.values)
    # Findings and votes have taken these two options in, cell by cell.
    if column.findings or column.is_consensus:
        options = replace(options, blank_label=None, ignore_label=())
    labels, notices = merge_spellings(_fill_blanks(column.values, options.blank_label))
    splits, split_columns = _splits(files, columns, column, options)
    # A `group` of train and test names no patients.
    columns = {role: own for role, own in columns.items() if own not in split_columns}
    columns |= {"split": ",".join(split_columns)} if split_columns else {}
    groups, found = _groups(files, columns, set(labels), options)
    ids = _ids(table, columns.get("path"))
    samples = Samples.of(ids, labels.tolist(), files.sources, splits, groups)
    skipped = Skipped().plus(samples.rows[samples.labels == ""], NO_LABEL)
    skipped = skipped.plus(samples.rows[samples.ids == ""], "no path")
    notices = [*table.notices, *files.notices, *notices, *found]
    columns["label"] = column.name
    dataset = Dataset(name, path, files.root, table, column, samples, skipped, columns)
    dataset = replace(dataset, notices=notices, groups_are_guessed="group" not in columns)
    return dataset.ignoring(options.ignore_label)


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
    files: _Files, columns: dict[str, str], labels: LabelColumn, options: LayoutOptions
) -> tuple[list[str] | None, list[str]]:
    """Each row's split, if there are any, and the columns that gave it."""
    if options.split_column == "":
        return None, []
    cells = files.table.cells
    taken = {*labels.columns, columns.get("path"), options.group_column}
    free = cells[[name for name in cells if name not in taken]]
    found: tuple[pd.Series, list[str]] | None
    if options.split_column:
        found = read_split_column(cells[columns["split"]]), [columns["split"]]
    elif not (found := splits_in_columns(free, columns.get("split"))):
        ids = cells[columns["path"]].tolist() if "path" in columns else []
        classes = set(labels.values)
        return splits_in_paths(ids, classes) or splits_in_paths(files.places, classes), []
    return merge_spellings(found[0])[0].tolist(), found[1]


def _groups(
    files: _Files, columns: dict[str, str], classes: set[str], options: LayoutOptions
) -> tuple[Sequence[str] | None, list[str]]:
    """Each row's group, if there are any, and a notice if no column gave them."""
    cells = files.table.cells
    if "group" in columns:
        return merge_spellings(cells[columns["group"]])[0].tolist(), []
    if options.group_column == "" or "path" not in columns:
        return None, []
    if files.studies:
        return files.studies, ["The views in one folder are a group."]
    found = groups_in_paths(cells[columns["path"]].tolist(), classes)
    found = found or groups_in_paths(files.places, classes)
    return (found[0], [found[1]]) if found else (None, [])


def _refuse_masks(labels: pd.Series) -> None:
    files = [*filter(has_image_suffix, labels.unique())]
    if labels.isin(files).mean() > 0.5:
        raise not_image_labels("its labels are files, so it", "segmentation")


def _choose_columns(table: Table, options: LayoutOptions) -> dict[str, str]:
    given = {
        "path": options.path_column,
        "split": options.split_column,
        "group": options.group_column,
    }
    # A column that the user has given one role is not guessed for another.
    taken = (options.label_column, *options.annotator_columns, *given.values())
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


def _find_files(
    table: Table, column: str | None, path: Path | None, options: LayoutOptions
) -> _Files:
    root = Path(options.root).expanduser() if options.root is not None else _own_folder(path)
    if column is None or not options.needs_images:
        return _Files(table, root, [None] * len(table.cells))
    ids = table.cells[column].tolist()
    if (embedded := table.images.get(column)) is not None:
        pairs = zip(ids, embedded, strict=True)
        return _Files(table, root, [root / i if e is None else as_source(e) for i, e in pairs])
    if root.suffix.lower() == ".npz":
        archive = read_medmnist(root, finding="0").samples
        images = dict(zip(archive.ids, archive.sources, strict=True))
        return _Files(table, root, [images.get(id_, root / id_) for id_ in ids])
    if not root.is_dir():
        raise InputError(f"--root {root} is not a folder.")
    near = options.root is None and path is not None
    found = resolve_paths(ids, table.file_names(column), root, near=near)
    files = _Files(table, found.root, found.paths, found.places, notices=found.notices)
    views = [*map(views_in, ids, found.paths)]
    return _with_views(files, found.paths, column, views) if any(views) else files


def _own_folder(path: Path | None) -> Path:
    return path if path and path.is_dir() else Path(path or "").parent


def _with_views(
    files: _Files, paths: Sequence[Path], column: str, views: Sequence[Sequence[str]]
) -> _Files:
    table, ids = ViewsTable(files.table, column, views), files.table.cells[column].tolist()
    sources = [paths[row] / view for row, view in zip(table.studies, table.views, strict=True)]
    places = [files.places[row] for row in table.studies] if files.places else []
    studies = [ids[row].rstrip("/\\") if views[row] else "" for row in table.studies]
    folders, pictures = sum(map(bool, views)), sum(map(len, views))
    notice = f"Read {counted(pictures, 'view')} in {counted(folders, 'folder')}, one sample each."
    return _Files(table, files.root, sources, places, studies, [*files.notices, notice])
