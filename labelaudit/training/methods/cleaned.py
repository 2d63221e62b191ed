"""Drops the audit's suspects, and meets what they missed with a robust loss."""

import numpy as np
from torch import nn

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.robust_loss import softmax_gce
from labelaudit.training.stage import Stage, cosine, sgd


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    plan = trainer.plan
    stage = Stage(
        "cleaned", plan.epochs, sgd(1e-4), cosine(plan.sgd_rate, plan.epochs), softmax_gce
    )
    return trainer.run(stage, trainer.new_network(), rows[~noise.suspect[rows]])
