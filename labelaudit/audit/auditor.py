"""From one label an image to a verdict, as a review changes it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from labelaudit.audit.preparation import Prepared, with_known_classes
from labelaudit.audit.scorer import make_scorer
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data.decisions import Decisions
from labelaudit.data.decisions.labels import as_corrected
from labelaudit.data.holdout import HELD_OUT
from labelaudit.data.samples import Samples, training_mask
from labelaudit.features.values import ImageFeatures
from labelaudit.issues.shortcuts import find_shortcuts
from labelaudit.rate.review import Outcomes, after_review, with_forget_rate
from labelaudit.rate.tickets import Population
from labelaudit.rate.verdict import discounted, reach_verdict, with_guess
from labelaudit.result import Audit
from labelaudit.scoring import Partition
from labelaudit.scoring.calibration import at_assumed_rate
from labelaudit.scoring.head import SharedHead
from labelaudit.scoring.label_scores import LabelScores, number_classes


class Auditor:
    """Holds the model, so that each new answer of a reviewer is quick to take into account."""

    def __init__(
        self,
        prepared: Prepared,
        settings: Settings,
        progress: Progress,
        head: SharedHead | None = None,
    ) -> None:
        self._prepared, self._settings, self._progress = prepared, settings, progress
        samples, features = prepared.embedded.samples, prepared.embedded.features
        progress.note(f"Judging the labels with the {settings.model} model ({features}).")
        self._training = training = training_mask(samples)
        self._classes, self._labels = number_classes(samples.labels, training)
        groups, runtime = prepared.groups, settings.runtime(progress)
        partition = Partition(training, samples.splits, groups.cv_groups, groups.copy_sets)
        self._scorer = (
            prepared.votes.scorer(samples.rows, self._classes, partition)
            if prepared.votes
            else make_scorer(samples, features, groups, training, settings, runtime, head)
        )
        self._refits = settings.model == "probe" and settings.probs is None and not prepared.votes
        # Rows that retrain holds out were training rows when a check sample was drawn.
        self._drawable = drawable = training | (samples.splits == HELD_OUT)
        hashes = features.hashes[drawable] if isinstance(features, ImageFeatures) else None
        self._population = Population(samples[drawable], hashes)
        self._unreviewed = self._scorer(self._labels)
        self._last = self._labels, self._unreviewed  # A keep needs no new fit.
        columns = prepared.inspection.traits | prepared.inspection.attributes
        self._shortcuts = find_shortcuts(
            samples, self._labels, self._unreviewed, partition, columns
        )

    def audit(self, decisions: Decisions) -> Audit:
        prepared, training = self._prepared, self._training
        dataset, embedded, groups = prepared.dataset, prepared.embedded, prepared.groups
        samples, estimator = embedded.samples, prepared.estimator
        corrected = as_corrected(dataset, samples, decisions)
        scores, outcomes = self._scores(corrected), Outcomes.of(decisions, samples.rows)
        verdict = reach_verdict(samples, training, groups, scores, estimator, outcomes.reviewed)
        if verdict.reason and dataset.label_column.is_finding:
            scores = at_assumed_rate(scores, self._labels, training)
            verdict = with_guess(verdict, scores)
        verdict = discounted(verdict, self._shortcuts.explained, training)
        chances = scores.p_wrong[self._drawable]
        measurement = self._population.measure(decisions, chances, self._progress)
        if decisions.readings:
            measured = measurement.remaining_rate if measurement else None
            verdict = after_review(verdict, samples, training, scores, outcomes, measured)
        if (share := self._settings.forget_rate) is not None:
            verdict = with_forget_rate(verdict, samples.labels, training, scores, outcomes, share)
        # The result shows the dataset as the decisions leave it.
        shown = replace(embedded, samples=corrected).after_drops(decisions.dropped)
        shown = with_known_classes(shown)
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
            inspection=prepared.inspection.among(left),
            shortcuts=self._shortcuts._replace(explained=self._shortcuts.explained[left]),
            votes=prepared.votes,
            population=self._population,
            measurement=measurement,
        )

    def _scores(self, corrected: Samples) -> LabelScores:
        """Of the given labels. The head learns from the corrected ones, and so ranks better."""
        numbers = pd.Index(self._classes).get_indexer(pd.Index(corrected.labels))
        changed = (numbers >= 0) & (numbers != self._labels)
        learnt = np.where(changed & self._training & self._refits, numbers, self._labels)
        if (self._last[0] != learnt).any():
            refitted = self._scorer(self._labels, learnt)
            self._last = learnt, refitted.on_scale_of(self._unreviewed, self._training)
        return self._last[1]
