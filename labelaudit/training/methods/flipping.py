"""Epoch-wise label flipping: each epoch, a fresh quarter of the labels is made wrong."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.stage import Batch, Stage, steps

# Midway between never flipping a label and flipping it in half of the epochs.
FLIP_RATE = 0.25


def flipped(labels: Tensor, classes: int, rate: float = FLIP_RATE) -> Tensor:
    offsets = torch.randint(1, classes, labels.shape) * (torch.rand(labels.shape) < rate)
    return (labels + offsets.to(labels.device)) % classes


def train(trainer: Trainer, rows: np.ndarray, noise: Noise, rate: float = FLIP_RATE) -> nn.Module:
    def loss(network: nn.Module, batch: Batch) -> Tensor:
        labels = flipped(batch.labels, trainer.classes, rate)
        return functional.cross_entropy(network(batch.images), labels)

    plan = trainer.plan
    stage = Stage(
        f"flipping {rate:.0%}",
        plan.epochs,
        torch.optim.Adam,
        steps(plan.adam_rate),
        loss,
        patience=8,
    )
    return trainer.run(stage, trainer.new_network(), rows)
