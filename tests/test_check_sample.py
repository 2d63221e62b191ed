"""A random sample's answers measure the rate, and several readers' answers are weighed fairly."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, read_csv, summary_of, write_embedded
from sklearn.metrics import cohen_kappa_score

import labelaudit
from labelaudit import InputError, Settings
from labelaudit.data.noise import plant_noise

EMBEDDED = ("table.csv", "--embeddings", "vectors.npy")
TRUTH = np.arange(1500) % 3
LABELS = plant_noise(TRUTH, 0.1, "symmetric", np.random.default_rng(0))


def write(separation):
    write_embedded(blobs(TRUTH, separation), label=LABELS)


def answered(separation, size=100):
    """check.csv, with only `new_label` filled in."""
    write(separation)
    result = labelaudit.scan("table.csv", Settings(embeddings="vectors.npy"), check=size)
    check = read_csv(result.files["check"])
    return check.assign(new_label=TRUTH[check["id"].astype(int)].astype(str))


def audit(*decisions):
    settings = Settings(embeddings="vectors.npy", decisions=decisions)
    return labelaudit.estimate_rate("table.csv", settings)


def test_retrain_keeps_the_measured_rate_though_it_holds_rows_out():
    check = answered(1)
    result = labelaudit.retrain("table.csv", Settings(embeddings="vectors.npy", decisions=check))
    assert result.audit.conclusive
    assert result.audit.noise_rate.estimate == pytest.approx(audit(check).noise_rate.estimate)


def test_it_measures_what_the_model_cannot_tell_and_the_gate_uses_it(cli):
    check = answered(1)
    assert not summary_of()["conclusive"]
    assert (len(check), check["id"].is_unique, "reviewed_label" in check) == (100, True, False)
    assert "--check" in cli("gate", *EMBEDDED, "--max-rate", 0.25, exits=3).out
    check.to_csv("check.csv", index=False)
    assert (
        "check sample" in cli("gate", *EMBEDDED, "--max-rate", 0.25, "--decisions", "check.csv").out
    )
    cli("gate", *EMBEDDED, "--max-rate", 0.02, "--decisions", "check.csv", exits=1)
    result = audit("check.csv")
    review, rate = result.summary["review"], result.summary["noise_rate"]
    assert (result.conclusive, rate["basis"], review["check"]["answered"]) == (True, "review", 100)
    assert review["original_rate"]["low"] < 0.1 < review["original_rate"]["high"] < 0.2
    assert rate["estimate"] == pytest.approx(
        review["original_rate"]["estimate"] - review["relabelled"] / 1500, abs=1e-4
    )
    assert "random sample of 100" in review["paragraph"]
    assert result.removed == []  # The ranking is too poor to cut.


def test_a_good_ranking_is_cut_precisely():
    result = audit(answered(5))
    assert (LABELS != TRUTH)[result.removed].mean() > 0.85
    assert len(result.removed) > 0.6 * ((LABELS != TRUTH).sum() - len(result.decisions.relabelled))


def test_stopping_early_widens_and_skipping_gains_nothing():
    check = answered(3)
    whole, wrong = (
        audit(check).measurement.original_rate,
        (LABELS != TRUTH)[check["id"].astype(int)],
    )
    early = audit(check[:30]).measurement.original_rate
    assert early.high - early.low > 1.3 * (whole.high - whole.low)
    assert audit(check.sort_values("id")).measurement.original_rate == whole
    hidden = wrong & (check.index < 95)
    for evasive in (
        check[~hidden],
        check.assign(new_label=check["new_label"].mask(hidden, "")),
        check.assign(decision=np.where(hidden, "unsure", "")),
    ):
        rate = audit(evasive).measurement.original_rate
        assert (rate.estimate, rate.high) == (whole.estimate, whole.high)
        assert rate.low < whole.low


def test_rows_picked_by_rank_or_other_labels_are_no_random_sample():
    check = answered(3)
    worst = audit().scores[:100]
    ranked = pd.DataFrame({"id": worst["id"].to_numpy(), "new_label": TRUTH[worst.index]})
    for decisions in (ranked, ranked.assign(check=check["check"])):
        assert audit(decisions).summary["noise_rate"]["basis"] == "model"
    write_embedded(blobs(TRUTH, 3), label=np.r_[LABELS[:-200], LABELS[-200:][::-1]])
    assert audit(check).measurement is None


def test_a_sample_drawn_after_a_review_counts_what_that_found():
    write(4)
    worst = audit().scores[:100]
    ranked = pd.DataFrame({"id": worst["id"], "new_label": TRUTH[worst.index]})
    settings = Settings(embeddings="vectors.npy", decisions=ranked)
    check = read_csv(labelaudit.scan("table.csv", settings, check=100).files["check"])
    assert not set(check["id"]) & set(ranked["id"])
    result = audit(ranked, check.assign(new_label=TRUTH[check["id"].astype(int)]))
    left, before = 0.1 - len(result.decisions.relabelled) / 1500, result.measurement.original_rate
    # Not the intervals, which one draw in ten may miss. The review alone found 0.067.
    assert result.noise_rate.estimate == pytest.approx(left, abs=0.02)
    assert before.estimate == pytest.approx(0.1, abs=0.02)


def test_when_a_reviewer_keeps_the_worst_suspects_the_rest_stay():
    write(5)
    before = audit()
    after = audit(before.suspects[:30].assign(decision="keep"))
    assert len(before.removed) > 100
    assert after.removed == []
    assert set(before.suspects["id"][30:]) <= set(after.issues["id"])
    assert after.scores["p_wrong"].max() < 0.5


def test_readers_agree_or_nothing_changes_until_it_is_settled():
    write(5)
    worst = audit().suspects[:40]
    first = pd.DataFrame({"id": worst["id"], "new_label": TRUTH[worst.index], "reader": "A"})
    second = first.assign(reader="B", decision="")
    differs, unsure = worst.index[:2], worst.index[2]
    second.loc[differs, "new_label"], second.loc[unsure, "decision"] = LABELS[differs], "unsure"
    for order in ((first, second), (second, first)):
        settings = Settings(embeddings="vectors.npy", decisions=order)
        result = labelaudit.clean("table.csv", settings, relabel=True)
        assert not {*differs, unsure} & {*result.removed, *result.relabelled}
        assert set(worst.index[3:]) <= set(result.relabelled)
    review, both = audit(first, second).summary["review"], worst.index.drop(unsure)
    assert (review["readers"], review["disputed"], review["read_twice"]) == (["A", "B"], 3, 39)
    expected = cohen_kappa_score(first["new_label"][both], second["new_label"][both])
    assert review["kappa"] == pytest.approx(expected, abs=1e-3)
    settled = audit(first, second, first.loc[differs].assign(reader="C", final="yes"))
    assert set(differs) <= set(settled.decisions.relabelled)
    with pytest.raises(InputError, match="column called reader"):
        audit(first, second.assign(reader="a"))


def test_the_file_beside_the_dataset_is_always_used_unless_turned_off(cli):
    write(5)
    kept = audit().suspects["id"].iloc[0]
    Path("table.decisions.csv").write_text(f"id,decision\n{kept},keep\n")
    Path("other.csv").write_text("id,decision\n0,keep\n")
    for options, used in (
        ((), True),
        (("--decisions", "other.csv"), True),
        (("--decisions", ""), False),
    ):
        printed = cli("scan", *EMBEDDED, *options)
        assert ("table.decisions.csv" in printed.err) == used
        assert (kept in set(read_csv("labelaudit-out/suspects.csv")["id"])) != used


def test_dropping_right_rows_does_not_improve_the_measured_rate():
    check = answered(5)
    right = np.setdiff1d(np.flatnonzero(LABELS == TRUTH), check["id"].astype(int))[:170]
    before, after = audit(check), audit(check, pd.DataFrame({"id": right, "decision": "drop"}))
    assert after.noise_rate.estimate >= before.noise_rate.estimate
    assert after.noise_rate.high >= before.noise_rate.high


@pytest.mark.parametrize("separation", [1.5, 2])
def test_neither_a_few_answers_nor_a_list_of_corrections_licenses_a_poor_cut(separation):
    check, worst = answered(separation), audit().scores.index[:200]
    fixes = np.setdiff1d(worst[(LABELS != TRUTH)[worst]], check["id"].astype(int))
    assert audit(check, pd.DataFrame({"id": fixes, "new_label": TRUTH[fixes]})).removed == []
    assert audit(check[:8]).measurement is None
    assert audit(check[:24]).removed == []


def test_drawn_rows_that_are_met_in_the_ranking_do_not_advance_the_sample():
    check, worst = answered(2), audit().scores.index[:100]
    ranked = pd.DataFrame({"id": worst, "new_label": TRUTH[worst]})
    assert audit(check.assign(new_label=""), ranked).measurement is None
    begun = check.assign(new_label=check["new_label"].where(check.index < 30, ""))
    measured = audit(begun, ranked).measurement
    assert (measured.answered, measured.unknown) == (30, 0)


def test_a_blind_reader_s_keep_yields_to_the_class_that_they_name():
    check = answered(3)
    assert audit(check.assign(decision="keep")).noise_rate == audit(check).noise_rate


def test_one_keep_hardly_moves_the_rate():
    write(5)
    before = audit()
    after = audit(before.suspects[2:3].assign(decision="keep", label_column="Label"))
    assert len(after.decisions.kept) == 1
    assert after.noise_rate.estimate == pytest.approx(before.noise_rate.estimate, abs=0.01)


def test_only_a_yes_makes_an_answer_final():
    write(5)
    both = pd.DataFrame({"id": 0, "decision": ["keep", "drop"], "reader": ["A", "B"]})
    assert audit(both.assign(final=[np.nan, 0.0])).decisions.disputed == [0]
    assert audit(both.assign(final=[np.nan, 1.0])).decisions.dropped == [0]
    with pytest.raises(InputError, match="only yes, no"):
        audit(both.assign(final="later"))


def test_a_cleaned_manifest_shares_the_decisions_of_its_source(cli, manifest, digits):
    kept = digits.table["path"][digits.table["wrong"]].iloc[0]
    manifest.with_suffix(".decisions.csv").write_text(f"id,decision\n{kept},keep\n")
    cli("clean", manifest)
    again = labelaudit.estimate_rate(manifest.with_suffix(".cleaned.csv"))
    assert len(again.decisions.kept) == 1
