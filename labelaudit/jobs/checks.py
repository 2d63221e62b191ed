"""The gate's rules, applied to an audit."""

from labelaudit.audit import Audit
from labelaudit.core.errors import some
from labelaudit.core.rules import Rules, option
from labelaudit.outputs.baseline import Baseline
from labelaudit.outputs.findings import class_rates, overlaps, wrongness
from labelaudit.outputs.gate_formats import Check, Status

_MOST_UNSEEN = 0.1
_COUNTED = {
    "max_copies_across_splits": "Sets of copies that span splits",
    "max_patients_across_splits": "Patients in more than one split",
    "max_conflicts": "Sets of copies with conflicting labels",
    "max_unreadable": "Unreadable samples",
}


def record(audit: Audit) -> Baseline:
    """What the audit measured, in the form in which later runs compare with it."""
    found = overlaps(audit)
    measures: dict[str, float] = {
        "max_copies_across_splits": found["across_splits"],
        "max_patients_across_splits": found["patients_across_splits"],
        "max_conflicts": found["conflicting_labels"],
        "max_unreadable": int(audit.evidence.skipped["unreadable"].sum()),
    }
    rates = {}
    if audit.conclusive:
        measures["max_rate"] = audit.noise_rate.estimate
        classes = class_rates(audit.samples[audit.samples["training"]], audit.noise_rate.estimate)
        rates = {row["label"]: row["noise_rate"] for row in classes if row["assessed"]}
    samples = {str(label): sorted(rows["hash"]) for label, rows in audit.samples.groupby("label")}
    return Baseline(audit.dataset.labels.name, measures, rates, samples)


def run_checks(audit: Audit, rules: Rules, baseline: Baseline | None) -> list[Check]:
    """A baseline raises each limit to what it measured, so only what got worse can fail."""
    now, before = record(audit), baseline or Baseline("", {}, {}, {})
    checks = []
    for name, limit in rules.limits.items():
        rule = option(name).removeprefix("--")
        if name in _COUNTED:
            checks.append(
                _count(audit, name, now.measures[name], max(limit, before.measures.get(name, 0)))
            )
        elif audit.reason:
            checks.append(Check(rule, "cannot tell", None, limit, audit.reason))
        elif name == "max_class_rate":
            allowed = {
                c: max(limit, rate + rules.tolerance) for c, rate in before.class_rates.items()
            }
            checks.append(_classes(audit, now.class_rates, allowed, limit))
        else:
            earlier = before.measures.get(name)
            checks.append(
                _rate(audit, limit if earlier is None else max(limit, earlier + rules.tolerance))
            )
            checks += [_new_samples(audit, baseline, limit)] if baseline else []
    return checks


def _status(value: float, limit: float) -> Status:
    return "failed" if value > limit else "passed"


def _count(audit: Audit, name: str, count: float, limit: float) -> Check:
    rule, samples = option(name).removeprefix("--"), audit.dataset.samples
    if (
        count <= limit
        and audit.evidence.sketches is None
        and ("copies" in name or "conflicts" in name)
    ):
        return Check(rule, "cannot tell", None, limit, "Near-copies can only be found in images.")
    if name.endswith("splits") and samples["split"].nunique() < 2:
        return Check(rule, "cannot tell", None, limit, "The dataset has no splits to compare.")
    if "patients" in name and (audit.samples["group"] == "").all():
        return Check(rule, "cannot tell", None, limit, "No patients are named; see --group-column.")
    message = f"{_COUNTED[name]}: {count:,}; the limit is {limit:,}."
    return Check(rule, _status(count, limit), count, limit, message)


def _rate(audit: Audit, limit: float) -> Check:
    rate, unreadable = audit.noise_rate, int(audit.evidence.skipped["unreadable"].sum())
    message = (
        f"{rate.estimate:.1%} of the labels are wrong (90% interval {rate.low:.1%} to "
        f"{rate.high:.1%}); the limit is {limit:.1%}."
    )
    message += f" Unreadable samples: {unreadable:,}." if unreadable else ""
    return Check(
        "max-rate", _rate_status(audit, rate.estimate, limit), rate.estimate, limit, message
    )


def _rate_status(audit: Audit, rate: float, limit: float) -> Status:
    """A partial checkout must not pass for a clean dataset."""
    unseen = audit.evidence.skipped["unreadable"].sum() / len(audit.dataset.samples)
    return "cannot tell" if rate <= limit and unseen > _MOST_UNSEEN else _status(rate, limit)


def _classes(
    audit: Audit, rates: dict[str, float], allowed: dict[str, float], limit: float
) -> Check:
    worst = max(rates, key=lambda label: rates[label] - allowed.get(label, limit))
    limit = allowed.get(worst, limit)
    message = f"{rates[worst]:.1%} of the label {worst!r} are wrong; the limit is {limit:.1%}."
    status = _rate_status(audit, rates[worst], limit)
    unjudged = sorted(set(audit.samples["label"][audit.samples["training"]]) - set(rates))
    if status == "passed" and unjudged:
        status, message = "cannot tell", f"The model cannot recognise {some(unjudged)}."
    return Check("max-class-rate", status, rates[worst], limit, message)


def _new_samples(audit: Audit, baseline: Baseline, limit: float) -> Check:
    """On their own, so that a large dataset cannot hide a bad batch."""
    rule, training = "max-rate of new samples", audit.samples[audit.samples["training"]]
    known = {(label, content) for label, hashes in baseline.samples.items() for content in hashes}
    new = training[
        [pair not in known for pair in zip(training["label"], training["hash"], strict=True)]
    ]
    if new.empty:
        return Check(rule, "passed", None, limit, "No training sample is new or relabelled.")
    unjudged = int((~new["assessed"] & ~new["reviewed"]).sum())
    wrong = wrongness(training, audit.noise_rate.estimate).reindex(new.index).sum()
    rate = round(float(wrong) / len(new), 5)
    if rate <= limit < (wrong + unjudged) / len(new):
        message = f"{unjudged:,} of {len(new):,} new samples are of unassessed classes."
        return Check(rule, "cannot tell", None, limit, message)
    message = (
        f"{rate:.1%} of {len(new):,} new or relabelled samples are wrong; the limit is {limit:.1%}."
    )
    return Check(rule, _status(rate, limit), rate, limit, message)
