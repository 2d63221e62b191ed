"""The true class, from several annotators' votes and the image together.

This is Dawid and Skene's model (1979), with the head as each image's prior:

    P(z | image, votes) ~ softmax(slope * scores + biases)[z] * prod_a confusions[a, z, vote_a]

It is fitted by expectation maximisation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax

from labelaudit.scoring import Partition
from labelaudit.scoring.assessment import assessed_classes
from labelaudit.scoring.calibration import fit_softmax
from labelaudit.scoring.label_scores import LabelScores

_ROUNDS, _STEPS = 2, 6  # Fits of the head, and steps after each.
# Annotators and the head err on the same hard images, so their evidence is not independent.
_TEMPERATURE = 1.5
_OPEN = 0.1  # The p_wrong from which one more reading is worth its time.
_PRIOR_VOTES = 10  # How many votes in each class the annotators' shared confusions count for.
_FITTED_ROWS = 10_000


class Consensus(NamedTuple):
    posterior: np.ndarray  # Rows x classes.
    by_image: np.ndarray  # The logarithm of the prior.
    confusions: np.ndarray  # Annotators x true class x vote, in expected counts.


def find_consensus(
    predict: Callable[[np.ndarray], np.ndarray],
    votes: np.ndarray,
    classes: int,
    training: np.ndarray,
) -> Consensus:
    """`votes` are rows x annotators: class numbers, or -1. Only `training` rows are learnt from.

    `predict` turns each row's class shares into out-of-sample scores.
    """
    rows, annotators = np.nonzero(votes >= 0)
    columns = annotators * classes + votes[rows, annotators]
    shape = len(votes), votes.shape[1] * classes
    cast = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
    counts = np.zeros((len(votes), classes))
    np.add.at(counts, (rows, votes[rows, annotators]), 1)
    posterior = (counts + 1e-6) / (counts + 1e-6).sum(axis=1, keepdims=True)
    learnt, layer = np.flatnonzero(training), np.r_[1, np.zeros(classes)]
    for _ in range(_ROUNDS):
        scores = predict(posterior)
        scores = (scores - scores[learnt].mean(axis=0)) / scores[learnt].std()
        for _ in range(_STEPS):
            some = learnt[:_FITTED_ROWS]
            layer = fit_softmax(layer, scores[some], posterior[some])
            prior = log_softmax(layer[0] * scores + layer[1:], axis=1)
            confusions = _smoothed(_confusions(cast[learnt], posterior[learnt]))
            evidence = cast @ np.log(confusions).swapaxes(1, 2).reshape(-1, classes)
            posterior = softmax(prior + evidence, axis=1)
    damped = softmax((prior + evidence) / _TEMPERATURE, axis=1)
    return Consensus(damped, prior, _confusions(cast, posterior))


@dataclass(frozen=True)
class VoteScorer:
    """A label is as likely to be wrong as the consensus is to be another class."""

    posterior: np.ndarray
    predicted: np.ndarray  # By the image alone.
    partition: Partition

    def __call__(self, labels: np.ndarray, corrected: np.ndarray | None = None) -> LabelScores:
        rows, training = np.arange(len(labels)), self.partition.training
        p_wrong = (1 - self.posterior[rows, labels]).clip(1e-12, 1 - 1e-12)
        rivals = self.posterior.copy()
        rivals[rows, labels] = -1
        groups, predicted = self.partition.cv_groups[training], self.predicted
        loss = -np.log1p(-p_wrong)
        return LabelScores(
            loss=loss,
            rate_loss=loss,
            p_wrong=p_wrong,
            plain_rate=np.full(len(labels), p_wrong[training].mean() / 2),
            predicted=predicted,
            disputed=p_wrong > _OPEN,
            in_overlap=np.zeros(len(labels), bool),
            suggested=rivals.argmax(axis=1),
            suggested_share=rivals.max(axis=1) / p_wrong,
            assessed=assessed_classes(labels[training], predicted[training], groups)[labels],
            margin=rivals.max(axis=1) - (1 - p_wrong),
            borderline=(p_wrong > _OPEN) & (p_wrong <= 0.5),
            grades_off=np.full(len(labels), np.nan, np.float32),
        )


def _confusions(cast: sparse.csr_array, posterior: np.ndarray) -> np.ndarray:
    classes = posterior.shape[1]
    return (cast.T @ posterior).reshape(-1, classes, classes).swapaxes(1, 2)


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """Shares, drawn towards all annotators' together, which start from some skill."""
    classes = counts.shape[1]
    shared = counts.sum(axis=0) + 2 * np.eye(classes) + 2 / classes
    counts = counts + _PRIOR_VOTES * shared / shared.sum(axis=1, keepdims=True)
    return counts / counts.sum(axis=2, keepdims=True)
