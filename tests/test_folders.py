from pathlib import Path

import numpy as np
import pytest
from samples import texture, write_dicom, write_series

from labelaudit import InputError
from labelaudit.core import limits
from labelaudit.core.options import LayoutOptions
from labelaudit.data import load_dataset


def rows(*files):
    for file in files:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).touch()
    samples = load_dataset(".", LayoutOptions()).samples
    return sorted(zip(samples.ids, samples.labels, samples.splits, strict=True))


def test_splits_clutter_and_a_class_missing_from_a_split():
    clutter = ["__MACOSX/a/1.png", "train/.ipynb_checkpoints/1.png", "train/a/._1.png", ".DS_Store"]
    assert rows("train/a/1.png", "train/A/deep/2.png", "Valid/a/3.png", "test/4.png", *clutter) == [
        ("Valid/a/3.png", "a", "Valid"),
        ("test/4.png", "", "test"),
        ("train/A/deep/2.png", "A", "train"),
        ("train/a/1.png", "a", "train"),
    ]


def test_a_folder_s_splits_can_be_turned_off():
    rows("train/a/1.png", "train/b/2.png", "test/a/3.png")
    samples = load_dataset(".", LayoutOptions(split_column="")).samples
    assert (samples.splits.tolist(), samples.held_out.any()) == ([""] * 3, False)


def test_train_beside_bus_is_a_class():
    assert rows("bus/1.png", "train/2.png") == [
        ("bus/1.png", "bus", ""),
        ("train/2.png", "train", ""),
    ]


def test_image_folders_beside_a_manifest_are_not_classes():
    with pytest.raises(InputError, match=r"train\.csv"):
        rows("train_images/1.png", "test_images/2.png", "train.csv", "sample_submission.csv")


def test_links_work_and_loops_end(tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "2.png").touch()
    (outside / "again").symlink_to(outside)
    Path("a").mkdir()
    Path("a/up").symlink_to("..")
    Path("a/self").symlink_to("self")
    Path("b").symlink_to(outside)
    assert [id_ for id_, *_ in rows("a/1.png")] == ["a/1.png", "a/self", "b/2.png"]


def test_slices_are_one_sample_but_views_and_loose_files_are_not():
    volume = np.stack([texture(n) for n in range(3)])
    write_series("a/patient/ct", volume)
    write_series("b", volume)
    for view in ("pa", "lateral"):
        write_dicom(f"a/other/{view}.dcm", volume[0], SeriesInstanceUID="1.2")
    ids = [id_ for id_, *_ in rows()]
    assert ids == [
        "a/other/lateral.dcm",
        "a/other/pa.dcm",
        "a/patient/ct",
        *(f"b/IM0_{n}" for n in range(3)),
    ]


def test_too_many_classes_and_too_large_an_archive(cli, monkeypatch):
    Path("m.csv").write_text("path,label\n" + "".join(f"{n},c{n}\n" for n in range(2001)))
    assert "limit of 2,000" in cli("scan", "m.csv", exits=2).err
    np.savez_compressed("big.npz", train_images=np.zeros((9, 99, 99)), train_labels=np.arange(9))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    assert "unpacks" in cli("scan", "big.npz", exits=2).err


def test_a_folder_of_the_same_classes_is_a_split_and_license_can_be_a_class():
    assert rows("TrainData/license/1.png", "site_b/license/2.png", "LICENSE") == [
        ("TrainData/license/1.png", "license", "TrainData"),
        ("site_b/license/2.png", "license", "site_b"),
    ]
