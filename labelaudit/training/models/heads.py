"""Heads on frozen features. Squared error is bounded, and so robust to wrong labels."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
from scipy.special import expit, softmax

from labelaudit.core.errors import InputError
from labelaudit.core.groups import rank_within
from labelaudit.core.options import Runtime
from labelaudit.core.parallel import map_batches
from labelaudit.core.vectors import Selection, Vectors, chunks
from labelaudit.features.encoders.spec import RESNET
from labelaudit.features.execution import open_workers
from labelaudit.features.images import encode_images
from labelaudit.features.values import Features, ImageFeatures, SuppliedFeatures
from labelaudit.scoring import score_split
from labelaudit.scoring.head import FITTED_ROWS, Head, SharedHead
from labelaudit.scoring.kernel import Kernel
from labelaudit.scoring.suspects import within_class_limits
from labelaudit.training.models import Task, Trained
from labelaudit.training.models.file import Preprocessing, Weights

# A label's say beside the noise model's, which takes some hard images for errors.
_LEAST_TRUST = 0.25
# That model also misjudges the sizes of classes that overlap, so the labels set the boundaries,
# unless plain errors swamp one. From the first share of that label to the second, it takes over.
_SWAMPED = (0.25, 0.75)
_NEGLIGIBLE_SHARE = 0.01
_TOLERATED_ERROR = 0.01  # Of a class's variance.


def train_heads(task: Task, methods: Sequence[str], runtime: Runtime) -> list[Trained]:
    features, head = _best_features(task, runtime)
    return [_train_head(task, features, head, cleaned=method == "cleaned") for method in methods]


def train_findings(
    tasks: Sequence[Task], head: Head, places: Sequence[np.ndarray], method: str
) -> list[Trained]:
    """One for each finding, whose samples are these `places` among the head's."""
    trained = []
    for task, own in zip(tasks, places, strict=True):
        cleaned = method == "cleaned"
        forgotten = task.noise.suspect & cleaned & (task.noise.forget_rate is not None)
        task = replace(task, noise=replace(task.noise, forget_rate=None))
        shared = SharedHead(head, own, unlearnt=own[forgotten])
        trained.append(_train_head(task, task.features, shared, cleaned=cleaned))
    return trained


def joined_weights(trained: Sequence[Trained], present: Sequence[int]) -> Weights:
    """Heads on one kernel, as a logit for each finding. `present` are the class numbers of that."""
    signs = [np.where(np.arange(2) == number, 1, -1) for number in present]
    return trained[0].weights | {
        name: np.stack([own.weights[name] @ s for own, s in zip(trained, signs, strict=True)], -1)
        for name in ("weights", "bias")
    }


def _train_head(
    task: Task, features: Features, head: Head | SharedHead, *, cleaned: bool
) -> Trained:
    """`head` holds all that does not depend on the labels."""
    if cleaned and task.noise.forget_rate is not None:
        head = _head(task, features, head.rows[~task.noise.suspect[head.rows]])
    given = _given(task, head)
    learnt, linked = _corrected(task, head) if cleaned else (given, given)
    fit = head.fit_shares(learnt)
    slope, bias = _link(fit.predict(head.rows), linked)
    linear = {"weights": fit.weights @ slope, "bias": fit.offset @ slope + bias}
    weights = vars(head.kernel) | linear
    curve = [{"stage": "left-out error as the penalty weakens", "loss": e} for e in fit.errors]
    probabilities = head_probabilities(weights, features[task.test].vectors)
    return Trained(weights, _preprocessing(features), curve, probabilities)


def _preprocessing(features: Features) -> Preprocessing:
    if isinstance(features, SuppliedFeatures):
        return Preprocessing(features.kind, tuple(features.columns))
    assert isinstance(features, ImageFeatures)
    return Preprocessing(features.spec)


def _head(task: Task, features: Features, rows: np.ndarray) -> Head:
    training = np.isin(np.arange(len(task.labels)), rows)
    return Head(
        features.vectors,
        features.blocks,
        task.groups.cv_groups,
        task.groups.copy_sets,
        training,
        task.seed,
    )


def _given(task: Task, head: Head | SharedHead) -> np.ndarray:
    return np.eye(task.classes, dtype=np.float32)[task.labels[head.rows]]


def _best_features(task: Task, runtime: Runtime) -> tuple[Features, Head]:
    """Augmented ones, unless a class does worse on them, as where its side tells it apart.

    They are tried only for the default ResNet, which is cheap enough to run several times.
    """
    usual = task.features
    # Where there are more rows than a head takes, the commonest classes give way.
    turns = np.argsort(rank_within(task.labels[task.training]), kind="stable")
    plain = _head(task, usual, task.training[turns[:FITTED_ROWS]])
    if not isinstance(usual, ImageFeatures) or [b.name for b in usual.spec.backbones] != [RESNET]:
        return usual, plain
    augmented = _augmented(task, usual, np.r_[plain.rows, task.test], runtime)
    rival, given = _head(task, augmented, plain.rows), _given(task, plain)
    before, after = (
        np.var(given - head.fit_shares(given).predict(head.rows), axis=0) for head in (plain, rival)
    )
    harmless = (after - before <= _TOLERATED_ERROR * given.var(axis=0)).all()
    return (augmented, rival) if harmless else (usual, plain)


def _augmented(
    task: Task, usual: ImageFeatures, needed: np.ndarray, runtime: Runtime
) -> ImageFeatures:
    """Only the `needed` samples' vectors mean anything."""
    spec = replace(usual.spec, augmented=True)
    with open_workers(runtime) as workers:
        features, problems = encode_images(
            task.samples[needed], usual.hashes[needed], spec, workers, runtime
        )
    if changed := (problems != "").sum():
        raise InputError(f"{changed:,} images became unreadable during the run. Run it again.")
    rows = np.zeros(len(task.labels), int)
    rows[needed] = features.vectors.rows
    return replace(features, vectors=Selection(features.vectors.stored, rows), hashes=usual.hashes)


def _corrected(task: Task, head: Head | SharedHead) -> tuple[np.ndarray, np.ndarray]:
    """Labels moved towards each true class's probability: for the head, and for its link.

    No row is dropped. A reviewed label stands, and so do most of a rare class's.
    """
    given, labels = _given(task, head), task.labels[head.rows]
    predict = head.fit_shares(given).predict
    model, scores = score_split(predict, head.rows, task.labels, task.groups.copy_sets)
    if not task.noise.model_can_tell:  # Its look-alike errors may be hard images.
        model = replace(model, lookalike_weight=0)
    posterior = model.posterior(model.standardised(predict(head.rows)), labels)
    kept = task.noise.reviewed[head.rows] | ~within_class_limits(scores, labels)
    correction = np.where(kept[:, None], 0, posterior - given).astype(np.float32)
    # Never all the way, so that no class can be explained away as noise.
    swamped = float(np.interp(model.plain_rates.max(), _SWAMPED, (0, 0.98)))
    return given + (1 - _LEAST_TRUST) * correction, given + swamped * correction


def _link(scores: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From scores to logits.

    Balanced, since a rare class is usually the one that matters, and prevalence varies by site.
    """
    from sklearn.linear_model import LogisticRegression

    classes, spread = shares.shape[1], scores.std() + 1e-12
    rows, labels = np.nonzero(shares > _NEGLIGIBLE_SHARE)
    weights = shares[rows, labels] / (classes * shares.mean(axis=0)[labels])
    link = LogisticRegression().fit(scores[rows] / spread, labels, weights)
    slope, bias = np.zeros((classes, classes)), np.full(classes, -1e4)
    bias[link.classes_] = 0
    linked = link.classes_[-len(link.coef_) :]  # Two classes share one row.
    slope[:, linked], bias[linked] = link.coef_.T / spread, link.intercept_
    return slope, bias


def head_probabilities(
    weights: Weights, vectors: Vectors, *, multi_label: bool = False
) -> np.ndarray:
    kernel = Kernel(**{field.name: weights[field.name] for field in fields(Kernel)})
    parts = chunks(np.arange(vectors.shape[0]))
    scores = map_batches(lambda own: kernel(vectors[own[0]]) @ weights["weights"], parts, 1)
    logits = np.concatenate([np.empty((0, len(weights["bias"]))), *scores]) + weights["bias"]
    return expit(logits) if multi_label else softmax(logits, axis=1)
