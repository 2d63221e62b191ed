"""Each module has `train(trainer, rows, noise)`, which returns the trained network."""

from collections.abc import Callable
from importlib import import_module

import numpy as np
from torch import nn

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise


def method_named(name: str) -> Callable[[Trainer, np.ndarray, Noise], nn.Module]:
    return import_module(f"{__name__}.{name.replace('-', '_')}").train
