from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, f1, read_csv, summary_of, write_embedded

import labelaudit
from labelaudit.data.noise import plant_noise

EMBEDDED = ("table.csv", "--embeddings", "vectors.npy")


def test_kept_and_removed_rows_are_the_input_byte_for_byte(cli, manifest, digits):
    rows = [
        f'{p.replace("/", chr(92))}; {label} ;"é;\n007"\r\n'
        for p, label in digits.table[["path", "label"]].values
    ]
    top = "Export;;\r\nFile name;Diagnosis;Note\r\n"
    manifest.write_bytes(content := (top + "".join(rows)).encode("cp1252"))
    cli("clean", manifest)
    kept, removed = (
        manifest.with_suffix(f".{name}.csv").read_bytes().decode("cp1252")
        for name in ("cleaned", "removed")
    )
    gone = [number for number, row in enumerate(rows) if row in removed]
    assert kept == top + "".join(row for number, row in enumerate(rows) if number not in gone)
    assert removed == top + "".join(rows[number] for number in gone)
    assert f1(gone, np.flatnonzero(digits.table["wrong"])) > 0.95
    assert manifest.read_bytes() == content


def test_relabel_corrects_and_saves_the_rows_as_they_were(cli, manifest, digits):
    cli("clean", manifest, "--relabel", "-o", "fixed.csv")
    fixed = read_csv("fixed.csv")
    assert (fixed["label"] == digits.table["truth"]).mean() > 0.99
    changed = read_csv(manifest)[fixed["label"] != digits.table["label"]]
    assert read_csv("fixed.relabelled.csv").values.tolist() == changed.values.tolist()


def test_forget_rate_sets_the_cut(cli, manifest):
    cli("clean", manifest, "--forget-rate", 0.2, "-o", "cut.csv")
    assert len(read_csv("cut.removed.csv")) == 90
    assert "fraction" in cli("clean", manifest, "--forget-rate", 5, exits=2).err


def test_held_out_rows_stay_and_do_not_influence_training_rows():
    truth, rng = np.arange(900) % 3, np.random.default_rng(0)
    labels, splits = (
        plant_noise(truth, 0.15, "symmetric", rng),
        np.repeat(["Train", "val", "test"], 300),
    )
    first = labelaudit.clean(*write_embedded(blobs(truth, 5), label=labels, split=splits))
    assert 30 < len(first.removed) < 60
    assert max(first.removed) < 300
    assert set(first.audit.suspects["split"]) == {"Train", "val", "test"}
    labels[300:] = rng.integers(0, 5, 600)
    second = labelaudit.clean(*write_embedded(blobs(truth, 5), label=labels, split=splits))
    assert set(second.audit.skipped["reason"]) == {"its class is not in the training rows"}
    assert (second.removed, second.audit.noise_rate) == (first.removed, first.audit.noise_rate)


def test_a_test_split_alone_is_audited_but_never_cleaned():
    truth = np.arange(300) % 2
    labels = plant_noise(truth, 0.1, "symmetric", np.random.default_rng(0))
    result = labelaudit.clean(*write_embedded(blobs(truth), label=labels, split="test"))
    assert len(result.audit.suspects) > 25
    assert result.removed == []


@pytest.mark.parametrize("positives", [0.5, 0.03])
@pytest.mark.parametrize("seed", range(3))
def test_with_random_labels_it_cannot_tell_and_removes_nothing(cli, positives, seed):
    labels = (np.random.default_rng(seed).random(1000) < positives).astype(int)
    write_embedded(blobs(np.arange(1000) % 4), label=labels)
    assert "Cannot tell" in cli("scan", *EMBEDDED).out
    assert (summary_of()["conclusive"], summary_of()["removed"]) == (False, 0)
    assert len(pd.read_parquet("labelaudit-out/scores.parquet")) == 1000
    assert Path("labelaudit-out/cleaned.csv").read_bytes() == Path("table.csv").read_bytes()
    cli("clean", *EMBEDDED, exits=3)
    assert not list(Path().glob("table.*.csv"))
    cli("clean", *EMBEDDED, "--forget-rate", 0.1)
    assert read_csv("table.cleaned.csv")["label"].astype(int).sum() >= 0.85 * labels.sum()


def test_tiny_classes_are_not_assessed_and_lose_nothing():
    labels = np.repeat([0, 1, 2, 3], [100, 100, 2, 1])
    result = labelaudit.estimate_rate(*write_embedded(blobs(labels.clip(0, 1)), label=labels))
    assert result.conclusive
    assert [row["assessed"] for row in result.summary["by_class"]] == [True, True, False, False]
    assert result.removed == []


def test_an_invisible_class_of_some_size_means_cannot_tell():
    labels = np.repeat([0, 1, 2], [300, 300, 30])
    result = labelaudit.estimate_rate(*write_embedded(blobs(labels.clip(0, 1)), label=labels))
    assert "'2'" in result.reason
    assert result.removed == []


@pytest.mark.parametrize("separation", [1.5, 2.5, 3.5, 5])
def test_a_correct_rare_class_keeps_its_rows(separation):
    labels = np.repeat([0, 1], [2940, 60])
    result = labelaudit.estimate_rate(*write_embedded(blobs(labels, separation), label=labels))
    assert result.conclusive or separation < 3.5
    assert labels[result.removed].sum() == 0


def test_a_class_from_one_patient_is_not_assessed():
    labels = np.repeat([0, 1, 2], 100)
    patients = np.where(labels == 2, -1, np.arange(300) // 4)
    result = labelaudit.estimate_rate(
        *write_embedded(blobs(labels), label=labels, patient_id=patients)
    )
    assert not result.conclusive
    assert not result.summary["by_class"][2]["assessed"]


def test_an_unassessed_class_s_share_of_the_forget_rate_falls_on_no_other():
    labels = np.repeat([0, 1, 2], [50, 50, 300])
    patients = np.where(labels == 2, -1, np.arange(400))
    write_embedded(blobs(labels), label=labels, patient=patients)
    settings = labelaudit.Settings(embeddings="vectors.npy", forget_rate=0.2)
    assert len(labelaudit.clean("table.csv", settings).removed) == 20


def test_an_output_named_for_another_format_is_refused(cli, manifest):
    assert "written as .csv" in cli("clean", manifest, "-o", "c.parquet", exits=2).err


def test_relabel_picks_only_a_class_that_is_more_likely_right_than_not():
    truth = np.arange(3000) % 10
    labels = plant_noise(truth, 0.3, "symmetric", np.random.default_rng(0))
    arguments = write_embedded(blobs(truth, 4), label=labels)
    result = labelaudit.clean(*arguments, relabel=True)
    assert sorted([*result.removed, *result.relabelled]) == labelaudit.clean(*arguments).removed
    scores, rows = result.audit.label_scores, result.audit.samples.rows
    chances = scores.p_wrong * scores.suggested_share
    assert chances[np.isin(rows, [*result.relabelled])].min() > 0.5
    guesses = result.audit.suspects["suggested_label"].astype(int)
    right = guesses == truth[guesses.index]
    assert right[[*result.relabelled]].mean() > 0.85
    assert right[result.removed].mean() < 0.6
