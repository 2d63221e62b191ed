"""Importance reweighting, with a transition matrix read off anchor samples."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelaudit.training.loop import Trainer
from labelaudit.training.noise import Noise
from labelaudit.training.stage import Batch, Stage, sgd, steps

_MOST_CANDIDATES = 50_000


def transition_matrix(probabilities: Tensor) -> Tensor:
    """A class's anchor lies just below the 97th percentile, since the very top is overconfident."""
    limit = probabilities.quantile(0.97, dim=0, interpolation="higher")
    below = probabilities < limit
    return probabilities[torch.where(below | ~below.any(0), probabilities, -1).argmax(0)]


def reweighted_loss(logits: Tensor, labels: Tensor, transition: Tensor) -> Tensor:
    clean = logits.detach().float().softmax(1)
    weights = (clean / (clean @ transition).clamp(min=1e-12)).gather(1, labels[:, None])[:, 0]
    return (weights * functional.cross_entropy(logits, labels, reduction="none")).mean()


def train(trainer: Trainer, rows: np.ndarray, noise: Noise) -> nn.Module:
    plan = trainer.plan
    # The anchors of a network that has learnt nothing give weights that favour one class.
    epochs = max(plan.scaled(20), plan.warm_up(plan.epochs, len(rows)))
    optimiser = sgd(1e-4, momentum=0.9 if plan.adapted else 0)
    first = Stage("finding anchors", epochs, optimiser, steps(plan.sgd_rate), patience=epochs)
    network = trainer.run(first, trainer.new_network(), rows)
    candidates = trainer.logits(network, rows[:: -(-len(rows) // _MOST_CANDIDATES)])
    transition = transition_matrix(candidates.softmax(1)).to(trainer.device)

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        return reweighted_loss(network(batch.images), batch.labels, transition)

    schedule = steps(plan.sgd_rate, *map(plan.scaled, (40, 80)))
    return trainer.run(Stage("reweighting", plan.epochs, sgd(1e-4), schedule, loss), network, rows)
