"""The runs on which an estimator is fitted: varied subsets of a dataset, with planted noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.vectors import Selection
from labelaudit.data.noise import plant_lookalike_noise, plant_noise
from labelaudit.data.samples import Samples
from labelaudit.features.values import Features, ImageFeatures
from labelaudit.rate.histogram import BINNINGS, histogram_of
from labelaudit.scoring.label_scores import Scorer
from labelaudit.similarity import Groups


@dataclass(frozen=True)
class Design:
    """A probe's runs share one head, whereas each run of the network trains afresh."""

    runs_per_subset: int
    sizes: tuple[int, int]
    noise: dict[str, float]


DESIGNS = {
    "probe": Design(
        8,
        (150, 8_000),
        {"none": 0.12, "symmetric": 0.38, "asymmetric": 0.22, "lookalike": 0.18, "one-way": 0.1},
    ),
    "network": Design(1, (400, 2_000), {"none": 0.12, "symmetric": 0.58, "asymmetric": 0.3}),
}


def subset_runs(
    samples: Samples,
    features: Features,
    groups: Groups,
    make_scorer: Callable[[Samples, Features, Groups], Scorer],
    model: str,
    seed: Sequence[int],
) -> list[dict[str, Any]]:
    """Draws a size, classes, their balance and an encoder, then plants several kinds of noise."""
    rng, design = np.random.default_rng(seed), DESIGNS[model]
    drawn = _draw_rows(samples.labels, design.sizes, rng)
    samples, features, groups = samples[drawn], features[drawn], groups[drawn]
    truth, classes = pd.factorize(samples.labels)
    if len(classes) < 2:
        return []
    likeness = pixel_likeness(features, truth)
    features, encoder = _vary_encoder(features, rng)
    scorer, runs = make_scorer(samples, features, groups), []
    for kind in rng.choice([*design.noise], design.runs_per_subset, p=[*design.noise.values()]):
        labels = _plant(truth, kind, 0.45 * rng.random() ** 1.3, likeness, rng)
        if len(np.unique(labels)) < len(classes):
            continue
        scores = scorer(labels)
        if model == "network":  # Its losses do not depend on what another model recognises.
            scores = replace(scores, assessed=np.ones(len(labels), bool))
        histogram = histogram_of(scores, len(classes), BINNINGS[model])
        rate = (labels != truth)[scores.assessed | (not histogram.recognised)].mean()
        run = {"encoder": encoder, "noise": str(kind), "rate": float(rate)}
        runs.append(run | vars(histogram) | {"counts": histogram.counts.tolist()})
    return runs


def pixel_likeness(features: Features, labels: np.ndarray) -> np.ndarray:
    """N x classes: what each image resembles, by raw pixels and not by the model's features."""
    if isinstance(features, ImageFeatures):
        raw = features.thumbnails.grey[:, ::2, ::2]
    else:
        raw = features.vectors[np.arange(len(labels))]
    values = raw.reshape(len(labels), -1).astype(np.float64)
    values -= values.mean(axis=0)
    covariance = values.T @ values
    ridge = (np.trace(covariance) / len(covariance) + 1e-9) * np.eye(len(covariance))
    return values @ np.linalg.solve(covariance + ridge, values.T @ np.eye(labels.max() + 1)[labels])


def _draw_rows(labels: np.ndarray, sizes: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    codes, classes = pd.factorize(labels)
    weights = np.ones(len(classes))
    if rng.random() < 0.5:
        kept = round(np.exp(rng.uniform(np.log(2), np.log(len(classes)))))
        weights[rng.permutation(len(classes))[kept:]] = 0
    if rng.random() < 0.35:
        weights *= np.exp(rng.uniform(np.log(0.1), 0, len(classes)))
    rows = np.flatnonzero(rng.random(len(codes)) < (weights / weights.max())[codes])
    smallest = max(sizes[0], 30 * int(np.count_nonzero(weights)))
    size = round(np.exp(rng.uniform(np.log(smallest), np.log(max(smallest, sizes[1])))))
    return np.sort(rng.permutation(rows)[:size])


def _vary_encoder(features: Features, rng: np.random.Generator) -> tuple[Features, str]:
    """Now and then the first block of features alone, or the rest: encoders of other strengths."""
    choice = rng.random()
    if len(features.blocks) == 1 or choice > 0.3:
        return features, str(features)
    first, alone = features.blocks[0][0], choice < 0.15
    blocks = features.blocks[:1] if alone else features.blocks[1:]
    total, rows = sum(share for _, share in blocks), np.arange(len(features.hashes))
    values = features.vectors[rows][:, slice(first) if alone else slice(first, None)]
    blocks = [(width, share / total) for width, share in blocks]
    name = f"{features}, {'only' if alone else 'without'} its first block"
    return Features(Selection(values, rows), blocks, features.hashes), name


def _plant(
    truth: np.ndarray, kind: str, rate: float, likeness: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    if kind == "none":
        return truth
    if kind == "lookalike":
        return plant_lookalike_noise(truth, 0.7 * rate, likeness, rng)
    noisy = plant_noise(truth, rate, "symmetric" if kind == "symmetric" else "asymmetric", rng)
    if kind == "one-way":  # Only some classes are mistaken for others.
        affected = rng.permutation(truth.max() + 1)[: (truth.max() + 1) // 2]
        return np.where(np.isin(truth, affected), noisy, truth)
    return noisy
