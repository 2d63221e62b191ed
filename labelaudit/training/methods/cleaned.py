"""Drops the audit's suspects, and meets what they missed with a robust loss."""

import numpy as np
from torch import nn
from torch.optim import Adam

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.robust_loss import softmax_gce
from labelaudit.training.stage import Stage, cosine


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    # With Adam, since under SGD this loss gives up on the classes that it has not learnt at once.
    plan, kept = trainer.plan, rows[~noise.suspect[rows]]
    schedule, warm_up = (
        cosine(3 * plan.adam_rate, plan.epochs),
        plan.warm_up(plan.epochs, len(kept)),
    )
    stage = Stage("cleaned", plan.epochs, Adam, schedule, softmax_gce, warm_up=warm_up)
    return trainer.run(stage, trainer.new_network(), kept)
