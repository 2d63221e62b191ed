"""The two kinds of model that `retrain` makes, and `predict` uses."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from functools import cache
from typing import Any

import numpy as np
from scipy.special import softmax

from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.features import Evidence
from labelaudit.features.encoders import Encoder
from labelaudit.features.runners import choose_device
from labelaudit.features.vectors import Vectors, chunks
from labelaudit.models.probe.head import Head
from labelaudit.models.probe.kernel import Kernel
from labelaudit.models.probe.noise_layer import fit_noise_layer
from labelaudit.training.noise import Noise
from labelaudit.training.plan import Plan

Weights = dict[str, np.ndarray]

# Every label keeps some say, so that no class can be explained away as noise.
_LEAST_TRUST = 0.02


@dataclass(frozen=True)
class Learnt:
    """`preprocessing` says how a sample becomes the model's input."""

    weights: Weights
    preprocessing: dict[str, Any]
    curve: list[dict[str, Any]]
    test_probabilities: np.ndarray


@dataclass(frozen=True)
class Task:
    """Rows are positions in the evidence's samples; `labels` are class numbers."""

    evidence: Evidence
    labels: np.ndarray
    classes: int
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    noise: Noise


def learn_heads(task: Task, methods: Sequence[str], seed: int) -> list[Learnt]:
    """Heads on the frozen features. Squared error is bounded, and so robust to wrong labels."""
    samples = task.evidence.samples
    vectors, units = (samples[column].to_numpy() for column in ("vector", "unit"))

    @cache
    def head_on(*, forgetting: bool) -> Head:
        training = np.isin(np.arange(len(samples)), task.training)
        training &= ~(task.noise.suspect & forgetting)
        return Head(task.evidence.features, vectors, task.evidence.blocks, units, training, seed)

    results = []
    for method in methods:
        cleaned = method == "cleaned"
        head = head_on(forgetting=cleaned and task.noise.forget_rate is not None)
        shares = np.eye(task.classes, dtype=np.float32)[task.labels[head.rows]]
        if cleaned:
            shares = _corrected(head, shares, samples["reviewed"].to_numpy()[head.rows])
        fit = head.fit_shares(shares)
        slope, bias = _link(fit.scores(head.rows), shares)
        weights = vars(head.kernel) | {
            "weights": fit.weights @ slope,
            "bias": fit.offset @ slope + bias,
        }
        encoder = task.evidence.encoder
        results.append(
            Learnt(
                weights,
                {"encoder": asdict(encoder) if isinstance(encoder, Encoder) else encoder},
                [{"stage": "left-out error as the penalty weakens", "loss": e} for e in fit.errors],
                head_probabilities(weights, task.evidence.features, vectors[task.test]),
            )
        )
    return results


def _corrected(head: Head, given: np.ndarray, reviewed: np.ndarray) -> np.ndarray:
    """The probability of each true class, in place of the label. No row is dropped."""
    scores, labels = head.fit_shares(given).scores(head.rows), given.argmax(axis=1)
    posterior = fit_noise_layer(scores, labels).probabilities(scores, labels)[1]
    trust = np.where(reviewed, 1, _LEAST_TRUST).astype(np.float32)[:, None]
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


def learn_networks(
    task: Task, methods: Sequence[str], plan: Plan, settings: Settings, progress: Progress
) -> list[Learnt]:
    from labelaudit.training.loop import Trainer
    from labelaudit.training.methods import method_named
    from labelaudit.training.pictures import load_pictures

    samples, device = task.evidence.samples, choose_device(settings.device)
    assert task.evidence.sketches is not None
    plan = plan.fitted_to(task.evidence.sketches[samples["vector"].iloc[task.training]])
    pictures = load_pictures(
        samples["source"].tolist(), plan.side, plan.volumes, settings.workers, progress
    )
    results = []
    trainers: list[Trainer] = []
    for method in methods:
        trainer = Trainer(
            pictures,
            task.labels,
            task.classes,
            plan,
            device,
            settings.seed,
            settings.cache_folder,
            progress,
            task.validation,
        )
        if settings.recipe and not trainers:
            trainer.announce(task.training, plan.epochs * len(methods))
        network = method_named(method)(trainer, task.training, task.noise)
        weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        shape = {name: getattr(plan, name) for name in ("architecture", "side", "volumes")}
        probabilities = trainer.logits(network, task.test).softmax(1).numpy()
        results.append(Learnt(weights, shape, trainer.curve, probabilities))
        trainers.append(trainer)
    for trainer in trainers:
        trainer.finish()
    return results


def network_probabilities(
    weights: Weights, plan: Plan, classes: int, pictures: np.ndarray, device: str
) -> np.ndarray:
    import torch

    from labelaudit.training.architectures import build_network
    from labelaudit.training.loop import infer

    network = build_network(plan, classes)
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    rows = np.arange(len(pictures))
    return infer(network.to(device), pictures, rows, device, plan.batch).softmax(1).numpy()
