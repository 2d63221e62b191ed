"""A record of one gate run, against which later runs are held. It names no file or patient."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from msgspec import Meta

from labelaudit.checks.identity import Identity, fingerprints, identity_for, is_recorded
from labelaudit.core.errors import InputError
from labelaudit.core.formats import Fields, Format
from labelaudit.core.options import EncoderOptions, SuppliedVectors
from labelaudit.features import FeatureSource
from labelaudit.features.encoders.spec import DEFAULT_NETWORKS, EncoderSpec
from labelaudit.features.values import ImageFeatures
from labelaudit.figures import class_rates, overlaps
from labelaudit.result import Audit, Result

Fingerprint = Annotated[str, Meta(pattern="^[0-9a-f]{32}$")]


@dataclass(frozen=True)
class Method:
    """What a run's rates depend on."""

    features: str
    loss: str
    estimator: str


@dataclass(frozen=True)
class Baseline:
    label_column: str
    measures: dict[str, int | float]  # By rule. The rates are missing if that run could not tell.
    class_rates: dict[str, float]
    method: Method
    encoder: EncoderSpec | None  # None if no image was read, and in format 1.
    identity: Identity
    samples: dict[str, list[Fingerprint]]  # By label.
    findings: tuple["Baseline", ...] = ()  # Of several, each has the rates and samples of its own.


def _from_format_1(old: Fields) -> Fields:
    return old | {"method": vars(Method("", "", "")), "encoder": None, "identity": "content"}


FORMAT = Format(
    Baseline, "a baseline", "A gate run writes one: baseline.json.", {1: _from_format_1}
)


def read_baseline(path: Path, label_column: str) -> Baseline:
    baseline = FORMAT.read(path)
    if baseline.label_column != label_column:
        raise InputError(
            f"{path} is a baseline of the column {baseline.label_column!r}, not {label_column!r}."
        )
    return baseline


def pinned_source(baseline: Baseline, asked: EncoderOptions | SuppliedVectors) -> FeatureSource:
    """The baseline's encoder, unless the user chose one. The default changes as a dataset grows."""
    if not isinstance(asked, EncoderOptions) or asked != EncoderOptions():
        return asked
    if (spec := baseline.encoder) is None:
        return replace(asked, effort="quick")
    if not spec.is_reproducible or not spec.backbones:
        return asked
    if any(backbone.name not in DEFAULT_NETWORKS for backbone in spec.backbones):
        return replace(asked, name=spec.backbones[0].name, window=spec.window)
    # Whichever device made the baseline, a CPU runs these in int8.
    return replace(spec, backbones=tuple(replace(b, precision="int8") for b in spec.backbones))


def counts(audit: Result) -> dict[str, int]:
    found = overlaps(audit)
    return {
        "max_copies_across_splits": found["across_splits"],
        "max_patients_across_splits": found["patients_across_splits"],
        "max_conflicts": found["conflicting_labels"],
        "max_leaks": len(audit.rows_with("leak")),
        "max_outliers": len(audit.rows_with("outlier")),
        "max_low_quality": len(audit.rows_with("quality")),
        "max_unreadable": int(audit.embedded.skipped.unreadable.sum()),
    }


def record(audit: Result) -> Baseline:
    if isinstance(audit, Audit):
        own = _record_labels(audit)
        return replace(own, measures=counts(audit) | own.measures)
    findings, name = tuple(map(_record_labels, audit.parts)), audit.dataset.label_column.name
    whole = replace(findings[0], label_column=name, class_rates={}, samples={})
    return replace(whole, measures={**counts(audit)}, findings=findings)


def for_part(baseline: Baseline | None, audit: Audit) -> Baseline | None:
    if baseline is None or not audit.is_finding:
        return baseline
    name = audit.dataset.label_column.name
    return next((own for own in baseline.findings if own.label_column == name), None)


def _record_labels(audit: Audit) -> Baseline:
    rate = {"max_rate": audit.noise_rate.estimate} if audit.conclusive else {}
    identity = identity_for(audit.features)
    prints = pd.Series(fingerprints(identity, audit.samples, audit.features))
    return Baseline(
        audit.dataset.label_column.name,
        rate,
        class_rates(audit, audit.training) if audit.conclusive else {},
        _method(audit),
        audit.features.spec if isinstance(audit.features, ImageFeatures) else None,
        identity,
        {str(label): sorted(own) for label, own in prints.groupby(audit.samples.labels)},
    )


def known_rows(audit: Audit, baseline: Baseline) -> np.ndarray:
    """The samples that the baseline had, with the label that they have now."""
    return is_recorded(baseline.samples, baseline.identity, audit.samples, audit.features)


def on_todays_scale(baseline: Baseline, audit: Audit, known: np.ndarray) -> Baseline:
    """Rates by another method cannot be compared, so the baseline's rows are measured again."""
    rows = known & audit.training & ~audit.unassessed
    most_are_left = known.sum() > sum(map(len, baseline.samples.values())) / 2 and rows.any()
    if (
        baseline.method == _method(audit)
        or "max_rate" not in baseline.measures
        or not most_are_left
    ):
        return baseline
    # The rows' shares can add up to a little less than the rate, since none exceeds 1.
    shares = audit.flags.expected_wrong
    rate = audit.noise_rate.estimate + shares[rows].mean()
    rate -= shares[audit.training & ~audit.unassessed].mean()
    measures = baseline.measures | {"max_rate": round(float(rate), 5)}
    return replace(baseline, measures=measures, class_rates=class_rates(audit, rows))


def _method(audit: Audit) -> Method:
    estimator = "check sample" if audit.measurement else audit.estimator.fingerprint
    labels = " of grades" if audit.settings.grades else " of votes" if audit.votes else ""
    return Method(audit.features.fingerprint, audit.estimator.loss_kind + labels, estimator)
