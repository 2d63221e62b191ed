"""Co-teaching+: where two networks disagree, each learns from the other's easiest rows."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.stage import Batch, Stage


class _Pair(nn.ModuleList):
    def forward(self, images: Tensor) -> Tensor:
        return self[0](images)


def exchanged_losses(
    logits: list[Tensor], labels: Tensor, candidates: Tensor, drop_rate: float
) -> list[Tensor]:
    losses = [
        functional.cross_entropy(each, labels, reduction="none")[candidates] for each in logits
    ]
    count = math.floor((1 - drop_rate) * len(losses[0])) or len(losses[0])
    picks = [each.argsort()[:count] for each in losses]
    return [losses[0][picks[1]].mean(), losses[1][picks[0]].mean()]


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    plan = trainer.plan
    decay_from = plan.scaled(80)

    def loss(pair: nn.Module, batch: Batch) -> Tensor:
        logits = [network(batch.images).float() for network in pair.children()]
        differ = logits[0].argmax(1) != logits[1].argmax(1)
        drop_rate = noise.assumed * min(batch.epoch / plan.scaled(9), 1)
        if batch.epoch < plan.scaled(20):
            differ = torch.ones_like(differ)
        elif not differ.any():
            both = torch.add(*exchanged_losses(logits, batch.labels, ~differ, 0))
            return both * (batch.epoch * batch.number < 5000)
        return torch.add(*exchanged_losses(logits, batch.labels, differ, drop_rate))

    def rate(epoch: int) -> float:
        return plan.adam_rate * min(1, (plan.epochs - epoch) / max(plan.epochs - decay_from, 1))

    def set_momentum(optimiser: torch.optim.Optimizer, epoch: int) -> None:
        optimiser.param_groups[0]["betas"] = (0.9 if epoch < decay_from else 0.1, 0.999)

    name = f"co-teaching, dropping {noise.assumed:.1%}"
    stage = Stage(name, plan.epochs, torch.optim.Adam, rate, loss, before_epoch=set_momentum)
    pair = _Pair([trainer.new_network(), trainer.new_network(1)])
    trainer.run(stage, pair, rows)
    return pair[0]
