from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import texture, write_dicom, write_series

import labelaudit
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


def read(*files, **options):
    for file in files:
        Path("set", file).parent.mkdir(parents=True, exist_ok=True)
        Path("set", file).touch()
    return load_dataset("set", LayoutOptions(**options))


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("{c}/{c} ({n}).png", ["{c}/{c} ({n})_mask.png", "{c}/{c} ({n})_mask_1.png"]),
        ("{c}/image_{n}.png", ["{c}/mask_{n}.png"]),
        ("{c}/{n}.nii.gz", ["{c}/{n}-seg.nii.gz"]),
        ("{c}/images/{c}-{n}.png", ["{c}/masks/{c}-{n}.png"]),
        ("train/{c}/images/{n}.png", ["train/{c}/lung masks/{n}.png", "train/{c}/GT/{n}.png"]),
        ("{c}/{n}.jpg", ["{c}/masks/{n}.png"]),
        ("images/{c}/{n}.jpg", ["masks/{c}/{n}.png"]),
        ("{c}/{c}{n}.jpg", ["{c}_masks/{c}{n}.png"]),
    ],
)
def test_masks_are_left_out_and_counted(image, masks):
    images, others = (
        [name.format(c=c, n=n) for name in names for c in "ab" for n in range(3)]
        for names in ([image], masks)
    )
    dataset = read(*images, *others)
    assert sorted(dataset.samples.ids) == sorted(images)
    assert set(dataset.samples.labels) == {"a", "b"}
    assert f"Left out {len(others)} masks." in dataset.notices


@pytest.mark.parametrize(
    "classes",
    [
        ("mask", "no_mask"),
        ("with_masks", "without_masks"),
        ("face", "mask"),
        ("band", "blast", "seg"),
    ],
)
def test_a_class_may_be_called_mask(classes):
    dataset = read(*(f"{c}/{n}.png" for c in classes for n in range(3)))
    assert dataset.samples.labels.tolist() == [c for c in classes for _ in range(3)]


@pytest.mark.parametrize(
    ("pattern", "count"),
    [("{}", 12), ("88{:02}", 30), ("Patient_{}", 3), ("wrapper/train/TCGA-{}", 12)],
)
def test_patients_above_the_classes_are_groups(pattern, count):
    patients = [pattern.format(n) for n in range(count)]
    dataset = read(*[f"{patient}/{c}/x.png" for patient in patients for c in "01"][1:])
    assert set(dataset.samples.labels) == {"0", "1"}
    assert set(dataset.samples.groups) == {Path(patient).name for patient in patients}
    assert "PATIENT/CLASS: '0', '1'" in dataset.notices[0]


@pytest.mark.parametrize(
    "classes",
    [[*"01234"], [f"class_{n}" for n in range(20)], [f"{c}osis" for c in "abcdefghijklm"]],
    ids=["grades", "numbered", "named"],
)
def test_other_top_folders_stay_the_classes(classes):
    dataset = read(*(f"{c}/{side}/x.png" for c in classes for side in ("left", "right")))
    assert set(dataset.samples.labels) == set(classes)


def test_two_readings_need_the_option(cli):
    with pytest.raises(InputError, match=r"--class-level 1 for .* --class-level 2 for"):
        read(*(f"{n}/{c}/x.png" for n in range(8) for c in "ab"))
    assert len(set(read(class_level=1).samples.labels)) == 8
    assert set(read(class_level=2).samples.labels) == {"a", "b"}
    assert "from 1 to 2" in cli("scan", "set", "--class-level", 3, exits=2).err


@pytest.mark.parametrize(
    "pattern",
    [
        "v1/breast/{c}/SOB/{s}x/1.png",
        "all/{s}/{c}/1.png",
        "{s}/images/{c}/1.png",
        "{s}/{s}/{c}/1.png",
    ],
)
def test_wrappers_are_passed_through(pattern):
    files = [pattern.format(c=c, s=s) for c in "ab" for s in ("train", "test")]
    samples = read(*files, "Folds.csv").samples
    assert sorted(samples.labels) == ["a", "a", "b", "b"]
    assert samples.held_out.sum() == (0 if "SOB" in pattern else 2)


def test_patients_below_the_classes_are_groups_and_never_classes():
    dataset = read(*(f"{c}/patient{c}{n}/{v}.png" for c in "12" for n in range(2) for v in "ab"))
    assert len(set(dataset.samples.groups)) == 4
    with pytest.raises(InputError, match="named for patients"):
        load_dataset("set/1", LayoutOptions())


def test_dicom_s_patients_come_before_those_of_folders():
    for n in range(24):
        write_dicom(f"set/{n % 2}/case{n}/x.dcm", texture(n), PatientID=f"P{n // 4}")
    assert len(set(labelaudit.estimate_rate("set").samples.groups)) == 6


@pytest.mark.parametrize("pattern", ["{c}/{n}.png", "{n}/{c}/x.png"])
def test_an_archive_that_was_unpacked_twice_is_read_once(pattern):
    files = [pattern.format(c=c, n=n) for c in "ab" for n in range(12)]
    dataset = read(*files, *(f"cells_v1/{file}" for file in files))
    assert sorted(dataset.samples.ids) == sorted(files)
    assert set(dataset.samples.labels) == {"a", "b"}
    assert "Left out 24 files in 'cells_v1'" in dataset.notices[1]


def test_unlabelled_and_ignored_folders():
    dataset = read("a/1.png", "b/2.png", "no_label/3.png", "Unsure/4.png", ignore_label=["unsure"])
    assert dataset.labelled.labels.tolist() == ["a", "b"]
    assert [reason[:8] for reason in dataset.skipped.reasons] == ["label ig", "no label"]


@pytest.mark.parametrize("name", ["x{n}_jpg.rf.{hash}.jpg", "x{n}_aug{version}.jpg"])
def test_versions_of_one_image_are_a_group(name):
    files = [
        f"train/{'ab'[n % 2]}/" + name.format(n=n, version=v, hash=f"{n * 3 + v:032x}")
        for n in range(30)
        for v in range(3)
    ]
    groups = dict(zip((samples := read(*files).samples).ids, samples.groups, strict=True))
    assert len(set(groups.values())) == 30
    assert all(len({groups[file] for file in files[n : n + 3]}) == 1 for n in range(0, 90, 3))


def test_turned_versions_do_not_vouch_for_a_wrong_label(digits):
    table, rows = digits.table, []
    Path("set/train").mkdir(parents=True)
    for n, (image, label) in enumerate(table[["image", "label"]].values):
        for v, version in enumerate([image, image[:, ::-1], np.rot90(image)]):
            rows.append((f"x{n}_jpg.rf.{n * 3 + v:032x}.png", label))
            Image.fromarray(version).save(f"set/train/{rows[-1][0]}")
    frame = pd.DataFrame(rows, columns=["filename", "label"]).set_index("filename")
    pd.get_dummies(frame["label"], dtype=int).to_csv("set/train/_classes.csv")
    result = labelaudit.estimate_rate("set")
    assert len(set(result.samples.groups)) == len(table)
    assert result.noise_rate.estimate == pytest.approx(0.1, abs=0.02)


def test_a_hash_after_the_class_s_name_makes_no_group():
    samples = read(*(f"{c}/{c}_{n:032x}.png" for c in "ab" for n in range(30))).samples
    assert set(samples.groups) == {""}
