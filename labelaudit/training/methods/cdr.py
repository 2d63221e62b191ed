"""CDR: only the weights that matter most for the loss follow its gradient."""

import math

import numpy as np
import torch
from torch import nn

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.stage import Stage, sgd, steps


def mask_gradients(network: nn.Module, noise_rate: float) -> None:
    pairs = [(p, p.grad) for p in network.parameters() if p.ndim > 1 and p.grad is not None]
    importance = [(weight.detach() * gradient).abs() for weight, gradient in pairs]
    pooled = torch.cat([each.flatten() for each in importance])
    critical = max(1, math.floor((1 - noise_rate) * len(pooled)))
    threshold = pooled.topk(critical, sorted=False).values.min()  # kthvalue is serial on a GPU.
    for (_, gradient), each in zip(pairs, importance, strict=True):
        gradient.mul_((each >= threshold) * (1 - noise_rate))


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    plan = trainer.plan
    stage = Stage(
        f"cdr, assuming {noise.assumed:.1%}",
        plan.epochs,
        sgd(1e-3),
        steps(plan.sgd_rate, *map(plan.scaled, (40, 80))),
        before_step=lambda network: mask_gradients(network, noise.assumed),
        patience=plan.epochs,
    )
    return trainer.run(stage, trainer.new_network(), rows)
