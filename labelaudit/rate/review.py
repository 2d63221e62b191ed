"""What a review changes in a verdict.

Decisions are evidence and not edits. The verdict is on the labels as they were given, and each
answer is an observed truth: a model of corrected labels would take the errors left for overlap.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns
from labelaudit.data.decisions import Decisions
from labelaudit.data.samples import Samples
from labelaudit.rate.interval import Rate
from labelaudit.rate.verdict import Flags, Verdict
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.scoring.recalibration import recalibrate
from labelaudit.scoring.suspects import LISTED, is_listed, worst

_LEAST_PRECISION = 0.8
_ENOUGH_ANSWERS = 10


@dataclass(frozen=True)
class Outcomes(Columns):
    reviewed: np.ndarray  # Kept, relabelled or dropped.
    wrong: np.ndarray  # Relabelled or dropped.
    dropped: np.ndarray
    unsettled: np.ndarray  # Unsure, or disputed between readers.
    drawn: np.ndarray  # Read as part of a check sample.

    @classmethod
    def of(cls, decisions: Decisions, rows: np.ndarray) -> "Outcomes":
        dropped, unsettled = np.isin(rows, decisions.dropped), decisions.unsettled(rows)
        drawn = np.isin(rows, [r.row for r in decisions.readings if r.decision and r.answer.check])
        return cls(decisions.reviewed(rows), decisions.found_wrong(rows), dropped, unsettled, drawn)

    @property
    def is_open(self) -> np.ndarray:
        return ~self.reviewed & ~self.unsettled


def after_review(
    verdict: Verdict,
    samples: Samples,
    training: np.ndarray,
    scores: LabelScores,
    outcomes: Outcomes,
    measured: Rate | None,
) -> Verdict:
    """`measured` is a check sample's rate, which beats the model's and is a verdict by itself."""
    before, reviewed = verdict.flags, outcomes.reviewed
    is_open, reason = outcomes.is_open, None if measured else verdict.reason
    p_wrong, suspect = before.p_wrong.copy(), before.suspect & is_open
    # A leak or a blurred image is dropped whatever its label.
    informative = reviewed & ~(outcomes.dropped & ~outcomes.drawn & ~is_listed(scores))
    for split in (training, *(samples.splits == s for s in pd.unique(samples.splits[~training]))):
        if not (answered := informative & split).any():
            continue
        fit = recalibrate(scores.p_wrong[split], answered[split], outcomes.wrong[split])
        p_wrong[split] = fit.p_wrong
        if measured and split is training:
            candidates = _proven(scores, outcomes) | (suspect & (verdict.reason is None))
            suspect[split] = _precise(fit.cautious, candidates[split])
        elif verdict.reason is None:
            suspect[split] = _precise(fit.p_wrong, suspect[split])
        else:
            suspect[split] &= fit.p_wrong > LISTED
    # Suspects that the answers speak against count for less in the rate, as answers add up.
    withdrawn, left = before.suspect & ~suspect & is_open, before.expected_wrong * ~reviewed
    doubt = (1 - p_wrong[withdrawn] / before.p_wrong[withdrawn]).clip(0)
    left[withdrawn] *= 1 - doubt * reviewed.sum() / (reviewed.sum() + _ENOUGH_ANSWERS)
    flags = Flags(
        suspect=suspect,
        doubtful=(before.suspect | before.doubtful) & ~suspect & ~reviewed,
        p_wrong=p_wrong * ~reviewed,
        expected_wrong=left,
        weights=before.weights,
    )

    def remaining(rate: Rate, rows: np.ndarray) -> Rate:
        return _remaining(rate, before[rows], left[rows], scores[rows], outcomes[rows])

    noise_rate = measured or remaining(verdict.noise_rate, training)
    split_rates = {s: remaining(r, samples.splits == s) for s, r in verdict.split_rates.items()}
    if measured:
        flags.expected_wrong[training] = _scaled(flags.p_wrong[training], measured.estimate)
        if len(names := pd.unique(samples.splits[training])) == 1:
            split_rates[names[0]] = measured
    disputed = float((scores.disputed & ~reviewed)[training].mean())
    return replace(
        verdict,
        noise_rate=noise_rate,
        split_rates=split_rates,
        disputed_share=disputed,
        reason=reason,
        flags=flags,
    )


def with_forget_rate(
    verdict: Verdict,
    labels: np.ndarray,
    training: np.ndarray,
    scores: LabelScores,
    outcomes: Outcomes,
    share: float,
) -> Verdict:
    """The user's own cut. With nothing to judge by, it falls on each class alike."""
    rows, flags = training & ~outcomes.dropped, verdict.flags
    parts = [rows & scores.assessed]
    if len(pd.unique(labels[parts[0]])) < 2:
        parts = [rows & (labels == label) for label in pd.unique(labels[rows])]
    cuts = [worst(scores.loss, part & outcomes.is_open, share * part.sum()) for part in parts]
    suspect = np.where(training, np.logical_or.reduce(cuts), flags.suspect)
    doubtful = (flags.suspect | flags.doubtful) & ~suspect
    return replace(verdict, flags=replace(flags, suspect=suspect, doubtful=doubtful))


def _proven(scores: LabelScores, outcomes: Outcomes) -> np.ndarray:
    """The unread rows of as much of the ranking as the check sample itself shows to be precise."""
    listed = is_listed(scores) & scores.assessed
    read = np.flatnonzero(outcomes.drawn & listed)
    read = read[np.argsort(-scores.loss[read])]
    counts = np.arange(1, len(read) + 1)
    precise = outcomes.wrong[read].cumsum() >= _LEAST_PRECISION * counts
    ends = read[precise & outcomes.wrong[read] & (counts >= _ENOUGH_ANSWERS)]
    return listed & outcomes.is_open & (scores.loss >= scores.loss[ends].min(initial=np.inf))


def _precise(p_wrong: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The longest run of the worst rows, each likelier wrong than right, that is precise enough."""
    ranked = np.sort(p_wrong[among & (p_wrong > 0.5)])[::-1]
    precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return worst(p_wrong, among, (precision >= _LEAST_PRECISION).sum())


def _scaled(p_wrong: np.ndarray, mean: float) -> np.ndarray:
    return (p_wrong * mean / p_wrong.mean()).clip(max=1) if p_wrong.any() else p_wrong


def _remaining(
    rate: Rate, before: Flags, left: np.ndarray, scores: LabelScores, outcomes: Outcomes
) -> Rate:
    """What is still wrong. Each disagreement that was settled also lowers the upper end."""
    weights, reviewed = before.weights, outcomes.reviewed
    if not reviewed.any() or not (total := weights @ ~outcomes.dropped):
        return rate
    gone = before.expected_wrong - left
    settled = np.maximum(gone, scores.disputed) * reviewed
    counts = np.array([rate.estimate, rate.low, rate.high]) * weights.sum()
    estimate, low, high = np.minimum(
        counts - np.array([gone, gone, settled]) @ weights, weights @ ~reviewed
    )
    return Rate.of(estimate / total, low / total, max(high, estimate) / total)
