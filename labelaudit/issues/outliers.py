"""Images that are unlike the rest: another organ, a page of text, noise."""

import numpy as np

from labelaudit.issues import Issues

_DEVIATIONS = 3.5
_LEAST_RATIO = 1.2  # Where all are equally remote, a few deviations are nothing.


def deviations_above(values: np.ndarray, usual: np.ndarray, least_spread: float) -> np.ndarray:
    """From the median of the `usual` values, in their spread on that side.

    That is read off the 90th percentile, so that no faulty image under a tenth can widen it.
    """
    median, upper = np.quantile(usual, [0.5, 0.9])
    return (values - median) / max((upper - median) / 1.2816, least_spread)


def find_outliers(remoteness: np.ndarray, distinct: np.ndarray) -> Issues:
    """`distinct` has one place for each set of copies."""
    logs = np.log(remoteness + 1e-9)
    scores = deviations_above(logs, logs[distinct], np.log(_LEAST_RATIO) / _DEVIATIONS)
    places = np.flatnonzero(scores > _DEVIATIONS)
    places = places[np.argsort(-scores[places], kind="stable")]
    return Issues.of("outlier", places, "unlike the other images", scores[places])
