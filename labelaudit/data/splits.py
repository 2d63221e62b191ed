"""Which rows are for training, and which are held out."""

import re
from collections.abc import Collection

import pandas as pd

from labelaudit.core.errors import InputError, some

_TRAINING = {"train", "training", "trainset", "trainval"}
_VALIDATION = {"val", "valid", "validation", "validate", "dev", "eval"}
_TEST = {"test", "testing", "testset", "holdout", "heldout", "external"}


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}


def is_training(name: str) -> bool:
    return bool(_words(name) & _TRAINING)


def is_validation(name: str) -> bool:
    return bool(_words(name) & _VALIDATION)


def is_test(name: str) -> bool:
    return bool(_words(name) & _TEST)


def is_split(name: str) -> bool:
    return is_training(name) or is_validation(name) or is_test(name)


def are_splits(names: Collection[str]) -> bool:
    """Whether these can only be a dataset's splits, wherever they were found."""
    return len(names) > 1 and all(map(is_split, names)) and any(map(is_training, names))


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
