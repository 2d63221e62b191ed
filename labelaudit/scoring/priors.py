"""What the noise layer expects before it is fitted, and where its fit starts."""

import numpy as np
from scipy.special import expit, logit

from labelaudit.scoring.parameters import Parameters, highest_rate


def anchor_counts(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The labels on each class's most typical images: a first look at the transition matrix."""
    classes = scores.shape[1]
    sizes = np.maximum(0.4 * np.bincount(labels, minlength=classes), 1).astype(int)
    typical = (np.argsort(-scores[:, c], kind="stable")[: sizes[c]] for c in range(classes))
    return np.array([np.bincount(labels[rows], minlength=classes) for rows in typical], float)


def _pile_up(anchors: np.ndarray) -> float:
    """Roughly, the share of anchors with an error that favours one particular label."""
    errors = anchors - np.diag(np.diag(anchors))
    totals, sizes = errors.sum(axis=1), anchors.sum(axis=1)
    # Pairs of errors on one label, beyond those that evenly spread errors would give.
    pairs = (errors * (errors - 1)).sum() - totals @ (totals - 1) / (len(anchors) - 1)
    return float(np.sqrt(max(pairs, 0) / (sizes @ sizes)))


def with_binary_slope(
    mean: Parameters, width: Parameters, scores: np.ndarray, gentlest: float
) -> tuple[Parameters, Parameters]:
    """With two classes, labels hardly tell a gentle slope from a steep one plus noise.

    How far the scores fall into two clusters does. Real classes have longer tails than Gaussians,
    and a slope about half as steep.
    """
    slope = np.clip(0.55 * cluster_slope(scores), gentlest, 6)
    return mean._replace(log_slope=np.log([slope])), width._replace(log_slope=np.array([0.2]))


def cluster_slope(scores: np.ndarray) -> float:
    """The slope that two Gaussian clusters in the scores would imply, without any label."""
    upper = (scores > 0).clip(0.01, 0.99)
    for _ in range(30):
        share = upper.mean()
        high, low = upper @ scores / upper.sum(), (1 - upper) @ scores / (1 - upper).sum()
        variance = upper @ (scores - high) ** 2 + (1 - upper) @ (scores - low) ** 2
        slope = (high - low) / (variance / len(scores) + 0.01)
        upper = expit(slope * (scores - (high + low) / 2) + logit(share)).clip(1e-9, 1 - 1e-9)
    return float(slope / 2)


def priors(anchors: np.ndarray) -> tuple[Parameters, Parameters]:
    """The means and standard deviations of independent Gaussians."""
    classes = len(anchors)
    # A wider prior than the data call for lets each error explain itself, and inflates the rate.
    destination_spread = 0.4 + 2.5 * _pile_up(anchors)
    shapes = ((1,), (classes,), (1,), (classes,), (classes, classes), (1,))
    means, widths = (1.1, 0, -2.5, 0, 0, -1), (0.5, 3, 2.5, 0.7, destination_spread, 2)
    return (
        Parameters(*(np.full(s, m, float) for s, m in zip(shapes, means, strict=True))),
        Parameters(*(np.full(s, w, float) for s, w in zip(shapes, widths, strict=True))),
    )


def starting_point(mean: Parameters, transition: np.ndarray, counts: np.ndarray) -> Parameters:
    """Starting from the anchors keeps the fit from explaining heavy noise as mere overlap."""
    classes = len(counts)
    flips = 1 - np.diag(transition)
    rates = logit(np.clip(flips / highest_rate(classes), 0.02, 0.95))
    off_diagonal = 1 - np.eye(classes)
    destinations = np.log(transition + 0.1 * flips[:, None] / classes) * off_diagonal
    destinations -= destinations.sum(axis=1, keepdims=True) / (classes - 1)
    return mean._replace(
        bias=np.log((counts + 1) / (counts + 1).mean()) / 2,
        shared_rate=rates.mean(keepdims=True),
        class_rates=(rates - rates.mean()) / 2,
        destinations=destinations * off_diagonal,
    )
