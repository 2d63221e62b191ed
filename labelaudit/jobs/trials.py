"""The varied runs on which an estimator is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.progress import SILENT
from labelaudit.core.settings import Settings
from labelaudit.data.noise import plant_lookalike_noise, plant_noise
from labelaudit.features import Evidence
from labelaudit.models import build_model
from labelaudit.rate.histogram import BINNINGS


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
    evidence: Evidence, settings: Settings, seed: Sequence[int]
) -> list[dict[str, Any]]:
    """Draws a size, classes, their balance and an encoder, then plants several kinds of noise."""
    rng, design = np.random.default_rng(seed), DESIGNS[settings.model]
    drawn = _draw_rows(evidence.samples["label"], design.sizes, rng)
    evidence = _vary_encoder(evidence.subset(drawn), rng)
    truth, classes = pd.factorize(evidence.samples["label"])
    if len(classes) < 2:
        return []
    model, likeness = build_model(evidence, settings, SILENT), pixel_likeness(evidence, truth)
    runs = []
    for kind in rng.choice([*design.noise], design.runs_per_subset, p=[*design.noise.values()]):
        labels = _plant(truth, kind, 0.45 * rng.random() ** 1.3, likeness, rng)
        if len(np.unique(labels)) < 2:
            continue
        judgement = model.judge(labels)
        # A network's losses do not depend on whether another model recognises the classes.
        assessed = judgement.assessed | (settings.model == "network")
        rows = assessed | (assessed.mean() <= 0.8)
        runs.append(
            {
                "encoder": str(evidence.encoder),
                "noise": str(kind),
                "rate": float((labels != truth)[rows].mean()),
                "samples": evidence.samples["cluster"][rows].nunique(),
                "classes": len(classes),
                "overlap": float(judgement.overlap[rows].mean()),
                "recognised": bool(assessed.mean() > 0.8),
                "counts": BINNINGS[settings.model].counts(judgement.rate_loss[rows]).tolist(),
            }
        )
    return runs


def pixel_likeness(evidence: Evidence, labels: np.ndarray) -> np.ndarray:
    """N x classes: what each image resembles, by raw pixels and not by the model's features."""
    vectors = evidence.samples["vector"].to_numpy()
    raw = evidence.features if evidence.sketches is None else evidence.sketches.grey[:, ::2, ::2]
    values = raw[vectors].reshape(len(vectors), -1).astype(np.float64)
    values -= values.mean(axis=0)
    covariance = values.T @ values
    ridge = (np.trace(covariance) / len(covariance) + 1e-9) * np.eye(len(covariance))
    return values @ np.linalg.solve(covariance + ridge, values.T @ np.eye(labels.max() + 1)[labels])


def _draw_rows(labels: pd.Series, sizes: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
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


def _vary_encoder(evidence: Evidence, rng: np.random.Generator) -> Evidence:
    """Now and then the first block of features alone, or the rest: encoders of other strengths."""
    choice = rng.random()
    if len(evidence.blocks) == 1 or choice > 0.3:
        return evidence
    first = evidence.blocks[0][0]
    blocks, columns = (
        (evidence.blocks[:1], slice(first))
        if choice < 0.15
        else (evidence.blocks[1:], slice(first, None))
    )
    total = sum(share for _, share in blocks)
    return replace(
        evidence,
        features=np.asarray(evidence.features)[:, columns],
        blocks=[(width, share / total) for width, share in blocks],
        encoder=f"{evidence.encoder}, {'only' if choice < 0.15 else 'without'} its first block",
    )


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
