"""Generalised cross-entropy on a tempered softmax, with an Lp penalty that keeps it sharp."""

from torch import Tensor, nn
from torch.nn import functional

from labelaudit.training.stage import Batch


def gce(shares: Tensor, labels: Tensor, q: float = 0.7) -> Tensor:
    return ((1 - shares.gather(1, labels[:, None]).clamp(min=1e-7) ** q) / q).mean()


def softmax_gce(network: nn.Module, batch: Batch) -> Tensor:
    return gce(network(batch.images).float().softmax(1), batch.labels)


def sparse_gce(
    logits: Tensor, labels: Tensor, *, q: float, weight: float, temperature: float = 0.5
) -> Tensor:
    shares = (functional.normalize(logits.float(), dim=1) / temperature).softmax(1).clamp(1e-7, 1)
    return gce(shares, labels, q) + weight * (shares**0.1).sum(1).mean()


def penalty_weight(epoch: float) -> float:
    """It stops growing where the longest published run ends."""
    return 1.2 * 1.03 ** min(epoch, 200)
