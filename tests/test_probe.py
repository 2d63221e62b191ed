"""Properties of the model, mostly through --embeddings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, f1, write_embedded
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score

import labelaudit
from labelaudit import InputError, Settings
from labelaudit.data.noise import plant_lookalike_noise, plant_noise
from labelaudit.scoring import head, likelihood


def noisy(truth, rate, kind="symmetric"):
    return plant_noise(truth, rate, kind, np.random.default_rng(1))


@given(seed=st.integers(0, 99), group_size=st.integers(1, 7), held_out=st.integers(0, 20))
def test_a_group_s_labels_reach_its_scores_only_as_class_frequencies(seed, group_size, held_out):
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(0, 3, 60), rng.permutation(60) // group_size
    training = np.arange(60) >= held_out
    own = groups == groups[-1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(head, "_PENALTIES", [0.3])
        model = head.Head(blobs(labels, 2, seed), [(24, 1)], groups, np.arange(60), training, seed)
        before, after = (
            model.fit(each, 3).predict(np.arange(60)) - np.eye(3)[each[training]].mean(axis=0)
            for each in (labels, (labels + own) % 3)
        )
    np.testing.assert_allclose(after[own], before[own], atol=2e-4)
    assert np.abs(after - before)[~own].max() > 1e-3


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("tilted", [False, True])
def test_the_gradient_matches_finite_differences(classes, tilted):
    rng = np.random.default_rng(0)
    scores, labels = rng.normal(size=(classes, 200)), rng.integers(0, classes, 200)
    point = 0.5 * rng.normal(size=1 + classes + classes**2 + (0 if tilted else 1 + 2 * classes))
    objective = likelihood.untilted_objective(scores, labels)
    if tilted:
        layer = likelihood.Layer(np.full(classes, 2.0), rng.normal(size=classes), point, 0.8)
        objective = likelihood.noise_objective(likelihood.Likelihood(layer, scores, labels))
    steps = 0.003 * np.eye(len(point))
    numerical = [(objective(point + h)[0] - objective(point - h)[0]) / 0.006 for h in steps]
    np.testing.assert_allclose(objective(point)[1], numerical, atol=0.01, rtol=1e-3)


@pytest.mark.parametrize("kind", ["symmetric", "asymmetric"])
@pytest.mark.parametrize("rate", [0, 0.1, 0.4])
@pytest.mark.parametrize("classes", [2, 10])
def test_the_rate_is_recovered(kind, rate, classes):
    truth = np.arange(2000) % classes
    result = labelaudit.estimate_rate(
        *write_embedded(blobs(truth, 5), label=noisy(truth, rate, kind))
    )
    assert result.noise_rate.estimate == pytest.approx(rate, abs=0.025 if rate < 0.4 else 0.04)
    assert result.noise_rate.low <= rate <= result.noise_rate.high


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("split", ["train", "test"])
def test_errors_on_lookalikes_are_found_where_the_classes_leave_a_gap(classes, split):
    truth, rng = np.arange(3000) % classes, np.random.default_rng(0)
    vectors, splits = blobs(truth, 6), np.where(np.arange(3000) < 2000, "train", "test")
    labels = plant_lookalike_noise(truth, 0.15, blobs(truth, 0)[:, -classes:], rng)
    result = labelaudit.estimate_rate(*write_embedded(vectors, label=labels, split=splits))
    wrong = np.flatnonzero((labels != truth) & (splits == split))
    assert f1(result.suspects.index[result.suspects["split"] == split], wrong) > 0.78
    assert np.isin(wrong, result.issues.index).mean() > 0.85
    assert result.split_rates[split].estimate == pytest.approx(0.15, abs=0.04)


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("distance", [1.5, 2.5, 3.5])
def test_classes_that_merely_overlap_lose_at_most_3_percent_or_get_no_verdict(classes, distance):
    truth = np.arange(2000) % classes
    result = labelaudit.estimate_rate(*write_embedded(blobs(truth, distance), label=truth))
    assert result.conclusive or classes > 3 or distance < 3.5
    assert len(result.removed) <= (60 if result.conclusive else 0)


@pytest.mark.parametrize("classes", [3, 6])
@pytest.mark.parametrize("distance", [1, 1.5, 2.5])
@pytest.mark.parametrize("rate", [0, 0.1])
def test_a_hard_pair_among_easy_classes_is_not_taken_for_noise(classes, distance, rate):
    truth, splits = np.arange(3000) % classes, np.where(np.arange(3000) < 2100, "train", "test")
    vectors, labels = blobs(np.maximum(truth, 1), 8), noisy(truth, rate)
    vectors[truth == 0, 0] += distance
    result = labelaudit.estimate_rate(*write_embedded(vectors, label=labels, split=splits))
    assert result.conclusive or distance < 2.5
    assert (labels == truth)[result.removed].sum() <= 0.03 * 2100
    if result.conclusive:
        assert result.noise_rate.low <= rate + 0.002 <= result.noise_rate.high


def test_rows_beyond_the_fitted_sample_are_judged_as_well(monkeypatch):
    monkeypatch.setattr(head, "FITTED_ROWS", 500)
    truth = np.arange(3000) % 4
    labels = noisy(truth, 0.2)
    result = labelaudit.estimate_rate(*write_embedded(blobs(truth), label=labels))
    assert f1(result.removed, np.flatnonzero(labels != truth)) > 0.95


def test_wholly_mislabelled_patients_are_found():
    patients = np.arange(1000) // 20
    truth = patients % 2
    vectors = blobs(np.arange(50) % 2, 7)[patients] + 0.3 * blobs(truth, 0, seed=1)
    labels = np.where(patients < 5, 1 - truth, truth)
    result = labelaudit.estimate_rate(*write_embedded(vectors, label=labels, patient_id=patients))
    assert f1(result.removed, range(100)) > 0.95


@pytest.mark.parametrize("patient", ["", "anonymous"])
def test_a_blank_or_shared_id_is_no_group(patient):
    truth = np.arange(300) % 2
    arguments = write_embedded(blobs(truth), label=noisy(truth, 0.1), patient_id=patient)
    assert len(labelaudit.estimate_rate(*arguments).removed) > 25


def test_probabilities_in_any_column_order_or_as_a_table_with_ids():
    truth = np.arange(600) % 3
    labels, ids = noisy(truth, 0.2), [f"{row:04}" for row in range(600)]
    probs = softmax(blobs(truth)[:, :3], axis=1)
    manifest, _ = write_embedded(probs[:, ::-1], id=ids, label=labels)
    pd.DataFrame(probs, ids, list("abc")).rename_axis("id")[:0:-1].to_csv("probs.csv")
    for file, missing in (("vectors.npy", []), ("probs.csv", ["0000"])):
        result = labelaudit.estimate_rate(manifest, Settings(probs=file))
        assert f1(result.removed, np.flatnonzero(labels != truth)) > 0.95
        assert result.skipped["id"].tolist() == missing


@pytest.mark.parametrize("votes", [1, 5])
def test_predictions_and_votes_are_not_taken_for_probabilities(votes):
    truth = np.arange(600) % 3
    counts = np.random.default_rng(0).multinomial(votes, softmax(blobs(truth, 4)[:, :3], axis=1))
    manifest, _ = write_embedded(counts / votes, label=truth)
    with pytest.raises(InputError, match="too few values"):
        labelaudit.estimate_rate(manifest, Settings(probs="vectors.npy"))


def test_vectors_that_do_not_fit_are_refused():
    truth = np.arange(50) % 2
    manifest, settings = write_embedded(blobs(truth)[1:], label=truth)
    with pytest.raises(InputError, match="49 rows"):
        labelaudit.estimate_rate(manifest, settings)
    np.save("logits.npy", blobs(truth))
    with pytest.raises(InputError, match="sum to 1"):
        labelaudit.estimate_rate(manifest, Settings(probs="logits.npy"))


def test_a_table_as_pandas_saves_it_is_read_unless_it_holds_the_labels():
    truth = np.arange(200) % 2
    labels = noisy(truth, 0.1)
    manifest, _ = write_embedded(blobs(truth), label=labels)
    pd.DataFrame(blobs(truth)).to_csv("e.csv")
    assert len(labelaudit.estimate_rate(manifest, Settings(embeddings="e.csv")).removed) > 17
    pd.DataFrame(blobs(truth)).assign(code=labels).to_csv("e.csv")
    with pytest.raises(InputError, match=r"Feature 25 .* repeats the labels"):
        labelaudit.estimate_rate(manifest, Settings(embeddings="e.csv"))


def test_empty_columns_of_a_table_change_nothing():
    truth = np.arange(200) % 2
    manifest, _ = write_embedded(blobs(truth), label=noisy(truth, 0.1))
    table = pd.DataFrame(blobs(truth))
    table.to_csv("clean.csv")
    Path("padded.csv").write_text(table.assign(notes="").to_csv().replace("\n", ",\n"))
    clean, padded = (
        labelaudit.estimate_rate(manifest, Settings(embeddings=file)).scores
        for file in ("clean.csv", "padded.csv")
    )
    pd.testing.assert_frame_equal(padded, clean)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("id,a,b\n", "holds no numbers"), ("id,a,b\n0.png,1,2\n", "none of the ids")],
)
def test_a_table_that_describes_no_sample_says_why(text, cause, tmp_path):
    truth = np.arange(50) % 2
    manifest, _ = write_embedded(blobs(truth), id=np.arange(50), label=truth)
    (table := tmp_path / "e.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        labelaudit.estimate_rate(manifest, Settings(embeddings=table))


def test_an_array_cannot_be_matched_to_a_folder(digits):
    np.save("e.npy", blobs(np.arange(450) % 3))
    with pytest.raises(InputError, match="no order"):
        labelaudit.estimate_rate(digits.folder, Settings(embeddings="e.npy"))


def test_two_probabilities_keep_their_confidence():
    rng = np.random.default_rng(0)
    truth = (rng.random(2000) < 0.3).astype(int)
    positive = expit(4 * (rng.normal(size=2000) + 4 * truth - 2))
    labels = noisy(truth, 0.1)
    manifest, _ = write_embedded(positive, label=labels)
    result = labelaudit.estimate_rate(manifest, Settings(probs="vectors.npy"))
    wrong = (labels != truth)[result.scores.index]
    naive = np.abs(labels - positive)[result.scores.index]
    assert (
        average_precision_score(wrong, result.scores["loss"])
        > average_precision_score(wrong, naive) - 0.03
    )
    assert result.noise_rate.estimate == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("names", [["cat", "dog"], ["prob_Cat", "prob_Dog"], ["P(dog)"]])
def test_columns_named_after_the_classes_are_believed(names):
    truth = np.arange(1000) % 2
    probs = pd.DataFrame(softmax(blobs(truth, 5)[:, :2], axis=1)[:, -len(names) :], columns=names)
    probs.iloc[:, ::-1].to_csv("probs.csv", index=False)
    for rate in (0.8, 0.1):
        labels = noisy(truth, rate)
        manifest, _ = write_embedded(probs, label=np.array(["cat", "dog"])[labels])
        result = labelaudit.estimate_rate(manifest, Settings(probs="probs.csv"))
        assert result.conclusive == (rate < 0.5)
        assert (labels == truth)[result.removed].sum() < 10
    assert len(result.removed) > 85


def test_a_class_that_named_columns_lack_is_refused():
    truth = np.arange(90) % 3
    probs = pd.DataFrame(softmax(blobs(truth)[:, :3], axis=1), columns=["cat", "dog", "hen"])
    table = pd.DataFrame({"label": np.array(["cat", "dog", "cow"])[truth]})
    with pytest.raises(InputError, match="no column for 'cow'"):
        labelaudit.estimate_rate(table, Settings(probs=probs))
