"""The pipeline: dataset -> features -> groups -> label scores -> verdict."""

from dataclasses import dataclass, replace

import numpy as np

from labelaudit.core.errors import InputError
from labelaudit.core.options import Runtime
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.dataset import training_classes
from labelaudit.data.decisions import Decisions, match_answers, read_answers
from labelaudit.data.samples import DROPPED, Samples, is_in, training_mask
from labelaudit.features import Embedded, FeatureSource, embed
from labelaudit.features.values import Features, ImageFeatures, Probabilities
from labelaudit.rate.estimator import load_estimator
from labelaudit.rate.verdict import reach_verdict
from labelaudit.result import Audit
from labelaudit.scoring import score
from labelaudit.scoring.head import Head
from labelaudit.scoring.label_scores import LabelScores, Scorer, number_classes
from labelaudit.scoring.supplied import favoured_columns, supplied_scores
from labelaudit.similarity import Groups, find_groups

_UNKNOWN_CLASS = "its class is not in the training rows"


@dataclass(frozen=True)
class Prepared:
    """All that does not depend on a model of the labels."""

    dataset: Dataset
    embedded: Embedded  # With the labels as they were before any review.
    groups: Groups
    decisions: Decisions


def run_audit(
    dataset: Dataset, settings: Settings, progress: Progress, source: FeatureSource | None = None
) -> Audit:
    """`source` stands in for the features that `settings` ask for."""
    if settings.recipe == "paper-b":
        raise InputError("--recipe paper-b detects no wrong labels: it is for retrain alone.")
    load_estimator(settings.estimator, settings.model)  # So that a bad file shows at once.
    return audit_labels(prepare(dataset, settings, progress, source), settings, progress)


def prepare(
    dataset: Dataset, settings: Settings, progress: Progress, source: FeatureSource | None = None
) -> Prepared:
    answers = [answer for source in settings.decision_sources for answer in read_answers(source)]
    for notice in (dataset.describe(), *dataset.notices):
        progress.note(notice)
    training_classes(dataset, dataset.labelled)
    embedded = embed(dataset, source or settings.feature_source, settings.runtime(progress))
    decisions = Decisions()
    if settings.decision_sources:
        decisions = match_answers(answers, dataset, _image_hashes(dataset, embedded))
        for line in decisions.describe():
            progress.note(line)
    embedded = _with_known_classes(dataset, _as_given(dataset, embedded, decisions))
    return Prepared(dataset, embedded, find_groups(embedded.samples, embedded.features), decisions)


def audit_labels(prepared: Prepared, settings: Settings, progress: Progress) -> Audit:
    samples, features = prepared.embedded.samples, prepared.embedded.features
    decisions, groups = prepared.decisions, prepared.groups
    progress.note(f"Judging the labels with the {settings.model} model ({features}).")
    training = training_mask(samples)
    classes, labels = number_classes(samples.labels, training)
    scorer = make_scorer(samples, features, groups, training, settings, settings.runtime(progress))
    scores = scorer(labels)
    estimator = load_estimator(settings.estimator, settings.model)
    dropped = np.isin(samples.rows, decisions.dropped)
    verdict = reach_verdict(
        samples,
        training,
        groups,
        scores,
        estimator,
        reviewed=decisions.reviewed(samples.rows),
        dropped=dropped,
        forget_rate=settings.forget_rate,
    )
    # The result shows the dataset as the decisions leave it.
    corrected = _with_known_classes(prepared.dataset, _corrected(prepared))
    left = np.isin(samples.rows, corrected.samples.rows)
    return Audit(
        dataset=prepared.dataset,
        settings=settings,
        estimator=estimator,
        decisions=decisions,
        embedded=corrected,
        given_labels=samples.labels[left],
        classes=classes,
        training=training[left],
        groups=groups[left],
        label_scores=scores[left],
        verdict=replace(
            verdict, suspect=verdict.suspect[left], expected_wrong=verdict.expected_wrong[left]
        ),
    )


def make_scorer(
    samples: Samples,
    features: Features,
    groups: Groups,
    training: np.ndarray,
    settings: Settings,
    runtime: Runtime,
) -> Scorer:
    """The model that `settings` name. It learns from the `training` rows, and scores all."""
    vectors, cv_groups = features.vectors, groups.cv_groups
    if isinstance(features, Probabilities):
        named = features.columns_of(number_classes(samples.labels, training)[0].tolist())

        def from_probabilities(labels: np.ndarray) -> LabelScores:
            columns = favoured_columns(vectors, labels, training) if named is None else named
            predict = supplied_scores(vectors, columns)
            return score(predict, labels, cv_groups, training, samples.splits)

        return from_probabilities
    head = Head(vectors, features.blocks, cv_groups, training, settings.seed)

    def probe(labels: np.ndarray) -> LabelScores:
        return score(head.fit(labels).predict, labels, cv_groups, training, samples.splits)

    if settings.model == "probe":
        return probe
    from labelaudit.training.network_scorer import NetworkScorer  # Imports torch: seconds.

    assert isinstance(features, ImageFeatures)
    return NetworkScorer(
        samples, features, training, probe, settings.recipe, settings.seed, runtime
    )


def _image_hashes(dataset: Dataset, embedded: Embedded) -> np.ndarray:
    """By row. A supplied vector changes with its model, so its hash says nothing of the image."""
    hashes = np.full(len(dataset.samples), "", object)
    if isinstance(embedded.features, ImageFeatures):
        hashes[embedded.samples.rows] = embedded.features.hashes
    return hashes


def _relabelled(embedded: Embedded, new_labels: dict[int, str]) -> Embedded:
    samples = embedded.samples
    labels, changed = samples.labels.copy(), np.isin(samples.rows, [*new_labels])
    labels[changed] = [new_labels[row] for row in samples.rows[changed]]
    return replace(embedded, samples=replace(samples, labels=labels))


def _as_given(dataset: Dataset, embedded: Embedded, decisions: Decisions) -> Embedded:
    """Undoes corrections that the manifest holds already, unless no model knows the old label."""
    known, given = set(training_classes(dataset, embedded.samples)), dataset.samples.labels
    undone = {row: old for row, old in decisions.replaced_labels.items() if old in known}
    rescued = {row: new for row, new in decisions.relabelled.items() if given[row] not in known}
    return _relabelled(embedded, undone | rescued)


def _corrected(prepared: Prepared) -> Embedded:
    decisions, labels = prepared.decisions, prepared.dataset.samples.labels
    redone = {row: labels[row] for row in decisions.replaced_labels}
    embedded = _relabelled(prepared.embedded, redone | dict(decisions.relabelled))
    embedded = embedded.without(np.isin(embedded.samples.rows, decisions.dropped), DROPPED)
    # A dropped row may not have been scored at all.
    return replace(embedded, skipped=embedded.skipped.plus(np.array(decisions.dropped), DROPPED))


def _with_known_classes(dataset: Dataset, embedded: Embedded) -> Embedded:
    known = is_in(embedded.samples.labels, training_classes(dataset, embedded.samples))
    return embedded if known.all() else embedded.without(~known, _UNKNOWN_CLASS)
