"""The two kinds of model that `retrain` makes, and `predict` uses."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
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
from labelaudit.training.noise import Noise
from labelaudit.training.plan import Plan

Weights = dict[str, np.ndarray]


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


def learn_head(task: Task, method: str, seed: int) -> Learnt:
    """A head on the frozen features. Squared error is bounded, and so robust to wrong labels."""
    from sklearn.linear_model import LogisticRegression

    evidence, rows = task.evidence, task.training
    rows = rows[~task.noise.suspect[rows]] if method == "cleaned" else rows
    vectors, units = (evidence.samples[column].to_numpy() for column in ("vector", "unit"))
    head = Head(
        evidence.features,
        vectors[rows],
        evidence.blocks,
        units[rows],
        np.ones(len(rows), bool),
        seed,
    )
    fit = head.fit(task.labels[rows], task.classes)
    # Balanced, since a rare class is usually the one that matters, and prevalence varies by site.
    scores = fit.scores(np.arange(len(rows)))
    spread = scores.std() + 1e-12
    link = LogisticRegression(class_weight="balanced").fit(scores / spread, task.labels[rows])
    slope, bias = np.zeros((task.classes, task.classes)), np.full(task.classes, -1e4)
    bias[link.classes_] = 0
    linked = link.classes_[-len(link.coef_) :]  # Two classes share one row.
    slope[:, linked], bias[linked] = link.coef_.T / spread, link.intercept_
    weights = vars(head.kernel) | {
        "weights": fit.weights @ slope,
        "bias": fit.offset @ slope + bias,
    }
    encoder = evidence.encoder
    return Learnt(
        weights,
        {"encoder": asdict(encoder) if isinstance(encoder, Encoder) else encoder},
        [{"stage": "left-out error as the penalty weakens", "loss": error} for error in fit.errors],
        head_probabilities(weights, evidence.features, vectors[task.test]),
    )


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
