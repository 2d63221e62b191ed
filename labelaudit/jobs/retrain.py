"""Trains a model that survives noisy labels, beside plain training on the same labels."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.audit import Auditor, prepare
from labelaudit.core.errors import InputError, some
from labelaudit.core.options import PathLike, PathOrData
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, METHODS, Settings
from labelaudit.data import Dataset, load_dataset
from labelaudit.data.holdout import HELD_OUT, draw_groups, in_split, with_test_rows
from labelaudit.data.samples import is_in
from labelaudit.data.splits import is_test, is_validation
from labelaudit.features.cache import make_cache
from labelaudit.features.encoders.weights import weights_file
from labelaudit.outputs import metrics
from labelaudit.outputs.destination import Destination
from labelaudit.result import Audit
from labelaudit.scoring.label_scores import number_classes
from labelaudit.training.evaluation import LEVEL, SCORES, evaluate
from labelaudit.training.models import Task, Trained
from labelaudit.training.models.file import NAME, ModelCard, model_bytes
from labelaudit.training.models.heads import train_heads
from labelaudit.training.models.networks import train_networks
from labelaudit.training.noise import Noise
from labelaudit.training.plan import RECIPES, Plan

_HELD_OUT_NOTE = (
    "a fifth of the data, held out by patient or image before the audit; labels as given"
)
_LEAKED = "a copy or the patient is in the training rows"
_HEAD_METHODS = {"cleaned", "plain"}
_EARLY_STOPPING = {"flipping", "no-flipping", "cdr", "reweighting"}
_RECIPE_METHODS = {None: "cleaned", "paper-a": "paper-a", "paper-b": "flipping"}


@dataclass(frozen=True)
class Retraining:
    """`runs` has each method's test scores; `metrics` is the content of metrics.json."""

    runs: pd.DataFrame
    audit: Audit
    metrics: dict[str, Any] = field(repr=False)
    files: list[Path]


def retrain(
    dataset: PathOrData,
    settings: Settings = DEFAULTS,
    *,
    methods: Sequence[str] = (),
    architecture: str | None = None,
    epochs: int | None = None,
    output: PathLike = "labelaudit-model",
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Retraining:
    """Saves the first method's model, and every method's test scores beside plain training's.

    Args:
        dataset: A folder, a manifest or an .npz; or a DataFrame, or a torch or Hugging Face
            dataset.
        settings: The shared options.
        methods: Names from docs/training.md. By default "cleaned".
        architecture: "probe", "compact", "resnet18" or a timm name.
        epochs: A network's schedule, in all.
        output: The folder for the model and its scores.
        overwrite: Replaces files that are not this dataset's own unchanged results.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> labelaudit.retrain("labels.csv").runs["method"].tolist()
        ['cleaned', 'plain']
    """
    methods = [methods] if isinstance(methods, str) else methods
    methods = [*dict.fromkeys([*(methods or [_RECIPE_METHODS[settings.recipe]]), "plain"])]
    plan = _plan(settings, methods, architecture, epochs)
    if plan and plan.pretrained:  # So that a typo shows at once.
        make_cache(settings.cache_folder)
        weights_file(plan.architecture, settings.cache_folder)
    loaded = load_dataset(dataset, settings.layout)
    files = [Path(output, name) for name in (NAME, "metrics.json", "curves.html")]
    destination = Destination(files, [loaded], settings.input_files, overwrite)
    # A recipe ranks the rows itself, so the audit needs only to give the rate.
    audit = _audit_without_test_rows(loaded, replace(settings, recipe=None), progress)
    classes, task = _task(audit, validate=bool(_EARLY_STOPPING & {*methods}))
    runtime = settings.runtime(progress)
    if plan is None:
        results = train_heads(task, methods, runtime)
    else:
        results = train_networks(task, methods, plan, runtime, announce=bool(settings.recipe))
    content: dict[str, Any] = {
        "format": metrics.FORMAT,
        "dataset": loaded.path.resolve().name if loaded.path else loaded.name,
        "model": NAME,
        "architecture": plan.architecture if plan else "probe",
        **_scores(task, classes, dict(zip(methods, results, strict=True))),
        "test": _describe_test(audit, task.test),
        "noise_rate": asdict(audit.noise_rate),
        "conclusive": audit.conclusive,
    }
    card = ModelCard(classes, results[0].preprocessing, content["runs"][0]["at_chance"])
    model = model_bytes(card, results[0].weights)
    destination.write(
        [model, json.dumps(content, indent=1).encode(), metrics.render_curves(content)]
    )
    for trained in results:
        trained.delete_checkpoints()
    return Retraining(pd.DataFrame(content["runs"])[["method", *SCORES]], audit, content, files)


def _plan(
    settings: Settings, methods: list[str], architecture: str | None, epochs: int | None
) -> Plan | None:
    """None stands for a head on the probe's features."""
    if unknown := [method for method in methods if method not in METHODS]:
        raise InputError(f"There is no method {unknown[0]!r}. Choose from {some(METHODS, 20)}.")
    if epochs is not None and epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {epochs}.")
    head_fits = (
        {*methods} <= _HEAD_METHODS
        and settings.model == "probe"
        and not (epochs or settings.recipe)
    )
    if head_fits and architecture in (None, "probe"):
        return None
    if architecture == "probe":
        raise InputError(
            "--architecture probe takes no --epochs, and only the methods cleaned and plain."
        )
    if not settings.needs_images:
        raise InputError("Training a network needs images, not --embeddings or --probs.")
    plan = RECIPES[settings.recipe]
    return replace(
        plan, architecture=architecture or plan.architecture, epochs=epochs or plan.epochs
    )


def _audit_without_test_rows(dataset: Dataset, settings: Settings, progress: Progress) -> Audit:
    prepared = prepare(dataset, settings, progress)
    samples = with_test_rows(prepared.embedded.samples, prepared.groups.cv_groups, settings.seed)
    prepared = replace(prepared, embedded=replace(prepared.embedded, samples=samples))
    return Auditor(prepared, settings, progress).audit(prepared.decisions)


def _task(audit: Audit, *, validate: bool) -> tuple[list[str], Task]:
    samples, training, seed = audit.samples, audit.training, audit.settings.seed
    cv_groups = audit.groups.cv_groups
    test = in_split(samples, is_test) & ~training
    validation = in_split(samples, is_validation) & ~training & ~test
    if validate and not validation.any():
        validation = draw_groups(samples.labels, cv_groups, training, 0.1, seed)
    if not (test := test & ~_leaked(audit)).any():
        raise InputError("No test sample is left to score a model on. Add some, or drop fewer.")
    noise = Noise(
        rate=audit.noise_rate.estimate if audit.conclusive else 0,
        forget_rate=audit.settings.forget_rate,
        suspect=audit.flags.suspect & audit.may_remove,
        reviewed=audit.reviewed,
        droppable=(audit.label_scores.assessed | (not audit.conclusive))
        & ~audit.reviewed
        & ~audit.unsettled,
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
        test=np.flatnonzero(test),
        noise=noise,
        seed=seed,
    )


def _leaked(audit: Audit) -> np.ndarray:
    """Held-out rows with a copy or a patient in training, which would flatter the scores."""
    copies, patients, training = audit.groups.copy_sets, audit.samples.groups, audit.training
    known = is_in(patients, [*{*patients[training]} - {""}])
    return (np.isin(copies, copies[training]) | known) & ~training


def _scores(task: Task, classes: list[str], results: dict[str, Trained]) -> dict[str, Any]:
    by_name = np.argsort(classes)  # Of two classes, the ROC curve is the later name's.
    truth, groups = np.argsort(by_name)[task.labels[task.test]], task.groups.cv_groups[task.test]
    probabilities = {method: own.test_probabilities[:, by_name] for method, own in results.items()}
    runs = [
        {"method": method, **scores, "curve": results[method].curve}
        for method, scores in evaluate(truth, probabilities, groups, task.seed).items()
    ]
    conclusion = metrics.conclusion(runs, len(np.unique(groups)))
    return {"conclusion": conclusion, "interval_level": LEVEL, "runs": runs}


def _describe_test(audit: Audit, test: np.ndarray) -> dict[str, Any]:
    samples, skipped = audit.samples, audit.embedded.skipped
    reasons = skipped.reasons[in_split(audit.dataset.samples[skipped.rows], is_test)]
    leaked = int((in_split(samples, is_test) & _leaked(audit)).sum())
    drawn, sizes = samples.splits[test] == HELD_OUT, Counter(samples.labels[test])
    parts = {"the test split": not drawn.all(), _HELD_OUT_NOTE: drawn.any()}
    return {
        "samples": len(test),
        "classes": {name: sizes[name] for name in sorted(audit.classes)},
        "skipped": dict((Counter(reasons) + Counter({_LEAKED: leaked})).most_common()),
        "description": ", and ".join(words for words, applies in parts.items() if applies),
        "related_to_training": leaked,
    }
