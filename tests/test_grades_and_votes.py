from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, read_csv, summary_of, write_embedded

import labelaudit
from labelaudit import Rules, Settings
from labelaudit.data.label_kinds import likely_order
from labelaudit.data.noise import plant_noise

VECTORS = ("table.csv", "--embeddings", "vectors.npy")
GRADES = np.array(["none", "doubtful", "mild", "moderate", "severe"])
READERS = ("--annotator-columns", "ann,ben,cat")


def write_graded(rate):
    rng = np.random.default_rng(0)
    severity = rng.uniform(-0.5, 4.5, 1500)
    truth = severity.round().astype(int)
    labels = plant_noise(truth, rate, "symmetric", rng)
    vectors = rng.normal(size=(1500, 24)) + 2 * np.outer(severity, np.eye(24)[0])
    write_embedded(vectors, label=GRADES[labels])
    return np.abs(labels - truth)


def test_errors_of_two_grades_are_suspects_and_neighbours_at_most_doubtful(cli):
    off = write_graded(0.1)
    assert f"--grades {','.join(GRADES)}" in cli("scan", *VECTORS).err
    assert "two grades or more" in cli("scan", *VECTORS, "--grades", ",".join(GRADES).upper()).out
    rate, issues = summary_of()["noise_rate"], read_csv("labelaudit-out/issues.csv")
    assert rate["low"] <= (off >= 2).mean() <= rate["high"]
    assert rate["estimate"] == pytest.approx((off >= 2).mean(), abs=0.025)
    suspects = issues[issues["kind"] == "suspect"]
    assert (off[suspects["id"].astype(int)] >= 2).mean() > 0.9 and len(suspects) > 40
    assert (suspects["score"].astype(float) >= 1.5).all()
    assert set(issues["kind"][issues["detail"].str.contains("neighbouring")]) == {"doubtful"}
    assert "lacks 'severe'" in cli("scan", *VECTORS, "--grades", ",".join(GRADES[:4]), exits=2).err


def test_right_grades_are_not_removed_and_pass_the_gate():
    write_graded(0)
    settings = Settings(embeddings="vectors.npy", grades=GRADES.tolist())
    assert labelaudit.clean("table.csv", settings).removed == []
    assert labelaudit.gate("table.csv", Rules(max_rate=0.05), settings).status == "passed"


@pytest.mark.parametrize(
    ("classes", "is_ordered"),
    [
        (["KL0", "KL1", "KL2"], True),
        (["Stage I", "Stage II", "Stage III", "Stage IV"], True),
        (["No_DR", "Mild", "Moderate", "Severe", "Proliferate_DR"], True),
        (["normal", "benign", "malignant"], False),
        ([*"0123456789"], False),
    ],
)
def test_which_labels_look_ordered(classes, is_ordered):
    assert likely_order(classes[::-1]) == (classes if is_ordered else None)


@pytest.fixture
def voted():
    """Ann misses half of the class b, and a third of the votes are blank."""
    rng, truth = np.random.default_rng(0), np.arange(1200) % 3
    votes = np.stack([plant_noise(truth, rate, "symmetric", rng) for rate in (0.02, 0.1, 0.25)], 1)
    votes[(truth == 1) & (rng.random(1200) < 0.5), 0] = 0
    texts = np.where(rng.random(votes.shape) < 1 / 3, "", np.array([*"abc"])[votes])
    texts[0] = ""
    columns = dict(zip(("ann", "ben", "cat"), texts.T, strict=True))
    write_embedded(blobs(truth, 3.5), id=[f"x{row}" for row in range(1200)], **columns)
    return pd.Series(np.array([*"abc"])[truth], [f"x{row}" for row in range(1200)])


def test_the_consensus_beats_the_majority_and_each_annotator_is_described(cli, voted):
    assert "b as a" in cli("scan", *VECTORS, *READERS).out
    consensus = read_csv("labelaudit-out/consensus.csv").set_index("id")
    wrong = consensus["label"] != voted[consensus.index]
    majority = read_csv("table.csv").set_index("id").replace("", None).mode(axis=1)[0].dropna()
    assert list(consensus) == ["label", "confidence"] and "x0" not in consensus.index
    assert wrong.mean() < (majority != voted[majority.index]).mean() / 3
    annotators = pd.read_csv("labelaudit-out/annotators.csv", index_col="annotator")
    assert annotators["error_rate"].tolist() == pytest.approx([0.18, 0.1, 0.25], abs=0.035)
    assert annotators.loc["ann", "error_rate_b"] == pytest.approx(0.5, abs=0.07)
    queue = read_csv("labelaudit-out/issues.csv").query("kind != 'outlier'")["id"]
    confidence = consensus["confidence"].astype(float)
    assert confidence[queue].is_monotonic_increasing and queue.iloc[0] == confidence.idxmin()
    rate = summary_of()["noise_rate"]
    assert rate["low"] <= wrong.mean() <= rate["high"]


def test_a_decision_beats_the_consensus_and_changes_no_vote(cli, voted):
    Path("d.csv").write_text(
        "id,decision,new_label,reviewed_label\nx3,relabel,c,\nx6,keep,,b\nx9,drop,,\n"
    )
    cli("clean", *VECTORS, *READERS, "--decisions", "d.csv")
    labels = read_csv("table.consensus.csv").set_index("id")["label"]
    assert (labels["x3"], labels["x6"], "x9" in labels) == ("c", "b", False)
    assert {*Path("table.cleaned.csv").read_text().split()} < {
        *Path("table.csv").read_text().split()
    }
    assert "no 'dan'" in cli("scan", *VECTORS, "--annotator-columns", "ann,dan", exits=2).err


def test_retrain_and_the_gate_take_votes_and_grades(voted):
    settings = Settings(embeddings="vectors.npy", annotator_columns="ann,ben,cat")
    assert labelaudit.retrain("table.csv", settings).runs["accuracy"][0] > 0.85
    assert labelaudit.gate("table.csv", Rules(max_rate=0.3), settings).status == "passed"
    write_graded(0.1)
    graded = Settings(embeddings="vectors.npy", grades=GRADES.tolist())
    assert labelaudit.retrain("table.csv", graded, overwrite=True).runs["auc"][0] > 0.75
