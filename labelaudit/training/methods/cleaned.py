"""Drops the audit's suspects, and meets what they missed with a robust loss."""

import numpy as np
from torch import Tensor, nn

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.robust_loss import gce
from labelaudit.training.stage import Batch, Stage, cosine, sgd


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    def loss(network: nn.Module, batch: Batch) -> Tensor:
        return gce(network(batch.images).float().softmax(1), batch.labels)

    plan = trainer.plan
    stage = Stage("cleaned", plan.epochs, sgd(1e-4), cosine(plan.sgd_rate, plan.epochs), loss)
    return trainer.run(stage, trainer.new_network(), rows[~noise.suspect[rows]])
