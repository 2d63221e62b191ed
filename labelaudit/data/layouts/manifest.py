"""A table with a row for each sample."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.core.settings import Settings
from labelaudit.data.dataset import UNLABELLED, Dataset, sample_table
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
from labelaudit.data.splits import are_splits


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
        labels = read_labels(cells, settings.label_column, list(columns.values()))
    values, notices = merge_spellings(_fill_blanks(labels.values, settings.blank_label))
    blank = pd.Series("", cells.index, dtype=object)
    ids, splits, groups = (cells.get(columns.get(r), blank) for r in ("path", "split", "group"))
    if "split" not in columns and settings.split_column is None:
        splits = _splits_in_paths(ids)
    root = Path(settings.root).expanduser() if settings.root is not None else path.parent
    sources: Sequence[Source | None] = [None] * len(cells)
    if settings.needs_images:
        sources = _sources(ids.tolist(), table.images.get(columns["path"]), root)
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
    return Dataset(path, root, samples, table, labels, columns | {"label": labels.name}, notices)


def _choose_columns(table: Table, settings: Settings) -> dict[str, str]:
    given = {
        "path": settings.path_column,
        "split": settings.split_column,
        "group": settings.group_column,
    }
    names = list(table.cells.columns)
    # A column that the user has given one role is not guessed for another.
    free = [name for name in names if name not in (settings.label_column, *given.values())]
    chosen = {
        role: column
        for role, name in given.items()
        if (column := choose_column(free if name is None else names, role, name))
    }
    if settings.path_column is None and table.images:
        # An embedded image beats a path, but an embedded mask or checksum does not.
        embedded = find_column(table.images, USUAL_NAMES["path"])
        chosen["path"] = embedded or chosen.get("path") or next(iter(table.images))
    if settings.split_column is None and "split" not in chosen:
        # Under whatever name, since cleaning a test split by mistake inflates its scores.
        found = (name for name in free if are_splits(set(table.cells[name].unique()) - {""}))
        chosen |= {"split": name} if (name := next(found, None)) else {}
    if "path" not in chosen and settings.needs_images:
        raise missing_column(names, "path")
    return chosen


def _fill_blanks(labels: pd.Series, blank_label: str | None) -> pd.Series:
    if blank_label is None:
        return labels
    same = (label for label in labels.unique() if spelling_key(label) == spelling_key(blank_label))
    return labels.replace("", next(same, blank_label))


def _splits_in_paths(ids: pd.Series) -> pd.Series:
    """The first level of folders that can only be splits, as in data/train/ and data/test/."""
    folders = (id_.replace("\\", "/").split("/")[:-1] for id_ in ids)
    for level in zip_longest(*folders, fillvalue=""):
        if are_splits(set(level) - {""}):
            return pd.Series(level, dtype=object)
    return pd.Series("", ids.index, dtype=object)


def _sources(
    ids: list[str], embedded: Sequence[bytes | None] | None, root: Path
) -> Sequence[Source | None]:
    if embedded is not None:
        return [content or root / id_ for id_, content in zip(ids, embedded, strict=True)]
    if root.suffix.lower() == ".npz":
        images = read_medmnist(root, finding="0").samples.set_index("id")["source"].to_dict()
        return [images.get(id_, root / id_) for id_ in ids]
    if not root.is_dir():
        raise InputError(f"--root {root} is not a folder.")
    return resolve_paths(ids, root)
