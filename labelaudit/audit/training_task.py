"""From an audit to what a model is trained and tested on."""

from collections import Counter
from typing import Any

import numpy as np

from labelaudit.data.holdout import HELD_OUT, draw_groups, in_split
from labelaudit.data.splits import is_test, is_validation
from labelaudit.result import Audit, Result
from labelaudit.scoring.label_scores import number_classes
from labelaudit.training.models import Task
from labelaudit.training.noise import Noise

_HELD_OUT_NOTE = (
    "a fifth of the data, held out by patient or image before the audit; labels not cleaned"
)
_LEAKED = "a copy or the patient is in the training rows"


def make_task(audit: Audit, *, validate: bool) -> tuple[list[str], Task]:
    samples, training, seed = audit.samples, audit.training, audit.settings.seed
    cv_groups = audit.groups.cv_groups
    validation = in_split(samples, is_validation) & ~training & ~in_split(samples, is_test)
    if validate and not validation.any():
        validation = draw_groups(samples.labels, cv_groups, training, 0.1, seed)
    noise = Noise(
        rate=audit.noise_rate.estimate if audit.conclusive else 0,
        forget_rate=audit.settings.forget_rate,
        suspect=audit.flags.suspect & audit.may_remove,
        reviewed=audit.reviewed,
        droppable=(audit.label_scores.assessed | (not audit.conclusive))
        & ~audit.reviewed
        & ~audit.unsettled,
        model_can_tell=audit.verdict.model_can_tell,
    )
    classes, labels = number_classes(samples.labels, training)
    return classes.tolist(), Task(
        samples=samples,
        features=audit.features,
        groups=audit.groups,
        labels=labels,
        classes=len(classes),
        training=np.flatnonzero(training & ~validation),
        validation=np.flatnonzero(validation),
        test=np.flatnonzero(scored_rows(audit)),
        noise=noise,
        seed=seed,
    )


def scored_rows(audit: Result) -> np.ndarray:
    """Marks the test samples, but for those that leak, which would flatter the scores."""
    return in_split(audit.samples, is_test) & ~audit.training & ~_leaked(audit)


def _leaked(audit: Result) -> np.ndarray:
    return np.isin(audit.samples.rows, audit.rows_with("leak"))


def describe_test(audit: Result) -> dict[str, Any]:
    samples, skipped, test = audit.samples, audit.embedded.skipped, scored_rows(audit)
    reasons = skipped.reasons[in_split(audit.dataset.samples[skipped.rows], is_test)]
    leaked = int((in_split(samples, is_test) & _leaked(audit)).sum())
    drawn, sizes = samples.splits[test] == HELD_OUT, Counter(samples.labels[test])
    parts = {"the test split": not drawn.all(), _HELD_OUT_NOTE: drawn.any()}
    classes = sorted(audit.classes) if isinstance(audit, Audit) else []
    return {
        "samples": int(test.sum()),
        "classes": {name: sizes[name] for name in classes},
        "skipped": dict((Counter(reasons) + Counter({_LEAKED: leaked})).most_common()),
        "description": ", and ".join(words for words, applies in parts.items() if applies),
        "related_to_training": leaked,
    }
