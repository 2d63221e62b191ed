import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import blobs, f1, read_csv, summary_of, texture, write_embedded, write_folders

import labelaudit
from labelaudit import Settings
from labelaudit.data.noise import plant_noise

COLUMNS = ["rank", "id", "label", "suggested_label", "p_wrong", "loss", "split", "group"]


def test_finds_the_misplaced_images_and_their_true_class(scanned, digits):
    suspects = read_csv(scanned.folder / "suspects.csv")
    table = digits.table.set_index("path")
    assert list(suspects) == COLUMNS
    assert f1(suspects["id"], table.index[table["wrong"]]) > 0.95
    assert (suspects["suggested_label"] == table["truth"][suspects["id"]].to_numpy()).mean() > 0.95
    assert suspects["loss"].astype(float).is_monotonic_decreasing


def test_the_files_agree(scanned, digits):
    summary, scores = summary_of(scanned.folder), pd.read_parquet(scanned.folder / "scores.parquet")
    cleaned, rate = read_csv(scanned.folder / "cleaned.csv"), summary["noise_rate"]
    assert (summary["format"], summary["samples"], summary["conclusive"]) == (1, 450, True)
    assert summary["classes"] == ["one", "two", "zero"]
    assert rate["low"] <= 0.1 <= rate["high"]
    assert rate["estimate"] == pytest.approx(0.1, abs=0.015)
    assert list(scores) == [*COLUMNS, "suspect"]
    assert summary["suspects"] == summary["removed"] == scores["suspect"].sum()
    assert list(cleaned) == ["path", "label", "split"]
    assert set(cleaned["path"]) == set(scores["id"][~scores["suspect"]])
    assert f"--root {digits.folder}" in scanned.printed.out
    assert "450 samples, 3 classes" in scanned.printed.err


@pytest.mark.parametrize(("separation", "rate"), [(0, 0.1), (4, 0.1), (12, 0)])
def test_there_is_always_a_list_to_review_and_it_suggests_other_labels(cli, separation, rate):
    truth = np.arange(900) % 3
    labels = plant_noise(truth, rate, "symmetric", np.random.default_rng(0))
    write_embedded(blobs(truth, separation), label=labels)
    printed = cli("scan", "table.csv", "--embeddings", "vectors.npy").out
    issues, suspects = (read_csv(f"labelaudit-out/{name}.csv") for name in ("issues", "suspects"))
    assert (issues["kind"] == "doubtful").any()
    assert issues["id"][issues["kind"] == "suspect"].tolist() == suspects["id"].tolist()
    issues = issues[issues["kind"] != "outlier"]
    assert issues["suggested_label"].isin(["0", "1", "2"]).all()
    assert (issues["suggested_label"] != issues["label"]).all()
    assert ("interval" in printed) == summary_of()["conclusive"] == (separation > 0)


def test_estimate_rate_prints_the_summary_and_writes_nothing(cli, scanned, digits):
    assert json.loads(cli("estimate-rate", digits.folder, "--json").out) == summary_of(
        scanned.folder
    )
    assert not list(Path().iterdir())


def test_top_changes_the_length_of_the_list_and_nothing_else(cli, scanned, digits):
    cli("scan", digits.folder, "--top", 200)
    assert len(read_csv("labelaudit-out/suspects.csv")) == 200
    assert summary_of() == summary_of(scanned.folder)


def test_row_order_class_names_and_workers_do_not_matter(scanned, digits, empty_cache):
    table = digits.table.sample(frac=1, random_state=1)
    table["label"] = table["label"].map({"zero": "a", "one": "c", "two": "b"})
    table[["path", "label"]].to_csv("shuffled.csv", index=False)
    settings = Settings(root=digits.folder, workers=5, cache_dir=empty_cache)
    again = labelaudit.estimate_rate("shuffled.csv", settings).scores
    first = pd.read_parquet(scanned.folder / "scores.parquet")
    assert again[["id", "suspect"]].values.tolist() == first[["id", "suspect"]].values.tolist()
    np.testing.assert_allclose(again["loss"], first["loss"])


def test_every_sample_is_scored_or_listed_with_its_reason(cli, manifest):
    folder = manifest.parent
    (folder / "empty.png").touch()
    Image.fromarray(texture(0)).save(folder / "whole.png")
    (folder / "cut.png").write_bytes((folder / "whole.png").read_bytes()[:400])
    (folder / "words.png").write_text("no image")
    Image.new("L", (8, 8), 7).save(folder / "flat.png")
    with manifest.open("a") as file:
        file.writelines(f"{name}.png,one\n" for name in ("empty", "cut", "words", "flat", "gone"))
        file.write("whole.png,\n")
    cli("scan", manifest)
    reasons = {row["id"]: row["reason"].split()[0] for row in summary_of()["skipped"]}
    assert reasons == {
        "empty.png": "empty",
        "cut.png": "truncated",
        "words.png": "not",
        "flat.png": "blank:",
        "gone.png": "file",
        "whole.png": "no",
    }
    assert summary_of()["samples"] == 450
    assert set(reasons) <= set(read_csv("labelaudit-out/cleaned.csv")["path"])


def test_mostly_unreadable_data_is_an_error(cli, manifest):
    shutil.rmtree(manifest.parent / "one")
    shutil.rmtree(manifest.parent / "two")
    assert "file not found" in cli("scan", manifest, exits=2).err
    assert not Path("labelaudit-out").exists()


def test_missing_empty_and_one_class_datasets(cli, digits):
    assert "does not exist" in cli("scan", "nowhere", exits=2).err
    Path("empty").mkdir()
    assert "no images" in cli("scan", "empty", exits=2).err
    write_folders(Path("single"), digits.table[:9].assign(label="cat"))
    assert "only one class, 'cat'" in cli("scan", "single", exits=2).err


def test_an_archive_with_splits(cli, digits):
    images, labels = (
        np.stack(digits.table["image"]),
        pd.factorize(digits.table["label"])[0][:, None],
    )
    arrays = {"train_images": images[:350], "train_labels": labels[:350]}
    np.savez("set.npz", **arrays, test_images=images[350:], test_labels=labels[350:])
    cli("scan", "set.npz")
    wrong = np.flatnonzero(digits.table["wrong"])
    ids = [f"train/{row}" if row < 350 else f"test/{row - 350}" for row in wrong]
    assert f1(read_csv("labelaudit-out/suspects.csv")["id"], ids) > 0.9
    assert [row["split"] for row in summary_of()["by_split"]] == ["test", "train"]
    cleaned = labelaudit.estimate_rate("labelaudit-out/cleaned.csv", Settings(root="set.npz"))
    assert cleaned.noise_rate.estimate < 0.02
    assert (cleaned.scores["split"] == "test").sum() == 100


def test_corrupt_plants_errors_in_training_rows_and_is_ready_to_scan(cli, digits):
    clean = digits.table.assign(label=digits.table["truth"])
    write_folders(Path("set/train"), clean[:400])
    write_folders(Path("set/val"), clean[400:])
    cli("corrupt", "set", "--rate", 0.2, "--noise", "asymmetric")
    truth = pd.read_csv("set.noisy.truth.csv")
    wrong = truth["id"][truth["wrong"]]
    assert len(wrong) == 80
    assert wrong.str.startswith("set/train/").all()
    assert f1(labelaudit.estimate_rate("set.noisy.csv").suspects["id"], wrong) > 0.93


def test_colour_images_get_the_stronger_encoder_whatever_their_labels(scanned):
    images = [texture(seed, colour=True) for seed in range(12)]
    write_folders(Path("photos"), pd.DataFrame({"image": images, "label": ["a", "b"] * 6}))
    assert "dinov2" in labelaudit.estimate_rate("photos").summary["run"]["encoder"]
    assert "dinov2" not in summary_of(scanned.folder)["run"]["encoder"]


def test_demo():
    result = labelaudit.demo()
    assert result.found > 0.95 * max(result.planted, len(result.scan.suspects))
