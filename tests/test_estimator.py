import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, summary_of, write_embedded

import labelaudit
from labelaudit import Settings
from labelaudit.data.noise import plant_noise
from labelaudit.rate import fitting
from labelaudit.rate.estimator import LOSS_KINDS, load_estimator
from labelaudit.rate.histogram import LossHistogram

BUNDLED = load_estimator(None, "probe")


def test_the_bundled_estimator_follows_from_its_stored_runs():
    runs = pd.read_parquet(Path(__file__).parents[1] / "estimators" / "probe.runs.parquet")
    refitted = fitting.fit(runs, LOSS_KINDS["probe"], BUNDLED.binning)
    assert BUNDLED.fitted_on["runs"] >= 2000
    assert len(BUNDLED.weights) == 1003
    np.testing.assert_allclose(refitted.weights, BUNDLED.weights, atol=1e-5)


def test_the_rate_is_the_regression_s_output_and_sets_the_cut(digits):
    Path("fixed.json").write_text(replace(BUNDLED, weights=[0] * 1002 + [0.04]).to_json())
    result = labelaudit.estimate_rate(digits.folder, Settings(estimator="fixed.json"))
    assert result.noise_rate.estimate == 0.04
    assert len(result.suspects) == 18


def test_n_and_the_class_count_are_clamped():
    counts = BUNDLED.binning.counts(np.repeat([0.0, 6.0], [800, 200]))
    assert BUNDLED.estimate(LossHistogram(10**6, 500, True, counts)) == BUNDLED.estimate(
        LossHistogram(10**8, 2000, True, counts)
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"loss_kind": "other-1"}, "another kind"),
        ({"format": 3}, "Upgrade"),
        ({"weights": []}, "not an"),
    ],
)
def test_an_unfit_estimator_is_refused(cli, digits, change, cause):
    Path("other.json").write_text(json.dumps(json.loads(BUNDLED.to_json()) | change))
    assert cause in cli("scan", digits.folder, "--estimator", "other.json", exits=2).err


def test_an_estimator_fitted_on_other_data_works(cli, digits):
    truth = np.arange(600) % 4
    write_embedded(blobs(truth, 5), label=truth)
    cli("fit-estimator", "table.csv", "--embeddings", "vectors.npy", "--runs", 64)
    assert len(pd.read_parquet("estimator.runs.parquet")) == 64
    cli("scan", digits.folder, "--estimator", "estimator.json")
    assert summary_of()["noise_rate"]["estimate"] == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("kind", ["symmetric", "asymmetric"])
def test_planted_noise_has_the_exact_rate(kind):
    truth = np.arange(1000) % 5
    steps = (plant_noise(truth, 0.3, kind, np.random.default_rng(0)) - truth) % 5
    assert np.count_nonzero(steps) == 300
    assert set(steps) == ({0, 1} if kind == "asymmetric" else {0, 1, 2, 3, 4})
