"""Copies and related images neither vouch for a label nor outweigh the rest."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs, f1, texture

import labelaudit
from labelaudit import Settings
from labelaudit.data.noise import plant_noise

TRUTH = np.arange(600) % 3
LABELS = plant_noise(TRUTH, 0.1, "symmetric", np.random.default_rng(0))
WRONG = np.flatnonzero(LABELS != TRUTH)


def audit(vectors, labels):
    return labelaudit.estimate_rate(pd.DataFrame({"label": labels}), Settings(embeddings=vectors))


def test_slices_of_volumes_with_a_coin_toss_each_get_no_verdict():
    images = [
        ((1 - share) * texture(2 * volume, 32) + share * texture(2 * volume + 1, 32)).astype("u1")
        for volume in range(80)
        for share in np.linspace(0, 0.6, 10)
    ]
    tosses = np.random.default_rng(0).integers(0, 2, 80).repeat(10)
    result = labelaudit.estimate_rate(pd.DataFrame({"image": pd.Series(images), "label": tosses}))
    assert not result.conclusive


def test_versions_of_a_sample_do_not_hide_its_wrong_label():
    vectors = blobs(TRUTH).repeat(3, axis=0) + 0.2 * blobs(TRUTH.repeat(3), 0, seed=1)
    result = audit(vectors, LABELS.repeat(3))
    assert result.noise_rate.estimate == pytest.approx(0.1, abs=0.02)
    assert f1(result.removed, np.flatnonzero((LABELS != TRUTH).repeat(3))) > 0.9


def test_thirty_copies_of_a_wrong_label_are_flagged_and_no_right_one_in_their_place():
    rows = np.r_[np.arange(600), np.full(29, WRONG[0])]
    alone, copied = audit(blobs(TRUTH), LABELS), audit(blobs(TRUTH)[rows], LABELS[rows])
    assert WRONG[0] in alone.removed
    assert copied.removed == [*alone.removed, *range(600, 629)]


@pytest.mark.parametrize("rank", [110, 599])
def test_two_thousand_copies_of_a_right_label_change_nothing(rank):
    vectors = blobs(TRUTH, 5)
    alone = audit(vectors, LABELS)
    rows = np.r_[np.arange(600), np.full(2000, alone.scores.index[rank])]
    copied = audit(vectors[rows], LABELS[rows])
    assert len(alone.removed) > 45
    assert copied.removed == alone.removed
    assert copied.noise_rate.estimate == pytest.approx(alone.noise_rate.estimate, abs=0.002)


@pytest.mark.parametrize("rate", [0, 0.1])
def test_a_rare_coherent_subtype_is_at_most_doubtful(rate):
    truth = np.arange(3000) % 3
    labels = plant_noise(truth, rate, "symmetric", np.random.default_rng(0))
    subtype = blobs(truth)[truth == 1][:15] * 0.6 + 1.7 * np.eye(24)[1] + 4 * np.eye(24)[20]
    result = audit(np.r_[subtype, blobs(truth, seed=1)], np.r_[np.zeros(15, int), labels])
    assert result.conclusive
    assert min(result.removed, default=15) >= 15


def test_one_wrong_label_among_copies_weighs_as_its_share_of_them():
    labels = plant_noise(TRUTH.repeat(3), 0.1, "symmetric", np.random.default_rng(0))
    result = audit(blobs(TRUTH).repeat(3, axis=0), labels)
    assert result.noise_rate.estimate == pytest.approx(0.1, abs=0.015)
    assert f1(result.removed, np.flatnonzero(labels != TRUTH.repeat(3))) > 0.95
