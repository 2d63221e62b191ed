"""The pipeline: dataset -> losses -> noise rate -> suspects."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError, some
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.features import Evidence, gather_evidence
from labelaudit.models import LOSS_KINDS, build_model
from labelaudit.models.judgement import Judgement, Model
from labelaudit.rate.estimator import Estimator, Rate, load_estimator

COLUMNS = ["rank", "id", "label", "suggested_label", "p_wrong", "loss", "split", "group"]

# The audit cannot tell when unassessed classes hold these shares of the rows: one, or all together.
_UNASSESSED_CLASS, _UNASSESSED_TOTAL = 0.02, 0.2


@dataclass(frozen=True)
class Verdict:
    """`samples` are the evidence's, worst first, with the model's columns and `suspect`."""

    samples: pd.DataFrame
    noise_rate: Rate
    split_rates: dict[str, Rate]
    reason: str | None  # Why the audit cannot tell.


@dataclass(frozen=True)
class Audit:
    """The result of an audit. Tables are indexed by the dataset's row numbers."""

    dataset: Dataset = field(repr=False)
    settings: Settings = field(repr=False)
    evidence: Evidence = field(repr=False)
    estimator: Estimator = field(repr=False)
    samples: pd.DataFrame = field(repr=False)
    noise_rate: Rate
    split_rates: dict[str, Rate]
    reason: str | None

    @property
    def conclusive(self) -> bool:
        return self.reason is None

    @property
    def decided(self) -> bool:
        """Whether suspects may be acted on: by a verdict, or by the user's own cut."""
        return self.conclusive or self.settings.forget_rate is not None

    @property
    def scores(self) -> pd.DataFrame:
        """Every scored sample, worst first."""
        return self.samples[[*COLUMNS, "suspect"]]

    @property
    def suspects(self) -> pd.DataFrame:
        return self.samples.loc[self.samples["suspect"], COLUMNS]

    @property
    def skipped(self) -> pd.DataFrame:
        return self.evidence.skipped[["id", "reason"]]

    @property
    def duplicates(self) -> pd.DataFrame:
        """Each sample that has a copy or a near-copy."""
        samples = self.evidence.samples
        copies = samples.loc[samples["cluster"].duplicated(keep=False), ["id", "label", "split"]]
        copies.insert(0, "cluster", pd.factorize(samples["cluster"][copies.index])[0] + 1)
        return copies.sort_values("cluster", kind="stable")

    @property
    def condemned(self) -> pd.DataFrame:
        """The suspects that cleaning acts on: never held-out rows, and none without a verdict."""
        return self.samples.loc[
            self.samples["suspect"] & ~self.samples["held_out"] & self.decided, COLUMNS
        ]

    @property
    def removed(self) -> list[int]:
        """The row numbers that a cleaned manifest lacks."""
        return sorted({*self.condemned.index, *self.evidence.decisions.dropped})


def run_audit(
    dataset: Dataset,
    settings: Settings,
    progress: Progress,
    prepare: Callable[[Evidence], Evidence] = lambda evidence: evidence,
) -> Audit:
    """`prepare` may change the evidence before any label is judged."""
    if settings.recipe == "paper-b":
        raise InputError("--recipe paper-b detects no wrong labels: it is for retrain alone.")
    estimator = load_estimator(settings.estimator, LOSS_KINDS[settings.model])
    for notice in (dataset.describe(), *dataset.notices):
        progress.note(notice)
    evidence = prepare(gather_evidence(dataset, settings, progress))
    progress.note(f"Judging the labels with the {settings.model} model ({evidence.encoder}).")
    model = build_model(evidence, settings, progress)
    verdict = reach_verdict(evidence.samples, model, estimator, settings.forget_rate)
    return Audit(dataset, settings, evidence, estimator, **vars(verdict))


def reach_verdict(
    samples: pd.DataFrame, model: Model, estimator: Estimator, forget_rate: float | None = None
) -> Verdict:
    samples = _with_judgement(samples, model.judge(samples["label"].to_numpy()))
    training = samples[samples["training"]]
    classes = training["label"].nunique()
    noise_rate = estimate_rate(training, estimator, classes)
    rates = {
        str(s): estimate_rate(rows, estimator, classes) for s, rows in samples.groupby("split")
    }

    def cut(rows: pd.DataFrame, rate: Rate) -> pd.DataFrame:
        assessed = rows[rows["assessed"]]
        return assessed.nlargest(model.cut(rate.estimate, len(assessed)), "loss").query("doubted")

    parts = [
        cut(training, noise_rate) if forget_rate is None else _forgotten(training, forget_rate)
    ]
    parts += [
        cut(rows, rates[split]) for split, rows in samples[~samples["training"]].groupby("split")
    ]
    suspects = pd.concat(parts)
    samples["suspect"] = samples.index.isin(suspects.index) & ~samples["reviewed"]
    samples = samples.sort_values(["suspect", "loss"], ascending=False, kind="stable")
    samples["rank"] = np.arange(1, len(samples) + 1)
    return Verdict(samples, noise_rate, rates, _reason_for_doubt(training, noise_rate))


def estimate_rate(rows: pd.DataFrame, estimator: Estimator, classes: int) -> Rate:
    """Of the assessed rows. With too few of them it is a guess about all, and bounds nothing."""
    enough = rows["assessed"].mean() > 1 - _UNASSESSED_TOTAL
    rows = rows[rows["assessed"]] if enough else rows
    counts = estimator.binning.counts(rows["rate_loss"].to_numpy())
    rate = estimator.rate(counts, rows["cluster"].nunique(), classes, rows["overlap"].mean())
    return rate if enough else Rate(rate.estimate, 0.0, 1.0)


def _with_judgement(samples: pd.DataFrame, judgement: Judgement) -> pd.DataFrame:
    """A label that a person has settled is right."""
    reviewed, training = (samples[column].to_numpy() for column in ("reviewed", "training"))

    def settled(loss: np.ndarray) -> np.ndarray:
        return np.where(reviewed, min(loss[training].min(), 0), loss)

    return samples.assign(
        loss=settled(judgement.loss),
        rate_loss=settled(judgement.rate_loss),
        p_wrong=judgement.p_wrong * ~reviewed,
        overlap=judgement.overlap * ~reviewed,
        suggested_label=np.where(reviewed, samples["label"], judgement.suggested),
        assessed=judgement.assessed,
        doubted=judgement.doubted,
    )


def _worst(rows: pd.DataFrame, share: float) -> pd.DataFrame:
    return rows.nlargest(round(share * len(rows)), "loss")


def _forgotten(training: pd.DataFrame, forget_rate: float) -> pd.DataFrame:
    """The user's own cut. With nothing to judge by, it falls on each class alike."""
    assessed = training[training["assessed"]]
    if assessed["label"].nunique() < 2:
        return pd.concat(_worst(rows, forget_rate) for _, rows in training.groupby("label"))
    return _worst(assessed, forget_rate)


def _reason_for_doubt(training: pd.DataFrame, rate: Rate) -> str | None:
    shares = training["label"][~training["assessed"]].value_counts().sort_index() / len(training)
    remedy = (
        "Add samples, merge classes that look alike, or try a stronger --encoder or --embeddings."
    )
    if (units := training["unit"].nunique()) < len(training) / 5:
        remedy = f"The rows form only {units:,} groups of patients or copies; check --group-column."
    if training["label"].nunique() - len(shares) < 2:
        return (
            "The model cannot tell the classes apart: there are too few images or patients, or "
            f"the images do not show the labels. {remedy}"
        )
    if shares.max() >= _UNASSESSED_CLASS or shares.sum() >= _UNASSESSED_TOTAL:
        return (
            f"The model cannot recognise {some(shares.index)}, with {shares.sum():.0%} of the "
            f"rows: too few images or patients, or nothing to see. {remedy}"
        )
    if not rate.is_bounded:
        return f"The images separate the classes too weakly to tell wrong from hard. {remedy}"
    return None
