"""What retrain says of its models: honest scores, their intervals, and the page."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsers import chromium
from samples import blobs, write_embedded
from sklearn import metrics

import labelaudit
from labelaudit.data.noise import plant_noise
from labelaudit.training.evaluation import SCORES, HeldOut, evaluate

EMBEDDED = ("table.csv", "--embeddings", "vectors.npy")


def written():
    return json.loads(Path("labelaudit-model/metrics.json").read_text())


def splits(train, test):
    return np.repeat(["train", "test"], [train, test])


def guesses(labels, skill, rng):
    classes = labels.max() + 1
    return (rng.normal(size=(len(labels), classes)) + skill * np.eye(classes)[labels]).round(1)


def width(result, score):
    return np.ptp(result["intervals"][score])


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_and_intervals_are_those_of_scikit_learn_on_resamples(classes):
    rng = np.random.default_rng(0)
    labels = rng.binomial(classes - 1, 0.35, 300)
    values = guesses(labels, 1, rng)

    def expected(rows):
        truth, predicted = labels[rows], values[rows].argmax(axis=1)
        judged = range(classes == 2, classes)
        return [
            metrics.accuracy_score(truth, predicted),
            metrics.balanced_accuracy_score(truth, predicted),
            metrics.f1_score(truth, predicted, average="weighted"),
            np.mean([metrics.roc_auc_score(truth == c, values[rows, c]) for c in judged]),
        ]

    found = evaluate([HeldOut(labels, {"plain": values}, np.arange(300))], 0)["plain"]
    assert [found[score] for score in SCORES] == pytest.approx(expected(np.arange(300)), abs=1e-5)
    spreads = np.std([expected(rng.integers(0, 300, 300)) for _ in range(100)], axis=0)
    assert [width(found, score) for score in SCORES] == pytest.approx(3.92 * spreads, rel=0.2)


def test_more_images_of_the_same_patients_do_not_narrow_an_interval():
    labels = np.arange(100) % 2
    values, rows = guesses(labels, 1, np.random.default_rng(0)), np.arange(100).repeat(9)
    once = evaluate([HeldOut(labels, {"plain": values}, np.arange(100))], 0)["plain"]
    often = evaluate([HeldOut(labels[rows], {"plain": values[rows]}, rows)], 0)["plain"]
    assert [width(often, s) for s in SCORES] == pytest.approx(
        [width(once, s) for s in SCORES], 1e-4
    )


def test_a_class_that_is_always_missed_caps_the_interval():
    labels = (np.arange(100) < 2).astype(int)
    found = evaluate([HeldOut(labels, {"plain": np.eye(2)[0 * labels]}, np.arange(100))], 0)
    assert found["plain"]["intervals"]["balanced_accuracy"] == [0.5, 0.5]


def test_a_difference_is_paired():
    labels = np.arange(400) % 2
    plain = guesses(labels, 1, np.random.default_rng(0))
    better = np.r_[np.eye(2)[labels[:40]], plain[40:]]
    found = evaluate([HeldOut(labels, {"cleaned": better, "plain": plain}, np.arange(400))], 0)
    assert found["cleaned"]["intervals"]["accuracy"][0] < found["plain"]["accuracy"]
    assert found["cleaned"]["versus_plain"]["intervals"]["accuracy"][0] > 0


@pytest.mark.parametrize("shared", ["patient", "copy"])
def test_test_rows_that_leak_are_left_out_of_the_scores(cli, shared):
    """The rows that do not leak are of another kind, which the model gets wrong."""
    truth, patients = np.arange(500) % 2, np.arange(500)
    vectors = blobs(truth, 8)
    leaking = patients if shared == "patient" else vectors
    leaking[400:470] = leaking[:70]
    labels = np.r_[truth[:470], 1 - truth[470:]]
    write_embedded(vectors, label=labels, patient=patients, split=splits(400, 100))
    said = cli("retrain", *EMBEDDED).out
    assert "leave out 70 test samples: a copy or the patient is in the training rows" in said
    assert (written()["test"]["samples"], written()["test"]["related_to_training"]) == (30, 70)
    assert [run["accuracy"] for run in written()["runs"]] == [0, 0]


def test_where_every_test_row_leaks_other_patients_are_held_out():
    truth, patients = np.arange(500) % 2, np.arange(500) % 100
    arguments = write_embedded(blobs(truth), label=truth, patient=patients, split=splits(400, 100))
    test = labelaudit.retrain(*arguments).metrics["test"]
    assert (test["samples"], test["related_to_training"]) == (100, 80)
    assert "held out by patient" in test["description"]


def test_two_test_rows_that_do_not_leak_are_not_enough():
    truth, patients = np.arange(500) % 2, np.r_[np.arange(498) % 100, 100, 101]
    arguments = write_embedded(blobs(truth), label=truth, patient=patients, split=splits(400, 100))
    assert labelaudit.retrain(*arguments).metrics["test"]["samples"] > 80


def test_a_model_at_chance_says_so_wherever_it_goes(cli):
    truth = np.arange(600) % 2
    write_embedded(blobs(truth), label=truth)
    assert "chance" not in cli("retrain", *EMBEDDED).out
    assert "chance" not in cli("predict", "labelaudit-model", *EMBEDDED).err
    arguments = write_embedded(blobs(truth), label=np.random.default_rng(0).permutation(truth))
    assert "cleaned model is not clearly better than chance" in cli("retrain", *EMBEDDED).out
    assert "cannot be judged" in written()["conclusion"]
    assert "better than chance" in Path("labelaudit-model/curves.html").read_text()
    Path("labelaudit-model/model.safetensors").rename("alone.safetensors")
    assert "better than chance" in cli("predict", "alone.safetensors", *EMBEDDED).err
    assert labelaudit.predict("alone.safetensors", *arguments).at_chance


def swamped_minority(names=("common", "rare")):
    truth, test = (np.arange(4000) % 8 == 0).astype(int), np.arange(4000) >= 1000
    labels = np.where(test, truth, plant_noise(truth, 0.3, "symmetric", np.random.default_rng(0)))
    return write_embedded(blobs(truth, 5), label=np.array(names)[labels], split=splits(1000, 3000))


def test_the_words_follow_the_difference_from_plain_training(cli):
    arguments = swamped_minority()
    assert "Cleaning helped: balanced accuracy is +" in cli("retrain", *EMBEDDED).out
    assert "trained plainly" in cli("retrain", *EMBEDDED, "--method", "plain").out
    # The test labels now side with plain training's mistakes.
    plain = labelaudit.predict("labelaudit-model", *arguments).labels["label"]
    table = pd.read_csv("table.csv")
    table.assign(label=table["label"].where(table["split"] == "train", plain)).to_csv("table.csv")
    assert "Cleaning hurt" in cli("retrain", *EMBEDDED).out
    truth = np.arange(600) % 2
    write_embedded(blobs(truth), label=truth)
    assert "Cleaning made no clear difference" in cli("retrain", *EMBEDDED).out
    write_embedded(blobs(truth), label=truth, patient=np.arange(600) % 10)
    assert "cannot be judged on so few patients" in cli("retrain", *EMBEDDED).out


def test_the_page_names_its_data_and_shows_every_score_unclipped(cli, tmp_path):
    swamped_minority()
    table, markup = pd.read_csv("table.csv"), "<img src=x onerror=alert(1)>"
    table.loc[:19, "label"] = markup
    table.to_csv("a&lt;b.csv", index=False)
    cli("retrain", "a&lt;b.csv", *EMBEDDED[1:])
    with chromium(tmp_path / "profile") as window:
        page = window.new_page()
        page.goto(Path("labelaudit-model/curves.html").absolute().as_uri())
        assert page.inner_text("h1") == "Retraining on a&lt;b.csv"
        assert "model.safetensors: the cleaned probe model" in page.inner_text("body")
        assert page.inner_text("#conclusion") == written()["conclusion"]
        assert f"The scores say nothing of '{markup}'" in page.inner_text("body")
        cleaned, plain = written()["runs"]
        shown = [float(cell.split()[0]) for cell in page.locator("td").all_inner_texts()]
        scores = [100 * run[s] for run in (cleaned, cleaned["versus_plain"], plain) for s in SCORES]
        assert shown == pytest.approx(scores, abs=0.051)
        assert page.locator("#roc figure polyline").count() == 2
        clipped = """texts => texts.filter(text => {
            const [own, box] = [text, text.closest("svg")].map(e => e.getBoundingClientRect());
            return own.left < box.left || own.right > box.right
                || own.top < box.top || own.bottom > box.bottom;
        }).map(text => text.textContent)"""
        assert page.eval_on_selector_all("svg text", clipped) == []
