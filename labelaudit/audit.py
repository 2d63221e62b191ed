"""The pipeline: dataset -> features -> groups -> label scores -> verdict -> review."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.options import Runtime, is_path
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.attributes import read_attributes
from labelaudit.data.dataset import training_classes
from labelaudit.data.decisions import Decisions, decide, decision_sources
from labelaudit.data.decisions.answers import read_answers
from labelaudit.data.decisions.labels import as_corrected, as_given
from labelaudit.data.samples import DROPPED, Samples, is_in, training_mask
from labelaudit.features import Embedded, FeatureSource, embed
from labelaudit.features.values import Features, ImageFeatures, Probabilities
from labelaudit.issues.inspection import inspect
from labelaudit.rate.estimator import Estimator, load_estimator
from labelaudit.rate.review import Outcomes, after_review, with_forget_rate
from labelaudit.rate.tickets import Population
from labelaudit.rate.verdict import discounted, reach_verdict
from labelaudit.result import Audit
from labelaudit.scoring import Partition
from labelaudit.scoring.head import Head
from labelaudit.scoring.label_scores import LabelScores, Scorer, number_classes
from labelaudit.scoring.scorers import ProbabilityScorer, ProbeScorer
from labelaudit.similarity import Groups, find_groups


@dataclass(frozen=True)
class Prepared:
    """All that comes before a model of the labels."""

    dataset: Dataset
    embedded: Embedded  # With the labels as they were before any review.
    groups: Groups
    decisions: Decisions
    estimator: Estimator
    attributes: pd.DataFrame  # Sites, scanners and the like, by row.
    readable: Embedded  # Also the held-out rows of a class that training lacks.


def run_audit(
    dataset: Dataset, settings: Settings, progress: Progress, source: FeatureSource | None = None
) -> Audit:
    """`source` stands in for the features that `settings` ask for."""
    prepared = prepare(dataset, settings, progress, source)
    return Auditor(prepared, settings, progress).audit(prepared.decisions)


def prepare(
    dataset: Dataset, settings: Settings, progress: Progress, source: FeatureSource | None = None
) -> Prepared:
    if settings.recipe == "paper-b":
        raise InputError("--recipe paper-b detects no wrong labels: it is for retrain alone.")
    # The small files come first, so that a bad one shows before the long work.
    estimator = load_estimator(settings.estimator, settings.model)
    attributes = read_attributes(dataset, settings.by)
    sources = decision_sources(dataset, settings.decision_sources)
    answers = [answer for each in sources for answer in read_answers(each)]
    files = [f"Using the decisions in {each}." for each in sources if is_path(each)]
    for notice in (dataset.describe(), *dataset.notices, *files):
        progress.note(notice)
    training_classes(dataset, dataset.labelled)
    embedded = embed(dataset, source or settings.feature_source, settings.runtime(progress))
    decisions = Decisions()
    if sources:
        decisions = decide(answers, dataset, embedded.image_hashes(len(dataset.samples)))
        for line in decisions.describe():
            progress.note(line)
    embedded = replace(embedded, samples=as_given(dataset, embedded.samples, decisions))
    # Before rows are skipped for their labels, so that held-out labels change no group.
    groups = find_groups(embedded.samples, embedded.features)
    known = _with_known_classes(dataset, embedded)
    groups = groups[np.isin(embedded.samples.rows, known.samples.rows)]
    return Prepared(dataset, known, groups, decisions, estimator, attributes, embedded)


class Auditor:
    """Holds the model, so that each new answer of a reviewer is quick to take into account."""

    def __init__(self, prepared: Prepared, settings: Settings, progress: Progress) -> None:
        self._prepared, self._settings, self._progress = prepared, settings, progress
        samples, features = prepared.embedded.samples, prepared.embedded.features
        progress.note(f"Judging the labels with the {settings.model} model ({features}).")
        self._training = training = training_mask(samples)
        self._classes, self._labels = number_classes(samples.labels, training)
        runtime = settings.runtime(progress)
        self._scorer = make_scorer(samples, features, prepared.groups, training, settings, runtime)
        hashes = features.hashes[training] if isinstance(features, ImageFeatures) else None
        self._population = Population(samples[training], hashes)
        self._unreviewed = self._scorer(self._labels)
        self._last = self._labels, self._unreviewed  # A keep needs no new fit.
        self._inspection = inspect(
            prepared.embedded, prepared.groups, prepared.attributes, self._labels, self._unreviewed
        )

    def audit(self, decisions: Decisions) -> Audit:
        prepared, training = self._prepared, self._training
        dataset, embedded, groups = prepared.dataset, prepared.embedded, prepared.groups
        samples, estimator = embedded.samples, prepared.estimator
        corrected = as_corrected(dataset, samples, decisions)
        scores, outcomes = self._scores(corrected), Outcomes.of(decisions, samples.rows)
        verdict = reach_verdict(samples, training, groups, scores, estimator, outcomes.reviewed)
        verdict = discounted(verdict, self._inspection.by_shortcut, training)
        measurement = self._population.measure(decisions, scores.p_wrong[training], self._progress)
        if decisions.readings:
            measured = measurement.remaining_rate if measurement else None
            verdict = after_review(verdict, samples, training, scores, outcomes, measured)
        if (share := self._settings.forget_rate) is not None:
            verdict = with_forget_rate(verdict, samples.labels, training, scores, outcomes, share)
        # The result shows the dataset as the decisions leave it.
        shown = replace(embedded, samples=corrected).without(outcomes.dropped, DROPPED)
        shown = replace(shown, skipped=shown.skipped.plus(np.array(decisions.dropped), DROPPED))
        shown = _with_known_classes(dataset, shown)
        left = np.isin(samples.rows, shown.samples.rows)
        return Audit(
            dataset=dataset,
            settings=self._settings,
            estimator=estimator,
            decisions=decisions,
            embedded=shown,
            given_labels=samples.labels[left],
            classes=self._classes,
            training=training[left],
            groups=groups[left],
            label_scores=scores[left],
            verdict=replace(verdict, flags=verdict.flags[left]),
            inspection=self._inspection.among(left),
            population=self._population,
            measurement=measurement,
        )

    def _scores(self, corrected: Samples) -> LabelScores:
        """Of the given labels. The head learns from the corrected ones, and so ranks better."""
        numbers = pd.Index(self._classes).get_indexer(pd.Index(corrected.labels))
        changed = (numbers >= 0) & (numbers != self._labels)
        refits = isinstance(self._scorer, ProbeScorer)
        learnt = np.where(changed & self._training & refits, numbers, self._labels)
        if (self._last[0] != learnt).any():
            refitted = self._scorer(self._labels, learnt)
            self._last = learnt, refitted.on_scale_of(self._unreviewed, self._training)
        return self._last[1]


def make_scorer(
    samples: Samples,
    features: Features,
    groups: Groups,
    training: np.ndarray,
    settings: Settings,
    runtime: Runtime,
) -> Scorer:
    """The model that `settings` name. It learns from the `training` rows, and scores all."""
    vectors, cv_groups, copy_sets = features.vectors, groups.cv_groups, groups.copy_sets
    partition = Partition(training, samples.splits, cv_groups, copy_sets)
    if isinstance(features, Probabilities):
        classes = number_classes(samples.labels, training)[0].tolist()
        return ProbabilityScorer(vectors, features.columns_of(classes), partition)
    head = Head(vectors, features.blocks, cv_groups, copy_sets, training, settings.seed)
    probe = ProbeScorer(head, partition, samples.groups == "")
    if settings.model == "probe":
        return probe
    from labelaudit.training.network_scorer import NetworkScorer  # Imports torch: seconds.

    assert isinstance(features, ImageFeatures)
    return NetworkScorer(
        samples, features, training, probe, settings.recipe, settings.seed, runtime
    )


def _with_known_classes(dataset: Dataset, embedded: Embedded) -> Embedded:
    known = is_in(embedded.samples.labels, training_classes(dataset, embedded.samples))
    return embedded.without(~known, "its class is not in the training rows")
