"""Self-adaptive training: each label drifts towards the network's own prediction."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.stage import Batch, Stage, cosine, sgd


def adapted(targets: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """The new targets, and the loss against them."""
    targets = 0.9 * targets + 0.1 * logits.detach().float().softmax(1)
    weights = targets.max(1).values
    return targets, weights @ functional.cross_entropy(
        logits, targets, reduction="none"
    ) / weights.sum()


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    plan = trainer.plan
    targets = torch.eye(trainer.classes)[trainer.labels].to(trainer.device)

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        targets[batch.rows], value = adapted(targets[batch.rows], network(batch.images))
        return value

    stage = Stage(
        "self-adaptive",
        plan.epochs,
        sgd(5e-4),
        cosine(plan.high_sgd_rate, plan.epochs),
        loss,
        warm_up=max(plan.scaled(60), plan.warm_up(plan.epochs, len(rows))),
        memory={"targets": targets},
    )
    return trainer.run(stage, trainer.new_network(), rows)
