"""Li and Tarroni's three phases: pre-train, score, and retrain without the worst rows."""

import copy

import numpy as np
from torch import Tensor, nn

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise, forget_rate_for
from labelaudit.training.robust_loss import penalty_weight, sparse_gce
from labelaudit.training.stage import Batch, Stage, sgd, steps
from labelaudit.training.suspicion import suspicion


def robust_loss(logits: Tensor, labels: Tensor, epoch: float) -> Tensor:
    if logits.shape[1] == 2:  # Their release turns both off for two classes.
        return sparse_gce(logits, labels, q=0.7, weight=0, temperature=1)
    return sparse_gce(logits, labels, q=0.7, weight=penalty_weight(epoch))


def robust_stage(trainer: Trainer, name: str) -> Stage:
    plan = trainer.plan

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        return robust_loss(network(batch.images), batch.labels, batch.epoch * 200 / plan.epochs)

    schedule = steps(plan.sgd_rate, *map(plan.scaled, (25, 50, 75)))
    return Stage(name, plan.scaled(90), sgd(1e-4), schedule, loss)


def _fresh_network(trainer: Trainer) -> nn.Module:
    """Small logits, once normalised, can throw a small network for good on the commonest class."""
    network = trainer.new_network()
    if trainer.plan.architecture == "compact":
        weights = [*network.parameters()][-2].data
        weights.copy_(5 * (weights - weights.mean(1, keepdim=True)))
    return network


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    network = trainer.run(robust_stage(trainer, "pre-training"), _fresh_network(trainer), rows)
    scores = suspicion(trainer, copy.deepcopy(network), rows)
    forget_rate = forget_rate_for(noise.rate) if noise.forget_rate is None else noise.forget_rate
    return trainer.run(
        robust_stage(trainer, "retraining"), network, noise.keep(rows, scores, forget_rate)
    )
