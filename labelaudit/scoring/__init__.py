"""From features and labels to a score for each label. Arrays in, arrays out."""

from collections.abc import Callable
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from labelaudit.core.vectors import chunks
from labelaudit.scoring.assessment import (
    Predictions,
    recognised_classes,
    sample_of,
    within_minority_limits,
)
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.scoring.noise_model import NoiseModel

# For any rows, each class's out-of-sample score.
Predict = Callable[[np.ndarray], np.ndarray]


def score(
    predict: Predict,
    labels: np.ndarray,
    cv_groups: np.ndarray,
    training: np.ndarray,
    splits: np.ndarray,
) -> LabelScores:
    """The noise model is fitted on the training rows, and adapted to each other split."""
    rows = [np.flatnonzero(training)]
    model, predictions, first = score_split(predict, rows[0], labels)
    rows += [np.flatnonzero(~training & (splits == name)) for name in pd.unique(splits[~training])]
    parts = [first, *(score_split(predict, own, labels, model)[2] for own in rows[1:])]
    recognised = recognised_classes(predictions, cv_groups[training])
    return replace(_joined(parts)[np.argsort(np.concatenate(rows))], assessed=recognised[labels])


def score_split(
    predict: Predict, rows: np.ndarray, labels: np.ndarray, known: NoiseModel | None = None
) -> tuple[NoiseModel, Predictions, LabelScores]:
    given, sample = labels[rows], sample_of(len(rows), labels.max() + 1)
    sampled = predict(rows[sample])
    model = (known.adapted if known else NoiseModel.fit)(sampled, given[sample])
    parts, label_scores = [], []
    for part in chunks(np.arange(len(rows))):
        values = sampled[part] if len(sample) == len(rows) else predict(rows[part])
        parts.append(_posterior(model, values, given[part]))
        label_scores.append(values[np.arange(len(part)), given[part]])
    scores = _joined(parts)
    predictions = Predictions(
        given, scores.predicted, np.concatenate(label_scores), sample, sampled
    )
    allowed = within_minority_limits(predictions, scores.loss)
    return model, predictions, replace(scores, accusable=allowed & (scores.p_wrong > 0.5))


def _joined(parts: list[LabelScores]) -> LabelScores:
    names = [field.name for field in fields(LabelScores)]
    return LabelScores(*(np.concatenate([getattr(part, n) for part in parts]) for n in names))


def _posterior(model: NoiseModel, scores: np.ndarray, labels: np.ndarray) -> LabelScores:
    prior, posterior = model.probabilities(scores, labels)
    given = np.arange(len(labels)), labels
    right = posterior[given].astype(np.float64) + 1e-30
    posterior[given] = -1
    suggested = np.where(right < 0.5, posterior.argmax(axis=1), labels)
    # From the odds, which keep their precision where the label is all but certain.
    loss = np.log1p(posterior.clip(0).sum(axis=1) / right)
    everyone = np.ones(len(labels), bool)
    return LabelScores(
        loss=loss,
        rate_loss=loss,
        p_wrong=-np.expm1(-loss),
        overlap=(1 - prior.max(axis=1)).astype(np.float64),
        predicted=prior.argmax(axis=1),
        suggested=suggested,
        p_suggested=posterior[given[0], suggested].clip(0),
        assessed=everyone,
        accusable=everyone,
    )
