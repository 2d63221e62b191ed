"""Fits an estimator to runs whose true noise rate is known."""

import numpy as np
import pandas as pd
from sklearn.linear_model import QuantileRegressor

from labelaudit.rate.estimator import Estimator, regression_inputs, spread_terms
from labelaudit.rate.histogram import Binning

_KNOTS = 16
_PENALTY = 1.0
_QUANTILE = 0.95
_USELESS_ERROR = 0.05


def fit(runs: pd.DataFrame, loss_kind: str, binning: Binning) -> Estimator:
    """`runs` has the columns dataset, rate, samples, classes, overlap, recognised and counts."""
    runs = runs[runs["recognised"]]
    columns = list(runs[["counts", "samples", "classes"]].itertuples(index=False))
    inputs = np.array([regression_inputs(*run) for run in columns])
    truth = runs["rate"].to_numpy()
    # The interval learns from errors on data that the regression has not seen.
    folds = runs["dataset"] if runs["dataset"].nunique() > 1 else runs["subset"] % 5
    unseen = np.empty(len(runs))
    for fold in folds.unique():
        out = (folds == fold).to_numpy()
        unseen[out] = (inputs[out] @ _weights(inputs[~out], truth[~out], binning)).clip(0, 1)
    undecided = runs["counts"].map(binning.undecided).to_numpy()
    limit = _most_undecided(undecided, np.abs(unseen - truth))
    spreads = zip(undecided, runs["overlap"], runs["samples"], runs["classes"], unseen, strict=True)
    terms = np.array([spread_terms(*run) for run in spreads])[undecided <= limit]
    error = (unseen - truth)[undecided <= limit]
    return Estimator(
        loss_kind=loss_kind,
        binning=binning,
        weights=_weights(inputs, truth, binning).round(8).tolist(),
        samples_range=runs["samples"].agg(["min", "max"]).tolist(),
        classes_range=runs["classes"].agg(["min", "max"]).tolist(),
        below=_reach(terms, error),
        above=_reach(terms, -error),
        most_undecided=limit,
        fitted_on={
            "datasets": sorted(runs["dataset"].unique()),
            "encoders": sorted(runs["encoder"].unique()),
            "runs": len(runs),
            "left_out_error": round(float(np.abs(unseen - truth).mean()), 4),
        },
    )


def _weights(inputs: np.ndarray, truth: np.ndarray, binning: Binning) -> np.ndarray:
    """The mean of p_wrong is nearly the rate, so only a smooth correction to it is learnt."""
    p_wrong = binning.p_wrong()
    start = np.r_[p_wrong, 0, 0, 0]
    position = p_wrong / p_wrong[-1] * (_KNOTS - 1)
    basis = np.zeros((len(start), _KNOTS + 2))
    basis[:-3, :_KNOTS] = np.maximum(0, 1 - np.abs(position[:, None] - np.arange(_KNOTS)))
    basis[-3:-1, _KNOTS:] = np.eye(2)
    basis[-1, _KNOTS:] = -inputs[:, -3:-1].mean(axis=0)
    design, error = inputs @ basis, truth - inputs @ start
    roughness = np.diff(np.eye(_KNOTS + 2)[:_KNOTS], 2, axis=0)
    penalty = _PENALTY * len(truth) * (0.01 * np.eye(_KNOTS + 2) + roughness.T @ roughness)
    # Plain cases weigh most, so that a clean dataset is put at zero.
    clarity = 1 / (inputs[:, :-3] @ (p_wrong * (1 - p_wrong)) + 0.002)
    clarity /= clarity.mean()
    correction = np.zeros(_KNOTS + 2)
    for _ in range(20):  # Least absolute error, so that hopeless runs do not steer the rest.
        trust = clarity / np.maximum(np.abs(error - design @ correction), 0.001)
        correction = np.linalg.solve(design.T * trust @ design + penalty, design.T * trust @ error)
    return start + basis @ correction


def _most_undecided(undecided: np.ndarray, error: np.ndarray) -> float:
    """The point from which runs typically miss by more than is of any use."""
    by_doubt = pd.Series(error, undecided).sort_index()
    typical = by_doubt.rolling(max(len(error) // 20, 30), center=True, min_periods=1).median()
    useless = typical.index[typical > _USELESS_ERROR]
    return round(float(useless.min()), 6) if len(useless) else 0.25


def _reach(terms: np.ndarray, error: np.ndarray) -> list[float]:
    """A quantile regression with no negative weight: more doubt never narrows the interval."""
    kept = np.ones(terms.shape[1], bool)
    weights = np.zeros(terms.shape[1])
    while kept.any():
        regression = QuantileRegressor(quantile=_QUANTILE, alpha=0, fit_intercept=False)
        weights[kept] = regression.fit(terms[:, kept], error).coef_
        if weights.min() >= 0:
            break
        worst = (weights * terms.std(axis=0).clip(1e-3)).argmin()
        kept[worst], weights[worst] = False, 0
    return weights.round(8).tolist()
