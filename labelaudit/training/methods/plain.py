"""Cross-entropy on every label as given."""

import numpy as np
from torch import nn

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.stage import Stage, cosine, sgd


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    plan = trainer.plan
    stage = Stage("plain", plan.epochs, sgd(1e-4), cosine(plan.sgd_rate, plan.epochs))
    return trainer.run(stage, trainer.new_network(), rows)
