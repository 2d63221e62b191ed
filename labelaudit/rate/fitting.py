"""Fits an estimator to runs whose true noise rate is known."""

import numpy as np
import pandas as pd

from labelaudit.rate.estimator import Estimator, regression_inputs
from labelaudit.rate.histogram import Binning

_KNOTS = 8
_PENALTY = 0.1


def fit(runs: pd.DataFrame, loss_kind: str, binning: Binning) -> Estimator:
    """`runs` has the columns dataset, encoder, subset, rate and those of a LossHistogram."""
    runs = runs[runs["recognised"]]
    columns = runs[["counts", "samples", "classes"]].itertuples(index=False)
    inputs, truth = np.array([regression_inputs(*run) for run in columns]), runs["rate"].to_numpy()
    folds = runs["dataset"] if runs["dataset"].nunique() > 1 else runs["subset"] % 5
    unseen = np.empty(len(runs))
    for fold in folds.unique():
        out = (folds == fold).to_numpy()
        unseen[out] = (inputs[out] @ _weights(inputs[~out], truth[~out], binning)).clip(0, 1)
    return Estimator(
        loss_kind=loss_kind,
        binning=binning,
        weights=_weights(inputs, truth, binning).round(8).tolist(),
        samples_range=runs["samples"].agg(["min", "max"]).tolist(),
        classes_range=runs["classes"].agg(["min", "max"]).tolist(),
        fitted_on={
            "datasets": sorted(runs["dataset"].unique()),
            "encoders": sorted(runs["encoder"].unique()),
            "runs": len(runs),
            "left_out_error": round(float(np.abs(unseen - truth).mean()), 4),
        },
    )


def _weights(inputs: np.ndarray, truth: np.ndarray, binning: Binning) -> np.ndarray:
    """The mean of p_wrong is nearly the rate, so only a correction to its weights is learnt.

    It is piecewise linear in p_wrong, and fitted by least absolute error, so that hopeless runs do
    not steer it.
    """
    p_wrong = binning.p_wrong()
    start = np.r_[p_wrong, 0, 0, 0]
    basis = np.zeros((len(start), _KNOTS + 2))
    # No knot at zero, so that a clean dataset stays there.
    distances = _KNOTS * p_wrong[:, None] / p_wrong[-1] - np.arange(1, _KNOTS + 1)
    basis[:-3, :_KNOTS] = np.maximum(0, 1 - np.abs(distances))
    basis[-3:, _KNOTS:] = np.r_[np.eye(2), [-inputs[:, -3:-1].mean(axis=0)]]
    design, error = inputs @ basis, truth - inputs @ start
    # Bins without a top give a far rougher start.
    penalty = _PENALTY * (1 if binning.top else 0.1) * len(truth) * np.eye(_KNOTS + 2)
    # Clear runs weigh most: they are the ones that get a verdict.
    clarity = 1 / (inputs[:, :-3] @ (p_wrong * (1 - p_wrong)) + 0.002)
    clarity, correction = clarity / clarity.mean(), np.zeros(_KNOTS + 2)
    for _ in range(20):  # Iteratively reweighted least squares.
        weighted = design.T * clarity / np.maximum(np.abs(error - design @ correction), 0.001)
        correction = np.linalg.solve(weighted @ design + penalty, weighted @ error)
    return start + basis @ correction
