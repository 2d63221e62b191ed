"""The chance that a label is wrong, in the light of a reviewer's answers on other labels.

Rows were picked for review by their score or at random, so a logistic regression of the answers on
that score is valid: logit p' = a + b logit p.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

# The model's own probabilities count as this many answers, spread over its range.
_PRIOR_ANSWERS = 10
_PRIOR_ODDS = np.linspace(-6, 3, 10)
_SUREST = 6  # In log-odds. No model is to be believed beyond that.


class Recalibrated(NamedTuple):
    p_wrong: np.ndarray
    cautious: np.ndarray  # A standard error of the fit lower.


def recalibrate(p_wrong: np.ndarray, answered: np.ndarray, wrong: np.ndarray) -> Recalibrated:
    """The order of the rows stays as it is."""
    log_odds = logit(p_wrong.clip(1e-12, 1 - 1e-12))
    # Squashed and not clipped, so that no two rows come to tie.
    inputs = _with_intercept(_SUREST * np.arcsinh(log_odds / _SUREST))
    prior = _with_intercept(_SUREST * np.arcsinh(_PRIOR_ODDS / _SUREST))
    design, targets = np.r_[prior, inputs[answered]], np.r_[expit(_PRIOR_ODDS), wrong[answered]]
    weights = np.r_[np.full(len(prior), _PRIOR_ANSWERS / len(prior)), np.ones(answered.sum())]
    coefficients = np.zeros(2)
    for _ in range(25):  # Newton's method.
        fitted = expit(design @ coefficients)
        curvature = design.T * (weights * fitted * (1 - fitted)) @ design
        coefficients += np.linalg.solve(curvature, design.T @ (weights * (targets - fitted)))
    if coefficients[1] < 0.01:  # The score says nothing, so every row gets the answers' mean.
        mean = np.average(targets, weights=weights)
        coefficients = np.array([logit(mean), 0.01])
    error = np.sqrt(np.einsum("ij,ij->i", inputs @ np.linalg.inv(curvature), inputs))
    return Recalibrated(expit(inputs @ coefficients), expit(inputs @ coefficients - error))


def _with_intercept(values: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(values)), values]
