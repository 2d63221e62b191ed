import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import read_csv, texture, write_series
from torchvision.datasets import ImageFolder

import labelaudit
from labelaudit import InputError, Settings
from labelaudit.exporting.names import folder_names
from labelaudit.exporting.splits import draw_splits

QUICK = Settings(effort="quick")


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.fixture
def tangled():
    """Labels that the images do not show, so that there is no verdict and no suspect goes."""
    rows = {f"{n}": (texture(n), "ab"[n % 2], "train" if n < 90 else "test", n) for n in range(120)}
    rows |= {
        "copy": (texture(0), "a", "train", 200),
        "conflict": (texture(1), "a", "train", 201),
        "flip": (texture(2)[:, ::-1], "a", "test", 202),
        "same patient": (texture(300), "b", "test", 3),
        "test conflict": (texture(90), "b", "test", 204),
        "new class": (texture(4), "c", "test", 205),
        "blank": (texture(301), "", "train", 206),
    }
    Path("set").mkdir()
    for name, (pixels, *_) in rows.items():
        Image.fromarray(pixels).save(f"set/{name}.png")
    table = [(f"{name}.png", *rest) for name, (_, *rest) in rows.items()]
    pd.DataFrame(table, columns=["path", "label", "split", "patient"]).to_csv(
        "set/labels.csv", index=False
    )
    return "set/labels.csv"


def test_training_loses_its_leaks_conflicts_and_copies_and_held_out_rows_stay(cli, tangled):
    before = contents("set")
    printed = cli("export", tangled, "-o", "ready", "--effort", "quick").out
    manifest, given = read_csv("ready/manifest.csv"), read_csv(tangled)
    gone = {name[:-4] for name in {*given["path"]} - {*manifest["id"]}}
    assert gone == {"copy", "1", "conflict", "2", "3", "4", "blank"}
    assert list(manifest) == ["path", "label", "split", "group", "id"]
    assert all(
        Path("ready", p).read_bytes() == before[Path("set", i)]
        for p, i in manifest[["path", "id"]].values
    )
    assert (len(ImageFolder("ready/train")), len(ImageFolder("ready/test"))) == (86, 34)
    assert "'test conflict.png'" in printed
    account = Path("ready/QUALITY.md").read_text()
    assert "| In all | 127 |" in account and all(f"    {name}.png (" in account for name in gone)
    assert contents("set") == before


def test_decisions_apply_and_the_account_holds_the_review(tangled):
    said = {"id": ["conflict.png", "1.png", "95.png"], "decision": ["relabel", "keep", "drop"]}
    settings = Settings(
        effort="quick", decisions=pd.DataFrame(said).assign(new_label=["b", "", ""])
    )
    result = labelaudit.export(tangled, settings)
    reasons = result.left_out.set_index("id")["reason"]
    assert (reasons["95.png"], reasons["conflict.png"]) == (
        "dropped in review",
        "a copy of a row that was kept",
    )
    assert "1.png" in set(result.manifest["id"])
    assert "1 reader read 3 of them" in Path("labelaudit-export/QUALITY.md").read_text()


def test_new_splits_keep_patients_and_versions_together(tangled):
    result = labelaudit.export(tangled, QUICK, split="60/20/20", link=True)
    splits = result.manifest.set_index("id")["split"]
    assert (splits["flip.png"], splits["same patient.png"]) == (splits["2.png"], splits["3.png"])
    shares = pd.crosstab(
        splits.to_numpy(), result.manifest["label"].to_numpy(), normalize="columns"
    )
    assert shares.loc[["train", "val", "test"]].T.values == pytest.approx(
        np.tile([0.6, 0.2, 0.2], (2, 1)), abs=0.03
    )
    assert all(Path("labelaudit-export", path).is_symlink() for path in result.manifest["path"])
    issues = labelaudit.estimate_rate("labelaudit-export", QUICK).summary["issues"]
    assert (issues["leak"], issues["conflict"]) == (0, 0)


def test_it_leaves_out_what_clean_would(manifest):
    result = labelaudit.export(manifest)
    suspects = result.left_out.index[result.left_out["reason"].str.contains("probably wrong")]
    assert suspects.tolist() == labelaudit.clean(manifest).removed != []


def test_any_class_name_stays_inside_its_folder_and_images_in_memory_become_files():
    names = ["../../out", "/", "..", "a", "A", "con", "x" * 400, "=1+1\n# b"]
    frame = pd.DataFrame({"image": [texture(n) for n in range(80)], "label": names * 10})
    labelaudit.export(frame, QUICK, output="deep/ready")
    assert os.listdir() == ["deep"] and os.listdir("deep") == ["ready"]
    loaded = ImageFolder("deep/ready/train")
    assert (len(loaded.classes), len(loaded)) == (8, 80)
    assert "\n# b" not in Path("deep/ready/QUALITY.md").read_text()


def test_a_series_stays_a_folder():
    for n in range(6):
        volume = np.stack([texture(10 * n + depth, 16) for depth in range(4)])
        write_series(f"set/{'ab'[n % 2]}/scan{n}", volume, n)
    result = labelaudit.export("set", Settings(effort="quick"))
    assert [len(os.listdir(result.folder / path)) for path in result.manifest["path"]] == [4] * 6


def test_only_an_earlier_export_is_ever_replaced(tangled):
    def export(output, **options):
        return labelaudit.export(tangled, QUICK, output=output, **options)

    export("ready", split="60/20/20")
    Path("ready/notes.txt").write_text("mine")
    export("ready")
    assert not Path("ready/val").exists() and Path("ready/notes.txt").exists()
    Path("ready/train/a/mine.png").write_text("mine")
    Path("other/train").mkdir(parents=True)
    for output, options, cause in (
        ("ready", {}, "not an unchanged export"),
        ("other", {"overwrite": True}, "no export wrote"),
        ("set", {"overwrite": True}, "holds an input"),
        ("new", {"split": "70/15"}, "add up to 100"),
    ):
        with pytest.raises(InputError, match=cause):
            export(output, **options)
    assert Path("ready/train/a/mine.png").exists()
    with pytest.raises(InputError, match="holds an input"):
        labelaudit.export("ready/manifest.csv", output="ready", overwrite=True)


@given(st.lists(st.text(min_size=1), min_size=1, unique=True))
def test_folder_names_are_distinct_single_parts(texts):
    names = folder_names(texts).values()
    assert len({name.casefold() for name in names}) == len(texts)
    assert all(Path(name).parts == (name,) and not name.startswith(".") for name in names)


@given(st.integers(0, 10**6))
def test_splits_are_stratified_and_never_part_a_group(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 300, 600)
    labels = rng.choice(3, 300, p=[0.7, 0.2, 0.1])[groups]
    splits = draw_splits(labels, groups, {"train": 0.7, "test": 0.3}, seed)
    assert (pd.Series(splits).groupby(groups).nunique() == 1).all()
    assert pd.Series(splits == "train").groupby(labels).mean().tolist() == pytest.approx(
        [0.7] * 3, abs=0.05
    )


def test_a_row_that_only_a_decision_labels_is_exported(tangled):
    said = pd.DataFrame({"id": ["blank.png"], "new_label": ["b"]})
    manifest = labelaudit.export(tangled, Settings(effort="quick", decisions=said)).manifest
    assert manifest.set_index("id")["path"]["blank.png"] == "train/b/blank.png"


def test_new_splits_take_no_suspect_of_the_old_test_split_into_training(manifest):
    table = read_csv(manifest)
    table.assign(split=np.where(table.index < 300, "train", "test")).to_csv(manifest, index=False)
    result = labelaudit.export(manifest, split="80/20")
    assert (result.audit.suspects["split"] == "test").any()
    assert not result.audit.suspects.index.isin(result.manifest.index).any()


def test_a_header_takes_its_voxel_file_along():
    import SimpleITK

    for n in range(6):
        Path(f"set/{'ab'[n % 2]}").mkdir(parents=True, exist_ok=True)
        volume = np.stack([texture(10 * n + depth, 16) for depth in range(4)])
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(volume), f"set/{'ab'[n % 2]}/{n}.mhd")
    labelaudit.export("set", QUICK, output="ready")
    assert len(labelaudit.estimate_rate("ready/manifest.csv", QUICK).samples) == 6
