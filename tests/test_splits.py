"""However a dataset marks its held-out rows, `clean` leaves them alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, write_folders

import labelaudit
from labelaudit import InputError, Settings
from labelaudit.data.noise import plant_noise

ROWS = np.arange(400)
HELD_OUT = ROWS >= 280
TRUTH = ROWS % 2
LABELS = plant_noise(TRUTH, 0.1, "symmetric", np.random.default_rng(0))


def marked(training, *held_out):
    return np.where(HELD_OUT, np.resize(held_out, len(ROWS)), training)


def paths(training, *held_out):
    return [pattern.format(row) for row, pattern in enumerate(marked(training, *held_out))]


def clean(name="m.csv", split_column=None, **columns):
    table = pd.DataFrame({"label": LABELS} | columns)
    Path(name).parent.mkdir(exist_ok=True)
    table.to_parquet(name) if name.endswith("parquet") else table.to_csv(name, index=False)
    np.save("vectors.npy", blobs(TRUTH, 0) + 3 * TRUTH[:, None])
    return labelaudit.clean(name, Settings(embeddings="vectors.npy", split_column=split_column))


def wrong(rows):
    return ROWS[rows & (LABELS != TRUTH)].tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"is_valid": HELD_OUT},
        {"IsTest": marked(0, 1)},
        {"is_train": marked("yes", "no")},
        {"holdout": marked("", "x")},
        {"is_val": marked(0, 1, 0), "is_test": marked(0, 0, 1)},
        {"split": marked("train", "train", "test"), "is_valid": marked(0, 1, 0)},
        {"is_valid": HELD_OUT, "split_column": "is_valid"},
        {"split": marked("train", "val_from_train")},
        {"split": marked("train", "train_holdout", "train-held-out")},
        {"split": marked("train", "train_val", "train_monitor")},
        {"split": marked("train_val", "test")},
        {"split": marked("\uff54\uff52\uff41\uff49\uff4e", "test")},
        {"phase": marked("train", "tune", "test")},
        {"stage": marked("TrainData", "other")},
        {"note": marked("", "test")},
        {"group": marked("train", "test")},
        {
            "path": paths("train_images/{}.png", "train_images/x{}.png"),
            "fold": marked("train", "val"),
        },
        {"path": paths("train_data/train/{}.png", "train_data\\Test\\{}.png")},
        {"path": paths("train/train/{}.png", "train/val/{}.png", "test/{}.png")},
        {"path": paths("images/{}.png", "test/{}.png")},
        {"path": paths("train_{}.png", "test_{}.png")},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_only_training_rows_are_removed(columns):
    result = clean(**columns)
    assert result.removed == wrong(~HELD_OUT)
    assert len(result.audit.split_rates) <= 3


@pytest.mark.parametrize(
    "columns",
    [
        {"path": paths("train_{}.png", "train_{}.png")},
        {"path": paths("train/{}.png", "train/{}.png"), "raw": paths("train/{}.dcm", "train/{}")},
        {"path": paths("/home/dev/x/y/{}.png", "/home/dev/x/y/{}.png")},
        {"covid_test": marked(0, 1), "vehicle": marked("train", "bus", "car")},
        {"is_valid": HELD_OUT, "split_column": ""},
        {"name": "test.csv", "split_column": ""},
        {"name": "train.csv"},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_a_word_such_as_train_makes_no_split(columns):
    result = clean(**columns)
    assert result.removed == wrong(ROWS >= 0)
    assert list(result.audit.split_rates) == [""]


@pytest.mark.parametrize(
    "columns",
    [
        {"name": "test.csv"},
        {"name": "test-00000-of-00001.parquet"},
        {"name": "ISIC_Validation_GroundTruth.csv"},
        {"name": "val/labels.csv"},
        {"name": "test.csv", "path": paths("train/{}.png", "val/{}.png")},
        {"path": paths("data/test/{}.png", "data/test/{}.png")},
    ],
    ids=str,
)
def test_a_dataset_that_is_one_held_out_split_loses_nothing(columns):
    result = clean(**columns)
    assert len(result.audit.suspects) > 20
    assert result.removed == []


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"a": marked("train", "test"), "b": marked("test", "train")}, "'a', 'b' hold out diff"),
        ({"is_valid": ~HELD_OUT}, "'is_valid' would hold out most rows"),
        ({"cohort": marked("internal", "external")}, "'cohort' is a training split"),
        ({"split": marked(0, 1)}, "'split' is a training split"),
    ],
)
def test_unclear_splits_remove_nothing_and_name_the_cause(columns, cause):
    with pytest.raises(InputError, match=cause):
        clean(**columns)
    assert not Path("m.cleaned.csv").exists()


def test_splits_below_the_classes_and_a_folder_that_is_a_split(digits):
    below = digits.table["label"] + np.where(digits.table.index < 300, "/train", "/test")
    write_folders(Path("set"), digits.table.assign(label=below))
    result = labelaudit.clean("set")
    assert set(result.audit.suspects["split"]) == {"train", "test"}
    assert set(result.audit.scores["split"][result.removed]) == {"train"}
    write_folders(Path("test"), digits.table)
    assert labelaudit.clean("test").removed == []
