"""Samples that a baseline lacks, held to the limit on their own.

A large dataset must not hide a bad batch, and a batch must not vouch for itself. So the model that
judges it learns from the baseline's rows alone.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from labelaudit.audit.scorer import make_scorer
from labelaudit.checks.check import Check, status_of
from labelaudit.core.options import Runtime
from labelaudit.data.samples import is_in
from labelaudit.rate.interval import rate_of
from labelaudit.result import Audit
from labelaudit.scoring.label_scores import LabelScores, number_classes
from labelaudit.similarity import novelty

_RULE = "max-rate of new samples"
_CHANCE = 0.001  # A count this unlikely is no accident.


def check_new_samples(audit: Audit, known: np.ndarray, limit: float, runtime: Runtime) -> Check:
    old, new = audit.training & known, audit.training & ~known
    if not new.any():
        return Check(_RULE, "passed", None, limit, "No training sample is new or relabelled.")
    total, unreviewed = int(new.sum()), new & ~audit.reviewed
    wrong, judged = _judge(audit, old, unreviewed, runtime)
    unjudged = int(unreviewed.sum()) - judged
    rate = round(wrong / total, 5)
    status = status_of(rate, rate + unjudged / total, limit)
    if status == "cannot tell":
        message = (
            f"The baseline's rows cannot judge {unjudged:,} of {total:,} new or relabelled "
            "samples: they look different, or their class is unassessed. Review them, or accept "
            "them with a new baseline."
        )
        return Check(_RULE, status, None, limit, message)
    message = (
        f"{rate:.1%} of {total:,} new or relabelled training samples are wrong, not counting "
        f"{unjudged:,} that cannot be judged; the limit is {limit:.1%}."
    )
    return Check(_RULE, status, rate, limit, message)


def _judge(audit: Audit, old: np.ndarray, new: np.ndarray, runtime: Runtime) -> tuple[float, int]:
    """How many of the new rows are wrong, and how many could be judged."""
    classes = pd.unique(audit.given_labels[old])
    used = (old | new) & is_in(audit.given_labels, classes)
    if len(classes) < 2 or not (new & used).any():
        return 0, 0
    old, features, groups = old[used], audit.features[used], audit.groups[used]
    splits = np.where(old, "baseline", "new").astype(object)
    samples = replace(audit.samples[used], labels=audit.given_labels[used], splits=splits)
    labels = number_classes(samples.labels, old)[1]
    scores = make_scorer(samples, features, groups, old, audit.settings, runtime)(labels)
    judged = ~old & scores.assessed
    if judged.any():
        rows = np.flatnonzero(judged)
        novel = novelty.is_novel(features.vectors, rows, np.flatnonzero(old), groups.cv_groups)
        if _exceeds(novel, novelty.SHARE) and not _told_apart(
            scores[rows[novel]], labels[rows[novel]]
        ):
            judged[rows[novel]] = False
    if not judged.any():
        return 0, 0
    rate = rate_of(scores[judged], len(classes), audit.estimator).estimate
    disputed = scores.disputed
    # Far more disputes than the rate and the baseline's rows explain: the model does not fit them.
    fits = not _exceeds(disputed[judged], min(disputed[old].mean() + rate + novelty.SHARE, 1))
    return rate * judged.sum(), int(judged.sum()) * fits


def _exceeds(flags: np.ndarray, share: float) -> bool:
    return bool(flags.any() and bdtrc(flags.sum() - 1, len(flags), share) < _CHANCE)


def _told_apart(scores: LabelScores, labels: np.ndarray) -> bool:
    """A model that is lost gives every image one class, which agrees with that class's labels."""
    agreement = pd.Series(scores.predicted == labels).groupby(labels).mean()
    return len(agreement) > 1 and bool((agreement > 0.5).all())
