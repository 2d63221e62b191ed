"""Heads on frozen features. Squared error is bounded, and so robust to wrong labels."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.features import Evidence
from labelaudit.features.encoders import RESNET
from labelaudit.features.extract import extract_again
from labelaudit.features.vectors import Vectors, chunks
from labelaudit.models.assessment import Opinions, within_minority_limits
from labelaudit.models.learners import Learnt, Task, Weights
from labelaudit.models.probe.head import FITTED_ROWS, Head, rank_within
from labelaudit.models.probe.kernel import Kernel
from labelaudit.models.probe.noise_model import NoiseModel

# Every label keeps some say, so that no class can be explained away as noise.
_LEAST_TRUST = 0.02
_TOLERATED_ERROR = 0.01  # Of a class's variance.


def learn_heads(
    task: Task, methods: Sequence[str], settings: Settings, progress: Progress
) -> list[Learnt]:
    evidence, whole = _best_features(task, settings, progress)
    samples, results = evidence.samples, []
    for method in methods:
        head, cleaned = whole, method == "cleaned"
        if cleaned and task.noise.forget_rate is not None:
            head = _head(evidence, whole.rows[~task.noise.suspect[whole.rows]], settings.seed)
        shares = _given(task, head)
        if cleaned:
            shares = _corrected(head, shares, samples["reviewed"].to_numpy()[head.rows])
        fit = head.fit_shares(shares)
        slope, bias = _link(fit.scores(head.rows), shares)
        linear = {"weights": fit.weights @ slope, "bias": fit.offset @ slope + bias}
        weights, test = vars(head.kernel) | linear, samples["vector"].to_numpy()[task.test]
        results.append(
            Learnt(
                weights,
                _preprocessing(evidence),
                [{"stage": "left-out error as the penalty weakens", "loss": e} for e in fit.errors],
                head_probabilities(weights, evidence.features, test),
            )
        )
    return results


def _preprocessing(evidence: Evidence) -> dict[str, Any]:
    if isinstance(encoder := evidence.encoder, str):
        return {"encoder": encoder, "columns": evidence.columns}
    return {"encoder": asdict(encoder)}


def _head(evidence: Evidence, rows: np.ndarray, seed: int) -> Head:
    vectors, units = (evidence.samples[column].to_numpy() for column in ("vector", "unit"))
    training = np.isin(np.arange(len(units)), rows)
    return Head(evidence.features, vectors, evidence.blocks, units, training, seed)


def _given(task: Task, head: Head) -> np.ndarray:
    return np.eye(task.classes, dtype=np.float32)[task.labels[head.rows]]


def _best_features(task: Task, settings: Settings, progress: Progress) -> tuple[Evidence, Head]:
    """Augmented ones, unless a class does worse on them, as where its side tells it apart.

    They are tried only for the default ResNet, which is cheap enough to run several times.
    """
    usual, encoder = task.evidence, task.evidence.encoder
    # Where there are more rows than a head takes, the commonest classes give way.
    turns = np.argsort(rank_within(task.labels[task.training]), kind="stable")
    plain = _head(usual, task.training[turns[:FITTED_ROWS]], settings.seed)
    if isinstance(encoder, str) or [b.name for b in encoder.backbones] != [RESNET]:
        return usual, plain
    needed = usual.samples.iloc[np.r_[plain.rows, task.test]]
    images = extract_again(needed, replace(encoder, augmented=True), settings, progress)
    augmented = replace(
        usual,
        samples=usual.samples.assign(vector=images.rows.reindex(usual.samples.index, fill_value=0)),
        features=images.features,
        sketches=images.sketches,
        encoder=images.encoder,
    )
    rival, given = _head(augmented, plain.rows, settings.seed), _given(task, plain)
    before, after = (
        np.var(given - head.fit_shares(given).scores(head.rows), axis=0) for head in (plain, rival)
    )
    harmless = (after - before <= _TOLERATED_ERROR * given.var(axis=0)).all()
    return (augmented, rival) if harmless else (usual, plain)


def _corrected(head: Head, given: np.ndarray, reviewed: np.ndarray) -> np.ndarray:
    """The probability of each true class, in place of the label. No row is dropped."""
    scores, labels = head.fit_shares(given).scores(head.rows), given.argmax(axis=1)
    prior, posterior = NoiseModel.fit(scores, labels).probabilities(scores, labels)
    own = np.arange(len(labels)), labels
    opinions = Opinions(labels, prior.argmax(axis=1), scores[own], own[0], scores)
    kept = reviewed | ~within_minority_limits(opinions, -posterior[own])
    trust = np.where(kept, 1, _LEAST_TRUST).astype(np.float32)[:, None]
    return trust * given + (1 - trust) * posterior


def _link(scores: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From scores to logits.

    Balanced, since a rare class is usually the one that matters, and prevalence varies by site.
    """
    from sklearn.linear_model import LogisticRegression

    classes, spread = shares.shape[1], scores.std() + 1e-12
    rows, labels = np.nonzero(shares > _LEAST_TRUST / 2)
    weights = shares[rows, labels] / (classes * shares.mean(axis=0)[labels])
    link = LogisticRegression().fit(scores[rows] / spread, labels, weights)
    slope, bias = np.zeros((classes, classes)), np.full(classes, -1e4)
    bias[link.classes_] = 0
    linked = link.classes_[-len(link.coef_) :]  # Two classes share one row.
    slope[:, linked], bias[linked] = link.coef_.T / spread, link.intercept_
    return slope, bias


def head_probabilities(weights: Weights, features: Vectors, rows: np.ndarray) -> np.ndarray:
    kernel = Kernel(**{field.name: weights[field.name] for field in fields(Kernel)})
    logits = [kernel(features[part]) @ weights["weights"] for part in chunks(rows)]
    return softmax(np.concatenate(logits) + weights["bias"], axis=1)
