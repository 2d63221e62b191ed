"""MixUp: trains on blends of two images, and of their labels."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.stage import Batch, Stage, sgd, steps


def mixed_loss(logits: Tensor, first: Tensor, second: Tensor, share: float) -> Tensor:
    losses = (functional.cross_entropy(logits, labels) for labels in (first, second))
    return share * next(losses) + (1 - share) * next(losses)


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    def loss(network: nn.Module, batch: Batch) -> Tensor:
        share, other = torch.rand(()).item(), torch.randperm(len(batch.labels))  # Beta(1, 1).
        logits = network(share * batch.images + (1 - share) * batch.images[other])
        return mixed_loss(logits, batch.labels, batch.labels[other], share)

    plan = trainer.plan
    schedule = steps(plan.high_sgd_rate, *map(plan.scaled, (100, 150)))
    stage = Stage("mixup", plan.epochs, sgd(1e-4), schedule, loss)
    return trainer.run(stage, trainer.new_network(), rows)
