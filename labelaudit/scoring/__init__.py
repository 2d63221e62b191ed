"""From features and labels to a score for each label. Arrays in, arrays out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns
from labelaudit.core.parallel import map_slices
from labelaudit.scoring.assessment import assessed_classes, leave_no_gap
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.scoring.noise_model import NoiseModel, fit_noise_model

# For any rows, each class's out-of-sample score: the head's, or a log-probability.
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Partition(Columns):
    """How the samples are divided up."""

    training: np.ndarray  # Learnt from.
    splits: np.ndarray
    cv_groups: np.ndarray  # Left out together.
    copy_sets: np.ndarray  # Counted once.


@dataclass(frozen=True)
class _Evidence(Columns):
    odds: np.ndarray  # That the label is wrong.
    margin: np.ndarray  # The best other class's score, less the label's.
    suggested: np.ndarray
    suggested_share: np.ndarray
    predicted: np.ndarray  # By the image alone, as is the runner-up.
    second: np.ndarray
    lead: np.ndarray  # Of the first over the second, in logits.


def score(
    predict: Predict, labels: np.ndarray, partition: Partition, objections: np.ndarray | None = None
) -> LabelScores:
    """The noise model is fitted on the training rows, and again for each other split.

    `objections` add to the margins against the training labels. They change the ranking alone.
    """
    training, splits, copy_sets = partition.training, partition.splits, partition.copy_sets
    rows = [np.flatnonzero(training)]
    rows += [np.flatnonzero(~training & (splits == name)) for name in pd.unique(splits[~training])]
    model, first = score_split(predict, rows[0], labels, copy_sets, objections=objections)
    others = [score_split(predict, own, labels, copy_sets, model)[1] for own in rows[1:]]
    scores = LabelScores.join([first, *others])[np.argsort(np.concatenate(rows))]
    assessed = assessed_classes(labels[training], first.predicted, partition.cv_groups[training])
    return replace(scores, assessed=assessed[labels])


def score_split(
    predict: Predict,
    rows: np.ndarray,
    labels: np.ndarray,
    copy_sets: np.ndarray,
    training_model: NoiseModel | None = None,
    objections: np.ndarray | None = None,
) -> tuple[NoiseModel, LabelScores]:
    """Fits the noise model on a sample of the rows, and applies it to all of them."""
    classes = labels.max() + 1
    distinct = ~pd.Index(copy_sets[rows].astype(np.int64) * classes + labels[rows]).duplicated()
    size = np.clip(4_000_000 // classes, 20_000, 50_000)
    sample = np.sort(np.random.default_rng(0).permutation(rows[distinct])[:size])
    sampled = predict(sample)
    model = fit_noise_model(sampled, labels[sample], training_model)
    whole = len(sample) == len(rows)

    def score_part(part: slice) -> _Evidence:
        values = sampled[part] if whole else predict(rows[part])
        return _score_chunk(model, values, labels[rows[part]])

    step = int(np.clip(1_000_000 // classes, 512, 4_096))
    found, given = _Evidence.join([*map_slices(score_part, len(rows), step)]), labels[rows]
    loss = _in_shared_order(found, 0 if objections is None else objections[rows], distinct)
    no_gap = leave_no_gap(found.predicted, found.second, found.lead, distinct)
    return model, LabelScores(
        loss=loss,
        rate_loss=loss,
        p_wrong=-np.expm1(-loss),
        plain_rate=model.plain_rates[given],
        predicted=found.predicted,
        disputed=found.predicted != given,
        in_overlap=(found.second == given) & no_gap,
        suggested=found.suggested,
        suggested_share=found.suggested_share,
        assessed=np.ones(len(rows), bool),  # `score` decides that, from the training rows.
        margin=found.margin,
        borderline=np.zeros(len(rows), bool),
        grades_off=np.full(len(rows), np.nan, np.float32),
    )


def _score_chunk(model: NoiseModel, scores: np.ndarray, labels: np.ndarray) -> _Evidence:
    values = model.standardised(scores)
    posterior, rows = model.posterior(values, labels), np.arange(len(labels))
    right = posterior[rows, labels].astype(np.float64) + 1e-30
    rivals, logits = scores.copy(), model.logits(values)
    posterior[rows, labels] = rivals[rows, labels] = -np.inf
    wrong = posterior.clip(0).sum(axis=1, dtype=np.float64) + 1e-30
    odds, margin = wrong / right, rivals.max(axis=1) - scores[rows, labels]
    suggested, share = posterior.argmax(axis=1), posterior.max(axis=1) / wrong
    predicted, best = logits.argmax(axis=1), logits.max(axis=1)
    logits[rows, predicted] = -np.inf
    second, lead = logits.argmax(axis=1), best - logits.max(axis=1)
    return _Evidence(odds, margin, suggested, share, predicted, second, lead)


def _in_shared_order(
    found: _Evidence, objections: np.ndarray | int, distinct: np.ndarray
) -> np.ndarray:
    """The model's losses, ln(1 + odds), handed out in an order that it shares with the margin.

    The model can misjudge which way systematic errors run, whereas the margin assumes nothing.
    The histogram of the losses, and so the rate, is unchanged.
    """
    log_odds, margin = np.log(found.odds), found.margin
    keys = log_odds * margin[distinct].std() + (margin + 2 * objections) * log_odds[distinct].std()
    # Further copies take their places in between, so that their number moves no other row.
    return np.interp(keys, np.sort(keys[distinct]), np.sort(np.log1p(found.odds[distinct])))
