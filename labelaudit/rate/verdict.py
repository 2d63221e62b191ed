"""From label scores to noise rates, suspects, and whether either can be trusted."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns
from labelaudit.core.errors import some
from labelaudit.data.samples import Samples
from labelaudit.rate.estimator import Estimator
from labelaudit.rate.histogram import MOST_UNASSESSED
from labelaudit.rate.interval import Rate, rate_of
from labelaudit.scoring import suspects
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.similarity import Groups
from labelaudit.similarity.subtypes import in_subtypes

_LARGEST_UNASSESSED_CLASS = 0.02
_MOST_UNDECIDED = 0.03
_LARGEST_DISAGREEMENT = 0.1  # Between the regression and the mean of p_wrong.


@dataclass(frozen=True)
class Flags(Columns):
    suspect: np.ndarray
    doubtful: np.ndarray
    p_wrong: np.ndarray
    expected_wrong: np.ndarray  # The sample's part in its split's rate.
    weights: np.ndarray  # In that rate. A set of copies counts once.


@dataclass(frozen=True)
class Verdict:
    noise_rate: Rate
    original_rate: Rate  # Before any review.
    split_rates: dict[str, Rate]
    disputed_share: float  # Of the training labels.
    reason: str | None  # Why the audit cannot tell.
    flags: Flags
    model_can_tell: bool  # By itself. A check sample gives a verdict even where it cannot.


def reach_verdict(
    samples: Samples,
    training: np.ndarray,
    groups: Groups,
    scores: LabelScores,
    estimator: Estimator,
    settled: np.ndarray,
) -> Verdict:
    """On the labels as they were given. `settled` rows of an unassessed class are no obstacle."""
    labels, classes = pd.factorize(samples.labels)
    sets = groups.copy_sets.astype(np.int64) * len(classes) + labels
    subtype = in_subtypes(labels, scores.p_wrong, training, samples.groups, groups)
    size = len(samples)
    flags = Flags(np.zeros(size, bool), np.zeros(size, bool), scores.p_wrong, *np.zeros((2, size)))

    def distinct(among: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that count; one of each set of copies; and each row's place among those."""
        counted = among & (scores.assessed | ~settled)
        rows = np.flatnonzero(counted if counted.any() else among)
        places = pd.factorize(sets[rows])[0]
        return rows, rows[np.unique(places, return_index=True)[1]], places

    def judge(among: np.ndarray, reason: str | None) -> Rate:
        """The rate of these rows. Also fills in their `flags`."""
        rows, first, places = distinct(among)
        own, share = scores[first], rate_of(scores[first], len(classes), estimator).estimate
        if reason:
            cut = suspects.best_guess(own, share)
        else:
            likely = estimator.likely_errors(own, share) & ~subtype[first]
            cut = suspects.within_limits(own, labels[first], likely)
        flags.suspect[rows] = cut[places] & (
            suspects.is_listed(scores[rows]) | (rows == first[places])
        )
        flags.expected_wrong[rows] = _shares(own, share)[places]
        weights = 1 / np.bincount(groups.copy_sets[rows])[groups.copy_sets[rows]]
        flags.weights[rows] = weights * scores.assessed[rows]
        rate = rate_of(_resampled(scores[rows], weights), len(classes), estimator)
        # Many copies of a wrong label must not pass for one.
        return replace(rate, high=max(rate.high, round(flags.expected_wrong[rows].mean(), 5)))

    first = distinct(training)[1]
    estimate = rate_of(scores[first], len(classes), estimator).estimate
    reason = _reason(samples.labels[first], groups.cv_groups[first], scores[first], estimate)
    split_rates = {s: judge(samples.splits == s, reason) for s in sorted(pd.unique(samples.splits))}
    # Last, since the training rows may span several splits, and are cut as one.
    noise_rate = judge(training, reason)
    flags = replace(flags, doubtful=suspects.is_listed(scores) & ~flags.suspect)
    disputed = float(scores.disputed[first].mean())
    return Verdict(noise_rate, noise_rate, split_rates, disputed, reason, flags, reason is None)


def with_guess(verdict: Verdict, scores: LabelScores) -> Verdict:
    """A verdict of "cannot tell", with its best guess by other scores."""
    suspect = scores.p_wrong > 0.5
    doubtful = suspects.is_listed(scores) & ~suspect
    flags = replace(verdict.flags, suspect=suspect, doubtful=doubtful, p_wrong=scores.p_wrong)
    return replace(verdict, flags=flags)


def discounted(verdict: Verdict, explained: np.ndarray, training: np.ndarray) -> Verdict:
    """Where something else explains the model's doubt, a suspect is doubtful, and may be right."""
    flags = verdict.flags
    if not (explained := explained & (flags.suspect | flags.doubtful)).any():
        return verdict
    unexplained = flags.p_wrong[training] @ ~explained[training] / flags.p_wrong[training].sum()

    def widened(rate: Rate) -> Rate:
        return Rate.of(rate.estimate, rate.low * unexplained, rate.high)

    return replace(
        verdict,
        noise_rate=widened(verdict.noise_rate),
        original_rate=widened(verdict.original_rate),
        split_rates={name: widened(rate) for name, rate in verdict.split_rates.items()},
        flags=replace(
            flags, suspect=flags.suspect & ~explained, doubtful=flags.doubtful | explained
        ),
    )


def _resampled(scores: LabelScores, weights: np.ndarray) -> LabelScores:
    """Rows in proportion to their weights, by systematic sampling in the order of their losses."""
    order = np.argsort(scores.loss, kind="stable")
    return scores[order[np.diff(np.floor(weights[order].cumsum() + 0.5 + 1e-6), prepend=0) > 0]]


def _shares(scores: LabelScores, estimate: float) -> np.ndarray:
    weights = scores.p_wrong * scores.assessed
    total = estimate * scores.assessed.sum()
    return (weights * total / weights.sum()).clip(max=1) if weights.any() else weights


def _reason(
    labels: np.ndarray, cv_groups: np.ndarray, scores: LabelScores, estimate: float
) -> str | None:
    assessed, p_wrong = scores.assessed, scores.p_wrong[scores.assessed]
    unassessed = pd.Series(labels[~assessed]).value_counts().sort_index() / len(labels)
    few = ""
    if (count := len(np.unique(cv_groups))) < len(labels) / 5:
        few = f" The rows form only {count:,} groups of patients or related images."
    if len(pd.unique(labels[assessed])) < 2:
        return (
            "The model cannot tell the classes apart: there are too few images or patients, or "
            f"the images do not show the labels.{few}"
        )
    if unassessed.max() >= _LARGEST_UNASSESSED_CLASS or unassessed.sum() >= MOST_UNASSESSED:
        return (
            f"The model cannot recognise {some(unassessed.index)}, with {unassessed.sum():.0%} of "
            f"the rows: too few images or patients, or nothing to see.{few}"
        )
    # For each class: 0 if its labels are plainly right or wrong, and 0.25 if each is a toss-up.
    undecided = pd.Series(p_wrong * (1 - p_wrong)).groupby(labels[assessed]).mean()
    # Heavy noise leaves more labels undecided even where the classes are distinct.
    limit = _MOST_UNDECIDED + min(scores.plain_rate.mean() ** 2 / 2, _MOST_UNDECIDED)
    # Among grades, the overlap of neighbours is not counted as error in the first place.
    if undecided.mean() > limit and np.isnan(scores.grades_off).all():
        return "The images separate the classes too weakly to tell wrong labels from hard images."
    if abs(estimate - p_wrong.mean()) > _LARGEST_DISAGREEMENT:
        return "The estimator does not fit this dataset: its rate is far from what the scores show."
    return None
