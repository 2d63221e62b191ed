"""O2U-Net: train, score with a swinging learning rate, and train on without the worst rows."""

import copy

import numpy as np
from torch import nn

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.stage import Stage, sgd
from labelaudit.training.suspicion import suspicion


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    plan, epochs = trainer.plan, trainer.plan.scaled(90)

    def rate(epoch: int) -> float:
        return plan.sgd_rate * (1, 0.5, 0.1, 0.1)[4 * epoch // epochs]

    network = trainer.run(Stage("o2u", epochs, sgd(5e-4), rate), trainer.new_network(), rows)
    kept = noise.keep(rows, suspicion(trainer, copy.deepcopy(network), rows), noise.assumed)
    return trainer.run(Stage("o2u retraining", epochs, sgd(5e-4), rate), network, kept)
