"""The samples' labels before and after a review."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from labelaudit.data.dataset import Dataset, training_classes
from labelaudit.data.decisions import Decisions
from labelaudit.data.samples import Samples


def as_given(dataset: Dataset, samples: Samples, decisions: Decisions) -> Samples:
    """Undoes corrections that the manifest holds already, unless no model knows the old label."""
    known, given = set(training_classes(dataset, samples)), dataset.samples.labels
    undone = {row: old for row, old in decisions.replaced_labels.items() if old in known}
    rescued = {row: new for row, new in decisions.relabelled.items() if given[row] not in known}
    return _relabelled(samples, undone | rescued)


def as_corrected(dataset: Dataset, samples: Samples, decisions: Decisions) -> Samples:
    held = {row: dataset.samples.labels[row] for row in decisions.replaced_labels}
    return _relabelled(samples, held | dict(decisions.relabelled))


def _relabelled(samples: Samples, new_labels: Mapping[int, str]) -> Samples:
    labels, changed = samples.labels.copy(), np.isin(samples.rows, [*new_labels])
    labels[changed] = [new_labels[row] for row in samples.rows[changed]]
    return replace(samples, labels=labels)
