"""The share of wrong labels for each value of a column, such as a site or an annotator."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from labelaudit.rate.interval import Rate, interval_around

_PRIOR_ROWS = 5
_STEPS = 30
_CHANCE = 0.002  # That any value of a column stands out by accident.
_LEAST_RATIO = 1.5  # Of the odds.


class Subset(NamedTuple):
    rate: Rate
    disputed: float  # The share that the model disputes.
    expected: float  # The same, were its classes disputed as often as elsewhere.
    stands_out: bool


def subset_rates(
    values: np.ndarray,
    predicted: np.ndarray,
    p_wrong: np.ndarray,
    disputed: np.ndarray,
    whole: Rate,
) -> dict[str, Subset]:
    """Each p_wrong assumes the dataset's rate, which would pull every value's towards it.

    So each value's own rate is found by expectation maximisation (Saerens et al., 2002).
    """
    codes, names = pd.factorize(values)
    sizes, p_wrong = np.bincount(codes), p_wrong.clip(0, 1 - 1e-9)
    prior = p_wrong.mean() + 1e-9
    evidence, rates = p_wrong / (1 - p_wrong) * (1 - prior) / prior, np.full(len(sizes), prior)
    for _ in range(_STEPS):
        odds = evidence * (rates / (1 - rates))[codes]
        rates = (np.bincount(codes, odds / (1 + odds)) + _PRIOR_ROWS * prior) / (
            sizes + _PRIOR_ROWS
        )
    hits, expected = np.bincount(codes, disputed), _expected_shares(codes, predicted, disputed)
    unlikely = bdtrc(hits - 1, sizes, expected) < _CHANCE / len(sizes)
    stands_out = unlikely & (hits * (1 - expected) > _LEAST_RATIO * expected * (sizes - hits))
    plain, shares = whole.low / max(whole.estimate, 1e-9), hits / sizes
    return {
        name: Subset(
            interval_around(rates[c], plain * rates[c], shares[c], int(sizes[c])),
            float(shares[c]),
            float(expected[c]),
            bool(stands_out[c]),
        )
        for c, name in enumerate(names)
    }


def _expected_shares(codes: np.ndarray, predicted: np.ndarray, disputed: np.ndarray) -> np.ndarray:
    """By predicted class, since a site that sees the hard class is no bad site."""
    rows = pd.Series(disputed.astype(float))
    in_class, in_both = rows.groupby(predicted), rows.groupby([predicted, codes])
    hits, sizes = (in_class.transform(f) - in_both.transform(f) for f in ("sum", "size"))
    elsewhere = (hits + 2 * in_class.transform("mean")) / (sizes + 2)
    return elsewhere.groupby(codes).mean().to_numpy()
