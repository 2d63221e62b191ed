"""Scores as probabilities, with no model of the noise (Platt, 1999)."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from labelaudit.scoring.label_scores import LabelScores

_ASSUMED_RATE = 0.2


def fit_softmax(
    start: np.ndarray, scores: np.ndarray, shares: np.ndarray, steps: int = 5
) -> np.ndarray:
    """The slope and biases under which the scores best predict the shares."""

    def cost(layer: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(layer[0] * scores + layer[1:], axis=1)
        error = np.exp(logs) - shares
        gradient = np.r_[np.vdot(error, scores), error.sum(axis=0)]
        return (layer @ layer / 20 - np.vdot(shares, logs)) / len(logs), (
            gradient + layer / 10
        ) / len(logs)

    return minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": steps}).x


def at_assumed_rate(scores: LabelScores, labels: np.ndarray, training: np.ndarray) -> LabelScores:
    """Of two classes, from how surprising each label is, and one rate for every finding.

    Without a verdict a finding's own rate is a guess, and would misplace it among the others.
    """
    lead = scores.margin * np.where(labels, -1, 1)  # Of the second class.
    values = np.outer((lead - lead[training].mean()) / (lead[training].std() + 1e-9), [-0.5, 0.5])
    slope, *biases = fit_softmax(np.zeros(3), values[training], np.eye(2)[labels[training]], 30)
    logits = (max(slope, 1e-3) * values + biases) @ [-1, 1] * np.where(labels, -1, 1)
    loss = np.logaddexp(0, logits + np.log(_ASSUMED_RATE / (1 - _ASSUMED_RATE)))
    return replace(scores, loss=loss, p_wrong=-np.expm1(-loss))
