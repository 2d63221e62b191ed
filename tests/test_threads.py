"""Threads change how soon a result comes, and never the result."""

import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, write_embedded
from threadpoolctl import threadpool_info, threadpool_limits

import labelaudit
from labelaudit import Settings
from labelaudit.data.noise import plant_noise
from labelaudit.features.encoders.views import squares
from labelaudit.scoring.likelihood import Layer, Likelihood


def test_neither_workers_nor_blas_threads_change_the_suspects():
    truth = np.arange(3000) % 3
    labels = plant_noise(truth, 0.1, "symmetric", np.random.default_rng(0))
    write_embedded(blobs(truth, 4), label=labels)
    results = set()
    for workers, blas in ((1, 1), (3, 1), (2, 4)):
        with threadpool_limits(blas, "blas"):
            labelaudit.scan("table.csv", Settings(embeddings="vectors.npy", workers=workers))
            assert {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"} == {
                blas
            }
        results.add(Path("labelaudit-out/suspects.csv").read_bytes())
    assert len(results) == 1


@pytest.mark.parametrize("workers", [1, 3])
def test_no_pool_has_more_threads_than_workers(digits, empty_cache, monkeypatch, workers):
    counts, start = [], threading.Thread.start

    def counting(thread):
        start(thread)
        counts.append(threading.active_count())

    before = threading.active_count()
    monkeypatch.setattr(threading.Thread, "start", counting)
    labelaudit.scan(digits.folder, Settings(workers=workers, cache_dir=empty_cache))
    assert max(counts, default=before) - before == (0 if workers == 1 else workers)


@given(st.integers(2, 150), st.integers(2, 150), st.sampled_from([1, 3]), st.sampled_from([32, 64]))
def test_pictures_scaled_together_are_as_if_scaled_alone(rows, columns, channels, side):
    planes = np.random.default_rng(0).integers(0, 256, (3, rows, columns, channels), np.uint8)
    assert (squares(planes, side) == [squares(plane[None], side)[0] for plane in planes]).all()


@pytest.mark.parametrize("tilt", [0, 1.5])
def test_even_transitions_are_the_learnt_ones_with_equal_shares(tilt):
    rng = np.random.default_rng(0)
    scores, rates = rng.normal(size=(5, 200)).astype(np.float32), rng.normal(size=6)
    likelihood = Likelihood(Layer(np.ones(5), np.zeros(5), rates, tilt), scores, np.arange(200) % 5)
    results = []
    for noise in (rates, np.r_[rates, np.zeros(25)]):
        posterior, value = likelihood.posterior(noise)
        results.append(np.r_[value, likelihood.gradient(posterior)[:6]])
    assert results[0] == pytest.approx(results[1], abs=1e-3)
