"""How often the image alone should mislead, judging by the gaps between the classes' scores.

Labels cannot tell classes that overlap from errors on look-alike images. The scores can: classes
that overlap crowd their boundary, and classes that are merely confused leave a gap.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from labelaudit.scoring.parameters import softmax

# A model's true error is close to this factor times the squared crowding. See docs/method.md.
_ERROR_FACTOR = 36
_NO_GAP = 0.08  # The crowding at which scores stop saying anything of the error.
_TOLERANCE = 1.25  # Few clean datasets pass it.


def steepening(prior: np.ndarray) -> float:
    """The factor on the logits that brings the overlap down to what the gaps allow, or 1."""
    logits, crowding = np.log(prior), crowding_of(prior)
    if crowding >= _NO_GAP:
        return 1
    expected = _ERROR_FACTOR * crowding**2 / (1 - (crowding / _NO_GAP) ** 6)
    if overlap(prior) < _TOLERANCE * expected or overlap(softmax(100 * logits)) > expected:
        return 1
    return brentq(lambda factor: overlap(softmax(factor * logits)) - expected, 1, 100, xtol=1e-3)


def overlap(prior: np.ndarray) -> float:
    return float(1 - prior.max(axis=1).mean(dtype=np.float64))


def crowding_of(prior: np.ndarray) -> float:
    """Roughly, the share of images whose lead is under a ninth of their class's usual one.

    Classes count equally, since a rare class may be no more than the thin tail of a common one.
    They are averaged as squares, as their errors are, so that easy ones do not hide a hard one.
    """
    classes, likeliest = prior.shape[1], prior.argmax(axis=1)
    second, first = np.log(np.partition(prior, -2, axis=1)[:, -2:].T)
    leads, sizes = first - second + 1e-6, np.bincount(likeliest, minlength=classes)
    usual = np.bincount(likeliest, leads)[likeliest] / sizes[likeliest]
    close = np.bincount(likeliest, expit(-6 * leads / usual), classes)
    # One made-up image a class, so that a class which is seldom predicted shows no gap.
    return float(np.mean(((close + 0.1) / (sizes + 1)) ** 2) ** 0.5)
