"""Each rule, applied to an audit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from labelaudit.checks.baseline import Baseline, counts, for_part, known_rows, on_todays_scale
from labelaudit.checks.check import Check, status_of
from labelaudit.checks.new_samples import check_new_samples
from labelaudit.core.errors import some
from labelaudit.core.options import Runtime
from labelaudit.core.rules import Rules, option
from labelaudit.data.samples import DROPPED
from labelaudit.features.values import ImageFeatures
from labelaudit.figures import class_rates
from labelaudit.result import Audit, Result

_MOST_UNREADABLE = 0.1
_WAY_ON = (
    "Hold the dataset to this run's baseline.json with --baseline, or measure the rate with a "
    "check sample: `scan --check 100`."
)
_MORE_ANSWERS = "Review more of the queue, or draw a larger check sample."
_SHORTCUT = f"A shortcut may explain them. {_WAY_ON}"
_COUNTED = {
    "max_copies_across_splits": "Sets of copies that span splits",
    "max_patients_across_splits": "Patients in more than one split",
    "max_conflicts": "Sets of copies with conflicting labels",
    "max_leaks": "Held-out samples with a copy or a patient in training",
    "max_outliers": "Unreviewed outliers",
    "max_low_quality": "Unreviewed images of low quality",
    "max_unreadable": "Unreadable samples",
}
_ACROSS_SPLITS = {"max_copies_across_splits", "max_patients_across_splits", "max_leaks"}
_IN_IMAGES = {"max_copies_across_splits", "max_conflicts", "max_leaks", "max_low_quality"}


def run_checks(
    audit: Result, rules: Rules, baseline: Baseline | None, runtime: Runtime
) -> list[Check]:
    """A baseline raises each limit to what it measured, so only what got worse can fail."""
    before, now, checks = baseline.measures if baseline else {}, counts(audit), []
    for part in audit.parts:
        own = _rate_checks(part, rules, for_part(baseline, part), runtime)
        finding = f" of {part.dataset.label_column.name}" * part.is_finding
        checks += [replace(check, rule=check.rule + finding) for check in own]
    for name, limit in rules.limits.items():
        if name in _COUNTED:
            checks.append(_count(audit, name, now[name], max(limit, before.get(name, 0))))
    return checks


def _rate_checks(
    audit: Audit, rules: Rules, baseline: Baseline | None, runtime: Runtime
) -> Iterator[Check]:
    known = known_rows(audit, baseline) if baseline else np.zeros(len(audit.samples), bool)
    baseline = baseline and on_todays_scale(baseline, audit, known)
    before = baseline.measures if baseline else {}
    for name, limit in rules.limits.items():
        if name in _COUNTED:
            continue
        if audit.reason:
            yield Check(_rule(name), "cannot tell", None, limit, audit.reason)
        elif name == "max_class_rate":
            earlier = baseline.class_rates if baseline else {}
            allowed = {label: max(limit, rate + rules.tolerance) for label, rate in earlier.items()}
            yield _unless_partial(audit, _class_rate(audit, allowed, limit))
        else:
            raised = max(limit, before[name] + rules.tolerance if name in before else 0)
            yield _unless_partial(audit, _rate(audit, known, raised, by_estimate=name in before))
            if baseline:
                yield check_new_samples(audit, known, limit, runtime)


def _rule(name: str) -> str:
    return option(name).removeprefix("--")


def _count(audit: Result, name: str, count: int, limit: float) -> Check:
    if count <= limit and (obstacle := _obstacle(audit, name)):
        return Check(_rule(name), "cannot tell", None, limit, obstacle)
    message = f"{_COUNTED[name]}: {count:,}; the limit is {limit:,}."
    return Check(_rule(name), status_of(count, count, limit), count, limit, message)


def _obstacle(audit: Result, name: str) -> str | None:
    """Why a low count would prove nothing."""
    if name in _IN_IMAGES and not isinstance(audit.features, ImageFeatures):
        return "Near-copies and low quality can only be found in images."
    if name in _ACROSS_SPLITS and len(pd.unique(audit.dataset.samples.splits)) < 2:
        return "The dataset has no splits to compare."
    if name in (*_IN_IMAGES, "max_outliers") and _unseen_share(audit, name) > _MOST_UNREADABLE:
        return "Too many images are unreadable or unlabelled, and so were not compared."
    if name == "max_outliers" and not audit.groups.remoteness.any():
        return "Outliers can only be found among over 20 images or embeddings."
    if "patients" in name and (audit.samples.groups == "").all():
        return "No patients are named; see --group-column."
    return None


def _unseen_share(audit: Result, name: str) -> float:
    """In the worst split. A row without a label can leak, but cannot conflict."""
    skipped, splits = audit.embedded.skipped, audit.dataset.samples.splits
    unseen = np.zeros(len(splits))
    unseen[skipped.rows] = (
        skipped.reasons != DROPPED if name in _ACROSS_SPLITS else skipped.unreadable
    )
    return pd.Series(unseen).groupby(splits).mean().max()


def _rate(audit: Audit, known: np.ndarray, limit: float, *, by_estimate: bool) -> Check:
    """It passes only what the interval supports, unless there is a baseline's estimate to go by.

    Unassessed rows could all be wrong, so any that no baseline has count against the limit.
    """
    rate, coverage = audit.noise_rate, audit.coverage
    unjudged = (audit.unassessed & ~known)[audit.training].mean() if coverage.unassessed else 0
    highest = rate.estimate if by_estimate else rate.high
    status = status_of(rate.estimate, highest * (1 - unjudged) + unjudged, limit)
    basis = "measured by a check sample" if audit.measurement else "estimated"
    message = f"Wrong labels, {basis}: {rate}; the limit is {limit:.1%}. {coverage}"
    if status == "failed" and rate.low <= limit and _rests_on_a_shortcut(audit):
        message += f" {_SHORTCUT}"
        return Check("max-rate", "cannot tell", rate.estimate, limit, message)
    if status == "cannot tell":
        cause = "interval reaches past" if highest > limit else "unassessed rows could pass"
        message += f" The {cause} the limit. {_MORE_ANSWERS if audit.measurement else _WAY_ON}"
    return Check("max-rate", status, rate.estimate, limit, message)


def _rests_on_a_shortcut(audit: Audit) -> bool:
    return not audit.measurement and bool(audit.flags.doubtful[audit.shortcuts.explained].any())


def _class_rate(audit: Audit, allowed: dict[str, float], limit: float) -> Check:
    """`allowed` are a baseline's limits. Without one, a label's disputed share has to pass too."""
    rule, labels = "max-class-rate", audit.samples.labels[audit.training]
    rates = class_rates(audit, audit.training)
    worst = max(rates, key=lambda label: rates[label] - allowed.get(label, limit), default=None)
    if worst is not None and rates[worst] > (own := allowed.get(worst, limit)):
        message = f"{rates[worst]:.1%} of the label {worst!r} are wrong; the limit is {own:.1%}."
        if _rests_on_a_shortcut(audit):
            return Check(rule, "cannot tell", rates[worst], own, f"{message} {_SHORTCUT}")
        return Check(rule, "failed", rates[worst], own, f"{message} {audit.coverage}")
    if worst is None or set(labels) - set(rates):
        message = f"The model cannot recognise {some(sorted(set(labels) - set(rates)))}."
        return Check(rule, "cannot tell", None, limit, message)
    disputed = (audit.label_scores.disputed & ~audit.reviewed)[audit.training]
    shares = pd.Series(disputed).groupby(labels).mean().drop(list(allowed), errors="ignore")
    if shares.max() > limit:
        message = (
            f"The model disputes {shares.max():.1%} of the label {shares.idxmax()!r}; the limit is "
            f"{limit:.1%}. Review them, or hold the dataset to a --baseline."
        )
        return Check(rule, "cannot tell", rates[worst], limit, message)
    message = f"{rates[worst]:.1%} of the label {worst!r} are wrong; the limit is {own:.1%}."
    return Check(rule, "passed", rates[worst], own, f"{message} {audit.coverage}")


def _unless_partial(audit: Audit, check: Check) -> Check:
    """A partial checkout must not pass for a clean dataset."""
    unreadable = audit.coverage.unreadable
    if check.status == "passed" and unreadable > _MOST_UNREADABLE * len(audit.dataset.samples):
        message = f"{check.message} Unreadable samples: {unreadable:,}, which is too many."
        return replace(check, status="cannot tell", message=message)
    return check
