"""What a split's name means: which rows are for training, and which are held out."""

import re
import unicodedata
from collections.abc import Collection, Sequence

_TRAINING = {"train", "training", "trainset", "trainval", "trainvalid"}
_VALIDATION = {
    "val", "valid", "validation", "validate", "valset", "dev", "eval", "evaluation", "tune",
    "tuning", "calib", "calibration",
}  # fmt: skip
_TEST = {"test", "testing", "testset", "holdout", "heldout", "external", "unseen"}
_FILLERS = {"data", "dataset", "set", "split", "images", "imgs", "is", "in", "for", "flag", "and"}

# Finds a held-out word quickly in a long text, and much else besides.
MAY_BE_HELD_OUT = re.compile("|".join(sorted({word[:3] for word in _VALIDATION | _TEST})))


def words(name: str) -> list[str]:
    """Of `TrainData`, `train_data` or `TRAIN-01`, in lower case and without numbers."""
    name = re.sub(r"(?i)(h[eo]ld)[\W_]?out", "_holdout_", unicodedata.normalize("NFKC", name))
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def is_test(name: str) -> bool:
    return not _TEST.isdisjoint(words(name))


def is_validation(name: str) -> bool:
    return not _VALIDATION.isdisjoint(words(name))


def is_held_out(name: str) -> bool:
    """`val_from_train` and `train_holdout` are. `train_val` is both splits together."""
    return is_test(name) or (is_validation(name) and not _is_train_and_val(name))


def is_training(name: str) -> bool:
    return not _TRAINING.isdisjoint(words(name)) and not is_held_out(name)


def is_split(name: str) -> bool:
    return is_training(name) or is_held_out(name)


def split_words(name: str) -> list[str]:
    return [word for word in words(name) if word in _TRAINING | _VALIDATION | _TEST]


def is_plain_split(name: str) -> bool:
    """Whether it says nothing else: `test_images` and `is_valid`, but not `covid_test`."""
    return is_split(name) and {*words(name)} <= _TRAINING | _VALIDATION | _TEST | _FILLERS


def training_splits(names: Collection[str]) -> list[str]:
    """The splits that may be cleaned: those named for training, or else the blank one.

    Beside a plain `train`, a `train_val` or `train_monitor` may have been carved out of it, so
    it counts as held out.
    """
    named = [name for name in names if is_training(name)]
    plain = [name for name in named if is_plain_split(name) and not is_validation(name)]
    return plain or named or [name for name in names if not name]


def in_split(split: str, own: Sequence[str]) -> list[str]:
    """The splits of a file's rows. A row that its `own` cell holds out stays held out."""
    names = {name: name if is_held_out(name) else split for name in set(own)}
    return [names[name] for name in own]


def _is_train_and_val(name: str) -> bool:
    return split_words(name)[:1] in (["train"], ["training"]) and "dev" not in words(name)
