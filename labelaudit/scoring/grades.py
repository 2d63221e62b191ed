"""Ordered classes. Readers often differ by one grade, so only two or more count as an error.

With e the head's expected grade for an image, z its true grade and y its label:

    P(z | e) = softmax(slope * z * e + bias[z])[z]
    P(y | z) = rate / (grades - 1) for each other grade

The first is a Gaussian about e, so it also holds the readers' disagreements between neighbours.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, softmax

from labelaudit.scoring import Partition
from labelaudit.scoring.label_scores import LabelScores

FAR = 1.5  # From here on, the nearest grade to the expected one is two away.
_NEAR = 1
_SURE = 0.7  # The p_wrong below which a label could be a hard image, and is never removed.
_FITTED_ROWS = 20_000


@dataclass(frozen=True)
class GradeScorer:
    expect: Callable[[np.ndarray], np.ndarray]  # From the labels to out-of-sample grades.
    partition: Partition
    grades: np.ndarray  # Of each class number, from 0.

    def __call__(self, labels: np.ndarray, corrected: np.ndarray | None = None) -> LabelScores:
        training, splits, grades = self.partition.training, self.partition.splits, self.grades
        values = self.expect(labels if corrected is None else corrected)
        values = (values - values[training].mean()) / (values[training].std() + 1e-9)
        model = _fit(values[training], labels[training], grades)
        rows, parts = [training], [_score(model, values[training], labels[training], grades)]
        for name in pd.unique(splits[~training]):
            rows.append(~training & (splits == name))
            own = values[rows[-1]], labels[rows[-1]], grades
            parts.append(_score(_fit(*own, model), *own))
        scores = LabelScores.join(parts)[np.argsort(np.nonzero(rows)[1])]
        is_seen = _is_seen(values, grades[labels], self.partition)
        return replace(scores, assessed=np.full(len(labels), is_seen))


def _score(
    parameters: np.ndarray, values: np.ndarray, labels: np.ndarray, grades: np.ndarray
) -> LabelScores:
    prior, joint = _joint(parameters, values, labels, grades)
    far = joint * (np.abs(grades - grades[labels, None]) >= 2) + 1e-12
    gaps, rows = np.abs(grades - (prior @ grades)[:, None]), np.arange(len(labels))
    distance, predicted = gaps[rows, labels], gaps.argmin(axis=1)
    # The model's chances, handed out in the order of the distances.
    chances = (far.sum(axis=1) / joint.sum(axis=1)).clip(max=1 - 1e-9)
    p_wrong = np.interp(distance, np.sort(distance), np.sort(chances))
    gaps[rows, labels] = np.inf
    suggested, loss = gaps.argmin(axis=1), -np.log1p(-p_wrong)
    return LabelScores(
        loss=loss,
        rate_loss=loss,
        p_wrong=p_wrong,
        plain_rate=np.full(len(labels), (p_wrong * (distance >= FAR)).mean()),
        predicted=predicted,
        disputed=distance >= FAR,
        in_overlap=(distance < FAR) | (p_wrong < _SURE),
        suggested=suggested,
        suggested_share=far[rows, suggested] / far.sum(axis=1),
        assessed=np.ones(len(labels), bool),
        margin=distance,
        borderline=(distance > _NEAR) & (distance < FAR),
        grades_off=distance,
    )


def _joint(
    parameters: np.ndarray, values: np.ndarray, labels: np.ndarray, grades: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """P(z | e) and P(z, y | e), as rows x classes. `parameters` are rate, slope and biases."""
    rate, slope, biases = 0.6 * expit(parameters[0]), parameters[1], parameters[2:]
    prior = softmax(slope * np.outer(values, grades - grades.mean()) + biases, axis=1)
    is_given = np.arange(len(grades)) == labels[:, None]
    return prior, prior * np.where(is_given, 1 - rate, rate / (len(grades) - 1))


def _fit(
    values: np.ndarray, labels: np.ndarray, grades: np.ndarray, training: np.ndarray | None = None
) -> np.ndarray:
    """A held-out split passes the `training` rows' parameters, and has only its own rate."""
    values, labels = values[:_FITTED_ROWS], labels[:_FITTED_ROWS]
    mean = np.r_[-2.5, 1, np.zeros(len(grades))] if training is None else training
    sd = np.r_[2.5, np.full(len(mean) - 1, 5 if training is None else 0.1)]

    def cost(parameters: np.ndarray) -> float:
        evidence = _joint(parameters, values, labels, grades)[1].sum(axis=1)
        return np.square((parameters - mean) / sd).sum() / 2 - np.log(evidence).sum()

    return minimize(cost, mean, method="L-BFGS-B").x


def _is_seen(values: np.ndarray, grades: np.ndarray, partition: Partition) -> bool:
    """Whether the images show the grade: the correlation is four deviations above chance."""
    if np.ptp(grades) < 2:  # No label could be two grades off.
        return False
    rows = partition.training
    correlation = np.corrcoef(values[rows] + 1e-9 * np.arange(rows.sum()), grades[rows])[0, 1]
    return bool(correlation * len(np.unique(partition.cv_groups[rows])) ** 0.5 > 4)
