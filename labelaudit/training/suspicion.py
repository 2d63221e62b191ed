"""O2U-Net's suspicion score: summed losses while the learning rate swings up and down."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelaudit.training.loop import Trainer
from labelaudit.training.stage import Batch, Stage, sgd


def sawtooth(epoch: int, period: int = 10, peak: float = 0.01) -> float:
    progress = (epoch % period + 1) / period
    return peak * (1 - 0.9 * progress)


def centred(summed_losses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Taking off the mean of the sums is taking each epoch's mean off that epoch's losses."""
    return summed_losses - summed_losses[rows].mean()


def suspicion(
    trainer: Trainer, network: nn.Module, rows: np.ndarray, others: np.ndarray | None = None
) -> np.ndarray:
    """A score for each row of the trainer. `others` are scored without being trained on."""
    totals = torch.zeros(len(trainer.labels), device=trainer.device)
    epochs = trainer.plan.scaled(20)
    weights = torch.as_tensor(trainer.class_weights(rows)).to(totals)

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        logits = network(batch.images).float()  # bfloat16 would round the losses into ties.
        losses = functional.cross_entropy(logits, batch.labels, reduction="none")
        totals[batch.rows] += losses.detach()
        return (weights[batch.labels] * losses).mean()

    def score_others(network: nn.Module) -> None:
        if others is not None and len(others):
            totals[others] += torch.as_tensor(trainer.evaluate(network, others)[1]).to(totals)

    stage = Stage(
        "scoring",
        epochs,
        sgd(5e-4),
        lambda epoch: sawtooth(epoch, min(10, epochs), trainer.plan.scoring_rate),
        loss,
        batch=trainer.plan.scoring_batch,
        each_row_once=True,
        after_epoch=score_others,
        memory={"totals": totals},
    )
    trainer.run(stage, network, rows)
    return centred(totals.cpu().numpy().astype(np.float64), rows)
