"""The control for label flipping: its optimiser and early stopping, with no flips."""

import numpy as np
from torch import nn

from labelaudit.training.loop import Trainer
from labelaudit.training.methods import flipping
from labelaudit.training.noise import Noise


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    return flipping.train(trainer, rows, noise, rate=0)
