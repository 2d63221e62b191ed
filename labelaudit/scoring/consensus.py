"""The true class, from several annotators' votes and the image together.

This is Dawid and Skene's model (1979), with the head as each image's prior:

    P(z | image, votes) ~ softmax(slope * scores + biases)[z] * prod_a confusions[a, z, vote_a]

It is fitted by expectation maximisation. No annotator's own images are needed to be shared.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from labelaudit.scoring.head import Head

_STEPS = 12
_PRIOR_VOTES = 10  # How many votes in each class the annotators' shared confusions count for.
_FITTED_ROWS = 10_000


class Consensus(NamedTuple):
    posterior: np.ndarray  # Rows x classes.
    by_image: np.ndarray  # The same, without the row's own votes.
    confusions: np.ndarray  # Annotators x true class x vote, in expected counts.


def find_consensus(head: Head, votes: np.ndarray, classes: int, training: np.ndarray) -> Consensus:
    """`votes` are rows x annotators: class numbers, or -1. Only `training` rows are learnt from."""
    rows, annotators = np.nonzero(votes >= 0)
    columns = annotators * classes + votes[rows, annotators]
    shape = len(votes), votes.shape[1] * classes
    cast = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
    counts = np.zeros((len(votes), classes))
    np.add.at(counts, (rows, votes[rows, annotators]), 1)
    posterior = counts / counts.sum(axis=1, keepdims=True)
    learnt, layer = np.flatnonzero(training), np.r_[1, np.zeros(classes)]
    for _ in range(ROUNDS):
        fit = head.fit_shares(posterior[head.rows].astype(np.float32))
        scores = fit.predict(np.arange(len(votes)))
        scores = (scores - scores[learnt].mean(axis=0)) / scores[learnt].std()
        for step in range(_STEPS):
            some = learnt[:_FITTED_ROWS]
            layer = _fit_layer(layer, scores[some], posterior[some])
            prior = log_softmax(layer[0] * scores + layer[1:], axis=1)
            confusions = _smoothed(_confusions(cast[learnt], posterior[learnt]))
            evidence = cast @ np.log(confusions).swapaxes(1, 2).reshape(-1, classes)
            posterior = softmax(W * prior + evidence, axis=1)
    return Consensus(posterior, np.exp(prior), _confusions(cast, posterior))


ROUNDS = 1
W = 1


def _confusions(cast: sparse.csr_array, posterior: np.ndarray) -> np.ndarray:
    classes = posterior.shape[1]
    return (cast.T @ posterior).reshape(-1, classes, classes).swapaxes(1, 2)


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """Shares, drawn towards all annotators' together. Those start from some skill and some error."""
    classes = counts.shape[1]
    shared = counts.sum(axis=0) + 2 * np.eye(classes) + 2 / classes
    counts = counts + _PRIOR_VOTES * shared / shared.sum(axis=1, keepdims=True)
    return counts / counts.sum(axis=2, keepdims=True)


def _fit_layer(start: np.ndarray, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The slope and biases under which the scores best predict the shares."""

    def cost(layer: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(layer[0] * scores + layer[1:], axis=1)
        error = np.exp(logs) - shares
        gradient = np.r_[np.vdot(error, scores), error.sum(axis=0)]
        return (layer @ layer / 20 - np.vdot(shares, logs)) / len(logs), (gradient + layer / 10) / len(logs)

    return minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 5}).x
