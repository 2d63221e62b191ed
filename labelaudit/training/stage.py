"""What a method hands to the loop: one stretch of training with one optimiser."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

Optimiser = Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]
Schedule = Callable[[int], float]


@dataclass(frozen=True)
class Batch:
    images: Tensor
    labels: Tensor
    rows: Tensor
    epoch: int
    number: int


def cross_entropy(network: nn.Module, batch: Batch) -> Tensor:
    return functional.cross_entropy(network(batch.images), batch.labels)


@dataclass(frozen=True)
class Stage:
    name: str
    epochs: int
    optimiser: Optimiser
    learning_rate: Schedule
    loss: Callable[[nn.Module, Batch], Tensor] = cross_entropy
    batch: int | None = None  # The plan's, if None.
    warm_up: int = 0  # Epochs at the start, in which cross-entropy stands in for `loss`.
    each_row_once: bool = False  # In an epoch, even where the plan balances the classes.
    before_step: Callable[[nn.Module], object] = lambda network: None
    before_epoch: Callable[[torch.optim.Optimizer, int], object] = lambda optimiser, epoch: None
    after_epoch: Callable[[nn.Module], object] = lambda network: None
    # What the method updates in place, and checkpoints must therefore hold.
    memory: dict[str, Tensor] = field(default_factory=dict)
    # If set, ends on the epoch with the best validation accuracy, and waits this long for a better.
    patience: int | None = None


def sgd(weight_decay: float, momentum: float = 0.9) -> Optimiser:
    return partial(torch.optim.SGD, momentum=momentum, weight_decay=weight_decay)


def steps(rate: float, *milestones: int) -> Schedule:
    """Divides the rate by ten at each milestone."""
    return lambda epoch: rate * 0.1 ** sum(epoch >= milestone for milestone in milestones)


def cosine(rate: float, epochs: int) -> Schedule:
    return lambda epoch: rate * (1 + math.cos(math.pi * epoch / epochs)) / 2
