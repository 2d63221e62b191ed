"""Where a dataset says which rows are held out: in a column, in its paths or in its own name.

Cleaning a test split by mistake inflates its scores, so every such sign counts.
"""

import unicodedata
from collections.abc import Collection, Sequence
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.data import splits

_MOST_SPLITS = 20
_YES = {"1", "1.0", "true", "t", "yes", "y", "x"}
_NO = {"0", "0.0", "false", "f", "no", "n", ""}
_REMEDY = "Name the right column with --split-column, or pass --split-column '' for none."


def is_split_flag(column: pd.Series) -> bool:
    """A column of yes and no, named like `is_valid` or `train`."""
    return splits.is_plain_split(str(column.name)) and _values(column) <= _YES | _NO


def read_split_column(column: pd.Series) -> pd.Series:
    """Each row's split, from the splits' names or from a flag."""
    name = str(column.name)
    if splits.is_split(name) and _values(column) <= _YES | _NO:
        marked = column.str.lower().isin(_YES)
        if splits.is_training(name):
            return marked.map({True: "train", False: "holdout"}).astype(object)
        held_out = next(filter(splits.is_held_out, splits.split_words(name)))
        return marked.map({True: held_out, False: "train"}).astype(object)
    names = column.unique()
    column = column.map({name: unicodedata.normalize("NFKC", name) for name in names})
    if not splits.training_splits(names) and not all(map(splits.is_plain_split, names)):
        raise InputError(
            f"no split in the column {name!r} is a training split. Call it 'train'. {_REMEDY}"
        )
    return column


def splits_in_columns(cells: pd.DataFrame, usual: str | None) -> tuple[pd.Series, list[str]] | None:
    """Each row's split and the columns that gave it. `usual` is a column named like `split`."""
    named = [usual] if usual else [name for name in cells if _holds_split_names(cells[name])]
    readings = [read_split_column(cells[name]) for name in named]
    if any(not _training(other).equals(_training(readings[0])) for other in readings[1:]):
        raise InputError(f"the columns {some(named)} hold out different rows. {_REMEDY}")
    flags = [name for name in cells if name != usual and is_split_flag(cells[name])]
    # Those for training come last, since they do not say what the other rows are.
    for name in sorted(flags, key=splits.is_training):
        readings.append(read_split_column(cells[name]))
        if not splits.is_test(name) and _training(readings[-1]).mean() < 0.5:
            raise InputError(
                f"the column {name!r} would hold out most rows, so it may mean something else. "
                + _REMEDY
            )
    if not readings:
        return None
    found = readings[0]
    for reading in readings[1:]:
        found = found.mask(_training(found) & ~_training(reading), reading)
    return found, named + flags


def splits_in_paths(ids: Sequence[str], classes: Collection[str]) -> list[str] | None:
    """From folders such as `data/test/`, or else from names such as `test_001.png`."""
    text = "\n".join(ids)
    if text.isascii() and not splits.MAY_BE_HELD_OUT.search(text.lower()):
        return None
    folders, _, files = zip(*(id_.replace("\\", "/").rpartition("/") for id_ in ids), strict=True)
    return _splits_in_folders(folders, classes) or _splits_in_file_names(files)


def split_in_name(path: Path) -> str | None:
    """The held-out split that a whole dataset is, as `test.csv` and `val/labels.csv` are."""
    whole = path.absolute()
    folder = whole if whole.is_dir() else whole.parent
    name = whole.stem if whole.is_file() and splits.is_split(whole.stem) else ""
    name = name or (folder.name if splits.is_plain_split(folder.name) else "")
    if splits.is_held_out(name):
        return next(filter(splits.is_held_out, splits.split_words(name)))
    return None


def _values(column: pd.Series) -> set[str]:
    return {value.lower() for value in column.unique()}


def _training(names: pd.Series) -> pd.Series:
    return names.isin(splits.training_splits(names.unique()))


def _holds_split_names(column: pd.Series) -> bool:
    """Paths and ids may hold such words too, and "train" beside "bus" and "car" is a class."""
    names = set(column.unique()) - {""}
    if not 0 < len(names) <= _MOST_SPLITS or any("/" in name or "\\" in name for name in names):
        return False
    held_out = [*filter(splits.is_held_out, names)]
    if any(map(splits.is_training, names)):
        return bool(held_out) or 1 < len(names) <= 2 * sum(map(splits.is_training, names))
    return len(names) <= 2 * sum(map(splits.is_plain_split, held_out))


def _splits_in_folders(folders: Sequence[str], classes: Collection[str]) -> list[str] | None:
    parts = {folder: folder.split("/") for folder in set(folders)}
    levels = [set(level) for level in zip_longest(*parts.values(), fillvalue="")]
    named = {name for level in levels for name in level if splits.is_split(name)} - set(classes)

    def split_of(path: list[str]) -> str:
        own = [n for n, level in zip(path, levels, strict=False) if n in named and len(level) > 1]
        return next(filter(splits.is_held_out, own), own[0] if own else "")

    found = {folder: split_of(path) for folder, path in parts.items()}
    held_out = [*filter(splits.is_held_out, set(found.values()))]
    trains = any(map(splits.is_training, set(found.values())))
    if held_out and (trains or any(map(splits.is_plain_split, held_out))):
        return [found[folder] for folder in folders]
    # A folder that holds every file counts only just above them or their classes.
    shared = [name for level in levels[-2:] if len(level) == 1 for name in level & named]
    whole = [name for name in shared if splits.is_held_out(name) and splits.is_plain_split(name)]
    return [whole[-1]] * len(folders) if whole else None


def _splits_in_file_names(files: Sequence[str]) -> list[str] | None:
    def split_of(name: str) -> str:
        held_out = filter(splits.is_held_out, splits.split_words(name))
        return "train" if splits.is_training(name) else next(held_out, "")

    stems = pd.Series(files, dtype=object).str.replace(r"\d+", " ", regex=True)
    found = stems.map({stem: split_of(stem) for stem in stems.unique()})
    telling = (found != "").mean() > 0.5 and set(found) - {""} > {"train"}
    return found.tolist() if telling else None
