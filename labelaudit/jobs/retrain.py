"""Trains a model that survives noisy labels, beside plain training on the same labels."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelaudit.audit import make_auditor, prepare
from labelaudit.audit.scorer import make_head
from labelaudit.audit.training_task import describe_test, make_task, scored_rows
from labelaudit.core.errors import InputError, some
from labelaudit.core.options import PathLike, PathOrData, Runtime
from labelaudit.core.parallel import with_threads
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, METHODS, Settings
from labelaudit.data import Dataset, load_dataset
from labelaudit.data.holdout import with_test_rows
from labelaudit.data.manifests.findings import NO_FINDING
from labelaudit.features.cache import make_cache
from labelaudit.features.encoders.weights import weights_file
from labelaudit.outputs import metrics
from labelaudit.outputs.destination import Destination
from labelaudit.result import Audit, MultiLabelAudit, Result
from labelaudit.training.evaluation import LEVEL, SCORES, HeldOut, evaluate
from labelaudit.training.models import Task, Trained
from labelaudit.training.models.file import NAME, ModelCard, Weights, model_bytes
from labelaudit.training.models.heads import joined_weights, train_findings, train_heads
from labelaudit.training.models.networks import train_networks
from labelaudit.training.plan import RECIPES, Plan

_HEAD_METHODS = {"cleaned", "plain"}
_EARLY_STOPPING = {"flipping", "no-flipping", "cdr", "reweighting"}
_RECIPE_METHODS = {None: "cleaned", "paper-a": "paper-a", "paper-b": "flipping"}


@dataclass(frozen=True)
class Retraining:
    """`runs` has each method's test scores; `metrics` is the content of metrics.json."""

    runs: pd.DataFrame
    audit: Result
    metrics: dict[str, Any] = field(repr=False)
    files: list[Path]


class _Outcome(NamedTuple):
    classes: list[str]
    weights: Weights  # Of the model to save.
    results: list[Trained]  # For each method.
    scores: dict[str, Any]


@with_threads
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
    if plan and loaded.label_column.findings:
        raise InputError(
            f"{loaded.name} has several findings, which only the default model learns together. "
            "To train a network, choose one with --label-column."
        )
    files = [Path(output, name) for name in (NAME, "metrics.json", "curves.html")]
    destination = Destination(files, [loaded], settings.input_files, overwrite)
    # A recipe ranks the rows itself, so the audit needs only to give the rate.
    audit = _audit_without_test_rows(loaded, replace(settings, recipe=None), progress)
    if not scored_rows(audit).any():
        raise InputError("No test sample is left to score a model on. Add some, or drop fewer.")
    if isinstance(audit, Audit):
        outcome = _of_classes(
            audit, methods, plan, bool(settings.recipe), settings.runtime(progress)
        )
    else:
        outcome = _of_findings(audit, methods)
    content: dict[str, Any] = {
        "format": metrics.FORMAT,
        "dataset": loaded.path.resolve().name if loaded.path else loaded.name,
        "model": NAME,
        "architecture": plan.architecture if plan else "probe",
        **outcome.scores,
        "test": describe_test(audit),
        "noise_rate": asdict(audit.noise_rate),
        "conclusive": audit.conclusive,
    }
    at_chance, how = content["runs"][0]["at_chance"], outcome.results[0].preprocessing
    multi_label, weak = not isinstance(audit, Audit), metrics.findings_at_chance(content)
    card = ModelCard(outcome.classes, how, at_chance, multi_label, tuple(weak))
    model = model_bytes(card, outcome.weights)
    destination.write(
        [model, json.dumps(content, indent=1).encode(), metrics.render_curves(content)]
    )
    for trained in outcome.results:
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


def _audit_without_test_rows(dataset: Dataset, settings: Settings, progress: Progress) -> Result:
    prepared = prepare(dataset, settings, progress)
    given = strata = prepared.embedded.samples
    if dataset.label_column.findings:  # Most combinations are too rare to be drawn from.
        strata = replace(
            given, labels=np.where(given.labels == NO_FINDING, NO_FINDING, "any finding")
        )
    samples = replace(
        with_test_rows(strata, prepared.groups.cv_groups, settings.seed), labels=given.labels
    )
    prepared = replace(prepared, embedded=replace(prepared.embedded, samples=samples))
    return make_auditor(prepared, settings, progress).audit(prepared.decisions)


def _of_classes(
    audit: Audit, methods: list[str], plan: Plan | None, announce: bool, runtime: Runtime
) -> _Outcome:
    classes, task = make_task(audit, validate=bool(_EARLY_STOPPING & {*methods}))
    if plan is None:
        results = train_heads(task, methods, runtime)
    else:
        results = train_networks(task, methods, plan, runtime, announce=announce)
    by_method = dict(zip(methods, results, strict=True))
    scores = _scores([_held_out(task, np.argsort(classes), by_method)], by_method, task.seed)
    return _Outcome(classes, results[0].weights, results, scores)


def _of_findings(audit: MultiLabelAudit, methods: list[str]) -> _Outcome:
    """The scores are the means over the findings, and `by_finding` has each one's."""
    seed, names = audit.settings.seed, [*audit.findings]
    head = make_head(audit.features, audit.groups, audit.training, seed)
    places = [np.flatnonzero(np.isin(audit.samples.rows, p.samples.rows)) for p in audit.parts]
    classes, tasks = zip(*(make_task(part, validate=False) for part in audit.parts), strict=True)
    pairs = zip(classes, audit.parts, strict=True)
    # Each finding's class numbers, absent first.
    orders = [
        pd.Index(own).get_indexer(pd.Index([*p.dataset.label_column.classes])) for own, p in pairs
    ]
    if lost := [name for name, order in zip(names, orders, strict=True) if order.min() < 0]:
        raise InputError(
            f"No training row is left to tell {some(lost)} by. Leave it out with --label-column."
        )
    trained = {method: train_findings(tasks, head, places, method) for method in methods}
    runs = {
        name: {method: trained[method][n] for method in methods} for n, name in enumerate(names)
    }
    first = runs[names[0]]
    tests = {
        name: _held_out(task, order, runs[name])._replace(is_finding=True)
        for name, task, order in zip(names, tasks, orders, strict=True)
        if len(np.unique(task.labels[task.test])) > 1
    }
    if not tests:
        raise InputError("No finding has test samples both with and without it. Add some.")
    by_finding = [
        {
            "label_column": name,
            "samples": len(test.labels),
            "present": int(test.labels.sum()),
            "runs": _scores([test], runs[name], seed)["runs"],
        }
        for name, test in tests.items()
    ]
    scores = _scores([*tests.values()], first, seed) | {"by_finding": by_finding}
    scores["unscored_findings"] = [name for name in names if name not in tests]
    weights = joined_weights(trained[methods[0]], [order[1] for order in orders])
    return _Outcome(names, weights, [*first.values()], scores)


def _held_out(task: Task, order: np.ndarray, results: dict[str, Trained]) -> HeldOut:
    """With the classes in this `order`. Of two, the ROC curve is the later one's."""
    probabilities = {method: own.test_probabilities[:, order] for method, own in results.items()}
    truth = np.argsort(order)[task.labels[task.test]]
    return HeldOut(truth, probabilities, task.groups.cv_groups[task.test])


def _scores(tests: list[HeldOut], results: dict[str, Trained], seed: int) -> dict[str, Any]:
    runs = [
        {"method": method, **scores, "curve": results[method].curve}
        for method, scores in evaluate(tests, seed).items()
    ]
    conclusion = metrics.conclusion(runs, max(len(np.unique(test.groups)) for test in tests))
    return {"conclusion": conclusion, "interval_level": LEVEL, "runs": runs}
