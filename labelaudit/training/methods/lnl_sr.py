"""Learning with noisy labels via sparse regularisation, with its CIFAR-10 settings."""

import numpy as np
from torch import Tensor, nn

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.robust_loss import penalty_weight, sparse_gce
from labelaudit.training.stage import Batch, Stage, cosine, sgd


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    plan = trainer.plan

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        # By the epoch itself. Grown faster for a short run, it would lock in the first guesses.
        weight = penalty_weight(batch.epoch)
        return sparse_gce(network(batch.images), batch.labels, q=0.01, weight=weight)

    def clip(network: nn.Module) -> None:
        nn.utils.clip_grad_norm_(network.parameters(), 5)

    schedule, warm_up = cosine(plan.sgd_rate, plan.epochs), plan.warm_up(plan.epochs, len(rows))
    stage = Stage(
        "lnl-sr", plan.epochs, sgd(1e-4), schedule, loss, warm_up=warm_up, before_step=clip
    )
    return trainer.run(stage, trainer.new_network(), rows)
