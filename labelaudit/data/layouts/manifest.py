"""A table with a row for each sample."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.settings import Settings
from labelaudit.data.dataset import Dataset, sample_table
from labelaudit.data.layouts.medmnist import read_medmnist
from labelaudit.data.manifests import read_table
from labelaudit.data.manifests.columns import USUAL_NAMES, choose_column, missing_column
from labelaudit.data.manifests.labels import merge_spellings, read_labels, spelling_key
from labelaudit.data.manifests.paths import resolve_paths
from labelaudit.data.manifests.table import Table
from labelaudit.data.pixels import Source
from labelaudit.data.splits import is_split, is_training


def read_manifest(path: Path, settings: Settings) -> Dataset:
    named = filter(None, (settings.path_column, settings.label_column))
    table = read_table(path, [*named, *USUAL_NAMES["path"], *USUAL_NAMES["label"]])
    try:
        return _dataset(path, table, settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _dataset(path: Path, table: Table, settings: Settings) -> Dataset:
    cells = table.cells
    if cells.empty:
        raise InputError("there are no rows below the header.")
    columns = _choose_columns(table, settings)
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
    samples.loc[values.map(spelling_key).isin(ignored), "skip"] = "label ignored"
    samples.loc[ids == "", "skip"] = "no path"
    return Dataset(path, root, samples, table, labels, columns | {"label": labels.name}, notices)


def _choose_columns(table: Table, settings: Settings) -> dict[str, str]:
    given = {
        "path": settings.path_column or next(iter(table.images), None),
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
    if "path" not in chosen and settings.needs_images:
        raise missing_column(names, "path")
    return chosen


def _fill_blanks(labels: pd.Series, blank_label: str | None) -> pd.Series:
    if blank_label is None:
        return labels
    same = (label for label in labels.unique() if spelling_key(label) == spelling_key(blank_label))
    return labels.replace("", next(same, blank_label))


def _splits_in_paths(ids: pd.Series) -> pd.Series:
    """The first folder of each path, where all of those are splits and one is for training."""
    folders = ids.map(lambda id_: id_.replace("\\", "/").removeprefix("./").partition("/")[0])
    names = set(folders[folders != ids])
    if len(names) > 1 and all(map(is_split, names)) and any(map(is_training, names)):
        return folders.where(folders != ids, "")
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
