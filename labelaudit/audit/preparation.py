"""All that comes before a model of the labels."""

import shlex
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.audit.annotators import with_consensus
from labelaudit.core import limits
from labelaudit.core.errors import InputError
from labelaudit.core.options import is_path
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.attributes import read_attributes
from labelaudit.data.dataset import training_classes
from labelaudit.data.decisions import Decisions, decide, decision_sources
from labelaudit.data.decisions.answers import read_answers
from labelaudit.data.decisions.labels import as_given
from labelaudit.data.label_kinds import grades_of, likely_order
from labelaudit.data.samples import NO_LABEL, is_in, training_mask
from labelaudit.features import Embedded, FeatureSource, embed
from labelaudit.issues.inspection import Inspection, inspect
from labelaudit.rate.estimator import Estimator, load_estimator
from labelaudit.result.votes import Votes
from labelaudit.similarity import Groups, find_groups


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    embedded: Embedded  # With the labels as they were before any review.
    groups: Groups
    inspection: Inspection
    decisions: Decisions
    estimator: Estimator
    readable: Embedded  # Also the held-out rows of a class that training lacks.
    votes: Votes | None

    def among(self, embedded: Embedded) -> "Prepared":
        """With some of its samples."""
        kept = np.isin(self.embedded.samples.rows, embedded.samples.rows)
        inspection = self.inspection.among(kept)
        return replace(self, embedded=embedded, groups=self.groups[kept], inspection=inspection)

    def for_labels(self, dataset: Dataset, decisions: Decisions) -> "Prepared":
        """With this dataset's labels, and the samples whose class is in its training rows."""
        rows = self.embedded.samples.rows
        samples = replace(self.embedded.samples, labels=dataset.samples.labels[rows])
        embedded = replace(self.embedded, samples=samples)
        embedded = embedded.without(samples.labels == "", NO_LABEL)
        embedded = replace(embedded, samples=as_given(dataset, embedded.samples, decisions))
        own = replace(self, dataset=dataset, decisions=decisions)
        training_classes(dataset, embedded.samples)
        return own.among(with_known_classes(embedded))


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
    for notice in (dataset.describe(), *dataset.notices, *files, *_check_labels(dataset, settings)):
        progress.note(notice)
    embedded = embed(dataset, source or settings.feature_source, settings.runtime(progress))
    # Before rows are skipped for their labels, so that held-out labels change no group.
    groups, votes = find_groups(embedded.samples, embedded.features), None
    if dataset.label_column.votes is not None:
        dataset, votes = with_consensus(dataset, embedded, groups, settings)
    decisions = decide(answers, dataset, embedded.image_hashes(len(dataset.samples)))
    for line in decisions.describe() if sources else ():
        progress.note(line)
    inspection = inspect(embedded, groups, attributes)
    whole = Prepared(dataset, embedded, groups, inspection, decisions, estimator, embedded, votes)
    return whole if dataset.label_column.findings else whole.for_labels(dataset, decisions)


def with_known_classes(embedded: Embedded) -> Embedded:
    labels = embedded.samples.labels
    known = is_in(labels, pd.unique(labels[training_mask(embedded.samples)]))
    return embedded.without(~known, "its class is not in the training rows")


def _check_labels(dataset: Dataset, settings: Settings) -> list[str]:
    """Refuses those that cannot be audited. Returns notices."""
    if findings := dataset.label_column.findings:
        if settings.grades or settings.probs is not None:
            raise InputError(
                f"{dataset.name} has several findings. With --grades or --probs, choose one with "
                "--label-column."
            )
        if len(findings.names) > limits.FINDINGS:
            raise InputError(
                f"{dataset.name} has {len(findings.names):,} findings, over the limit of "
                f"{limits.FINDINGS:,}. Choose some with --label-column."
            )
        return [*findings.notices]
    classes = training_classes(dataset, dataset.labelled)
    if settings.grades:
        grades_of(classes.tolist(), settings.grades)
    elif not settings.annotator_columns and (order := likely_order(classes.tolist())):
        option = shlex.join(["--grades", ",".join(order)])
        return [f"The labels look ordered. If they are grades, pass {option}"]
    return []
