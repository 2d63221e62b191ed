"""Li and Tarroni's three phases: pre-train, score, and retrain without the worst rows."""

import copy

import numpy as np
from torch import Tensor, nn
from torch.optim import Adam

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise, forget_rate_for
from labelaudit.training.robust_loss import penalty_weight, sparse_gce
from labelaudit.training.stage import Batch, Stage, cosine, sgd, steps
from labelaudit.training.suspicion import suspicion


def robust_loss(logits: Tensor, labels: Tensor, epoch: float) -> Tensor:
    if logits.shape[1] == 2:  # Their release turns both off for two classes.
        return sparse_gce(logits, labels, q=0.7, weight=0, temperature=1)
    return sparse_gce(logits, labels, q=0.7, weight=penalty_weight(epoch))


def robust_stage(trainer: Trainer, name: str, rows: np.ndarray) -> Stage:
    plan, epochs = trainer.plan, trainer.plan.scaled(90)

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        return robust_loss(network(batch.images), batch.labels, batch.epoch)

    if plan.adapted:  # The published steps would leave a short run two epochs at the full rate.
        schedule, warm_up = cosine(3 * plan.adam_rate, epochs), plan.warm_up(epochs, len(rows))
        return Stage(name, epochs, Adam, schedule, loss, warm_up=warm_up)
    return Stage(
        name, epochs, sgd(1e-4), steps(plan.sgd_rate, *map(plan.scaled, (25, 50, 75))), loss
    )


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    network = trainer.run(robust_stage(trainer, "pre-training", rows), trainer.new_network(), rows)
    scores = suspicion(trainer, copy.deepcopy(network), rows)
    forget_rate = forget_rate_for(noise.rate) if noise.forget_rate is None else noise.forget_rate
    kept = noise.keep(rows, scores, forget_rate)
    return trainer.run(robust_stage(trainer, "retraining", kept), network, kept)
