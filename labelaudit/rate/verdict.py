"""From label scores to noise rates, suspects, and whether either can be trusted.

Decisions are evidence and not edits. Rates come from the labels as they were given, less what a
review has settled: a model of the corrected labels would take the errors left for class overlap.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelaudit.core.errors import some
from labelaudit.data.samples import Samples
from labelaudit.rate.estimator import Estimator, Rate
from labelaudit.rate.histogram import MOST_UNASSESSED, histogram_of
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.similarity import Groups

_LARGEST_UNASSESSED_CLASS = 0.02


@dataclass(frozen=True)
class Verdict:
    noise_rate: Rate
    split_rates: dict[str, Rate]
    reason: str | None  # Why the audit cannot tell.
    suspect: np.ndarray
    # Each sample's part in its split's rate, so that classes add up to the whole.
    expected_wrong: np.ndarray


def reach_verdict(
    samples: Samples,
    training: np.ndarray,
    groups: Groups,
    scores: LabelScores,
    estimator: Estimator,
    *,
    reviewed: np.ndarray | None = None,
    dropped: np.ndarray | None = None,
    forget_rate: float | None = None,
) -> Verdict:
    nobody = np.zeros(len(samples), bool)
    reviewed, dropped = (nobody if mask is None else mask for mask in (reviewed, dropped))
    classes = len(pd.unique(samples.labels[training]))
    suspect, expected_wrong = nobody.copy(), np.zeros(len(samples))

    def rated(mask: np.ndarray) -> np.ndarray:
        """Without the rows of unassessed classes that a review has settled."""
        open_rows = mask & (scores.assessed | ~reviewed)
        return open_rows if open_rows.any() else mask

    def rate_of(mask: np.ndarray) -> tuple[Rate, np.ndarray, np.ndarray]:
        histogram = histogram_of(scores[mask], groups.copy_sets[mask], classes, estimator.binning)
        rate = estimator.rate(histogram)
        flagged = _cut(scores[mask], estimator.suspects(rate, int(scores.assessed[mask].sum())))
        shares = _shares(scores[mask], flagged, rate)
        left = _after_review(rate, shares, scores.assessed[mask], reviewed[mask], dropped[mask])
        return left, flagged, shares

    split_rates = {}
    for split in sorted(pd.unique(samples.splits)):
        own = rated(samples.splits == split)
        split_rates[split], suspect[own], expected_wrong[own] = rate_of(own)
    own = rated(training)
    noise_rate, suspect[own], expected_wrong[own] = rate_of(own)
    if forget_rate is not None:
        left = training & ~dropped
        suspect[left] = _forgotten(samples.labels[left], scores[left], reviewed[left], forget_rate)
    reason = _reason(samples.labels[own], groups.cv_groups[own], scores.assessed[own], noise_rate)
    return Verdict(noise_rate, split_rates, reason, suspect & ~reviewed, expected_wrong * ~reviewed)


def _worst(loss: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    rows = np.flatnonzero(among)
    flagged = np.zeros(len(loss), bool)
    flagged[rows[np.argsort(-loss[rows], kind="stable")[:count]]] = True
    return flagged


def _cut(scores: LabelScores, count: int) -> np.ndarray:
    return _worst(scores.loss, scores.assessed, count) & scores.accusable


def _forgotten(
    labels: np.ndarray, scores: LabelScores, reviewed: np.ndarray, share: float
) -> np.ndarray:
    """The user's own cut. With nothing to judge by, it falls on each class alike."""
    parts = [scores.assessed]
    if len(pd.unique(labels[scores.assessed])) < 2:
        parts = [labels == label for label in pd.unique(labels)]
    cuts = (_worst(scores.loss, part & ~reviewed, round(share * part.sum())) for part in parts)
    return np.logical_or.reduce([*cuts])


def _shares(scores: LabelScores, flagged: np.ndarray, rate: Rate) -> np.ndarray:
    weights = np.where(np.isnan(scores.p_wrong), flagged, scores.p_wrong) * scores.assessed
    total = rate.estimate * scores.assessed.sum()
    return (weights * total / weights.sum()).clip(max=1) if weights.any() else weights


def _after_review(
    rate: Rate, shares: np.ndarray, assessed: np.ndarray, reviewed: np.ndarray, dropped: np.ndarray
) -> Rate:
    """What is still wrong: the reviewed rows' part goes, and the uncertainty on the rest stays."""
    if not reviewed.any() or not (left := (assessed & ~dropped).sum()):
        return rate
    unreviewed = (assessed & ~reviewed).sum()
    wrong = min(rate.estimate * assessed.sum() - shares[reviewed].sum(), unreviewed)
    estimate = max(wrong, 0) / left
    if not rate.is_bounded:
        return Rate.of(estimate, 0, 1)
    below, above = (
        np.array([rate.estimate - rate.low, rate.high - rate.estimate]) * unreviewed / left
    )
    return Rate.of(estimate, estimate - below, estimate + above)


def _reason(
    labels: np.ndarray, cv_groups: np.ndarray, assessed: np.ndarray, rate: Rate
) -> str | None:
    shares = pd.Series(labels[~assessed]).value_counts().sort_index() / len(labels)
    remedy = (
        "Add samples, merge classes that look alike, or try a stronger --encoder or --embeddings."
    )
    if (count := len(np.unique(cv_groups))) < len(labels) / 5:
        remedy = f"The rows form only {count:,} groups of patients or copies; check --group-column."
    if len(pd.unique(labels[assessed])) < 2:
        return (
            "The model cannot tell the classes apart: there are too few images or patients, or "
            f"the images do not show the labels. {remedy}"
        )
    if shares.max() >= _LARGEST_UNASSESSED_CLASS or shares.sum() >= MOST_UNASSESSED:
        return (
            f"The model cannot recognise {some(shares.index)}, with {shares.sum():.0%} of the "
            f"rows: too few images or patients, or nothing to see. {remedy}"
        )
    if not rate.is_bounded:
        return f"The images separate the classes too weakly to tell wrong from hard. {remedy}"
    return None
