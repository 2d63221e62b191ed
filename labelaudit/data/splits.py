"""Which rows are for training, and which are held out."""

import re

import pandas as pd

from labelaudit.core.errors import InputError, some

_TRAINING = {"train", "training", "trainset", "trainval"}
_HELD_OUT = {"val", "valid", "validation", "validate", "dev", "eval", "test", "testing", "testset"}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", name.lower()))


def is_training(name: str) -> bool:
    return bool(_words(name) & _TRAINING)


def is_split(name: str) -> bool:
    return bool(_words(name) & (_TRAINING | _HELD_OUT))


def training_rows(splits: pd.Series) -> pd.Series:
    """The rows of a training split or, where none is named, those with no split."""
    names = sorted(splits.unique())
    training = [name for name in names if is_training(name)] or [""]
    if training[0] not in names and not all(map(is_split, names)):
        raise InputError(
            f"none of the splits {some(names)} is a training split. "
            "Call it 'train', or ignore the splits with --split-column ''."
        )
    return splits.isin(training)
