"""Which model judges the labels."""

from functools import partial

import numpy as np

from labelaudit.core.options import Runtime
from labelaudit.core.settings import Settings
from labelaudit.data.label_kinds import grades_of
from labelaudit.data.samples import Samples
from labelaudit.features.values import Features, ImageFeatures, Probabilities
from labelaudit.scoring import Partition
from labelaudit.scoring.grades import GradeScorer
from labelaudit.scoring.head import Head, SharedHead
from labelaudit.scoring.label_scores import Scorer, number_classes
from labelaudit.scoring.scorers import ProbabilityScorer, ProbeScorer
from labelaudit.similarity import Groups


def make_scorer(
    samples: Samples,
    features: Features,
    groups: Groups,
    training: np.ndarray,
    settings: Settings,
    runtime: Runtime,
    head: SharedHead | None = None,
) -> Scorer:
    """The model that `settings` name. It learns from the `training` rows, and scores all."""
    classes = number_classes(samples.labels, training)[0].tolist()
    probe = plain_scorer(samples, features, groups, training, classes, settings.seed, head)
    if settings.grades:
        grades = grades_of(classes, settings.grades)
        return GradeScorer(partial(probe.expect, grades), probe.partition, grades)
    if settings.model == "probe":
        return probe
    from labelaudit.training.network_scorer import NetworkScorer  # Imports torch: seconds.

    assert isinstance(features, ImageFeatures) and isinstance(probe, ProbeScorer)
    return NetworkScorer(
        samples, features, training, probe, settings.recipe, settings.seed, runtime
    )


def plain_scorer(
    samples: Samples,
    features: Features,
    groups: Groups,
    training: np.ndarray,
    classes: list[str],
    seed: int,
    head: SharedHead | None = None,
) -> ProbeScorer | ProbabilityScorer:
    partition = Partition(training, samples.splits, groups.cv_groups, groups.copy_sets)
    if isinstance(features, Probabilities):
        return ProbabilityScorer(features.vectors, features.columns_of(classes), partition)
    own = head or make_head(features, groups, training, seed)
    return ProbeScorer(own, partition, samples.groups == "")


def make_head(features: Features, groups: Groups, training: np.ndarray, seed: int) -> Head:
    return Head(
        features.vectors, features.blocks, groups.cv_groups, groups.copy_sets, training, seed
    )
