"""Trains a model that survives noisy labels, beside plain training on the same labels."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.audit import Audit, run_audit
from labelaudit.core.errors import InputError, some
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, METHODS, PathLike, Settings
from labelaudit.data import load_dataset
from labelaudit.data.splits import is_test, is_validation
from labelaudit.features import Evidence
from labelaudit.features.cache import make_cache
from labelaudit.features.weights import weights_file
from labelaudit.models.judgement import number_classes
from labelaudit.models.learners import Task
from labelaudit.models.learners.heads import learn_heads
from labelaudit.models.learners.networks import learn_networks
from labelaudit.outputs import metrics, model_file
from labelaudit.outputs.destination import Destination
from labelaudit.training.noise import Noise
from labelaudit.training.plan import OWN_ARCHITECTURES, RECIPES, Plan

_HELD_OUT = "held-out test"
_HELD_OUT_NOTE = (
    "a fifth of the data, held out by patient or image before the audit; labels as given"
)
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
    dataset: PathLike,
    settings: Settings = DEFAULTS,
    *,
    methods: Sequence[str] = (),
    architecture: str | None = None,
    epochs: int | None = None,
    output: PathLike = "labelaudit-model",
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Retraining:
    """Saves the first method's model, and every method's scores."""
    methods = [methods] if isinstance(methods, str) else methods
    methods = [*dict.fromkeys([*(methods or [_RECIPE_METHODS[settings.recipe]]), "plain"])]
    plan = _plan(settings, methods, architecture, epochs)
    if plan and plan.architecture not in OWN_ARCHITECTURES:  # So that a typo shows at once.
        make_cache(settings.cache_folder)
        weights_file(plan.architecture, settings.cache_folder)
    loaded = load_dataset(dataset, settings)
    files = [Path(output, name) for name in (model_file.NAME, "metrics.json", "curves.html")]
    destination = Destination(files, [loaded], settings, overwrite)
    # A recipe ranks the rows itself, so the audit needs only to give the rate.
    audit = run_audit(
        loaded,
        replace(settings, recipe=None),
        progress,
        lambda e: _with_test_rows(e, settings.seed),
    )
    samples = audit.evidence.samples
    classes = [*number_classes(samples["label"].to_numpy(), samples["training"].to_numpy())[0]]
    task = _task(audit, classes, validate=bool(_EARLY_STOPPING & {*methods}))
    if plan is None:
        results = learn_heads(task, methods, settings, progress)
    else:
        results = learn_networks(task, methods, plan, settings, progress)
    by_name = np.argsort(classes)  # Of two classes, the ROC curve is the later name's.
    truth = np.argsort(by_name)[task.labels[task.test]]
    runs = [
        {"method": method}
        | metrics.score_run(truth, learnt.test_probabilities[:, by_name])
        | {"curve": learnt.curve}
        for method, learnt in zip(methods, results, strict=True)
    ]
    content = {
        "format": metrics.FORMAT,
        "runs": runs,
        "architecture": plan.architecture if plan else "probe",
        "test": _describe_test(audit.evidence, task.test),
        "noise_rate": asdict(audit.noise_rate),
        "conclusive": audit.conclusive,
    }
    model = model_file.ModelFile(results[0].weights, classes, results[0].preprocessing)
    destination.write(
        [model.to_bytes(), json.dumps(content, indent=1).encode(), metrics.render_curves(content)]
    )
    for learnt in results:
        learnt.delete_checkpoints()
    return Retraining(pd.DataFrame(runs).drop(columns=["roc", "curve"]), audit, content, files)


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


def _with_test_rows(evidence: Evidence, seed: int) -> Evidence:
    """Without a test split, a fifth of the patients are held out, before the audit sees them."""
    samples = evidence.samples.copy()
    if not (samples["split"].map(is_test) & ~samples["training"]).any():
        held = _draw_units(samples[samples["training"]], 0.2, seed)
        samples.loc[held, ["training", "held_out", "split"]] = [False, True, _HELD_OUT]
    if missing := set(samples["label"]) - set(samples["label"][samples["training"]]):
        raise InputError(f"No patient of {some(missing)} is left to train on. Add a test split.")
    return replace(evidence, samples=samples)


def _draw_units(samples: pd.DataFrame, share: float, seed: int) -> pd.Index:
    """The rows of a share of each class's units, and never of a class's only one."""
    units = samples.drop_duplicates("unit").sample(frac=1, random_state=seed)
    by_class = units.groupby("label")["unit"]
    drawn = units["unit"][by_class.cumcount() < (share * by_class.transform("size")).round()]
    if drawn.empty:
        raise InputError("There are too few patients to hold any out. Add val and test splits.")
    return samples.index[samples["unit"].isin(drawn)]


def _task(audit: Audit, classes: list[str], *, validate: bool) -> Task:
    samples = audit.samples.loc[audit.evidence.samples.index]
    training = samples["training"].to_numpy()
    test = samples["split"].map(is_test).to_numpy() & ~training
    validation = samples["split"].map(is_validation).to_numpy() & ~training & ~test
    if validate and not validation.any():
        validation = samples.index.isin(_draw_units(samples[training], 0.1, audit.settings.seed))
    noise = Noise(
        rate=audit.noise_rate.estimate if audit.conclusive else 0,
        forget_rate=audit.settings.forget_rate,
        suspect=samples["suspect"].to_numpy() & audit.decided,
        droppable=(
            (samples["assessed"] | (not audit.conclusive)) & ~samples["reviewed"]
        ).to_numpy(),
    )
    labels = pd.Index(classes).get_indexer(samples["label"])
    rows = map(np.flatnonzero, (training & ~validation, validation, test))
    return Task(audit.evidence, labels, len(classes), next(rows), next(rows), next(rows), noise)


def _describe_test(evidence: Evidence, rows: np.ndarray) -> dict[str, Any]:
    samples, skipped = evidence.samples, evidence.skipped
    test, reasons = (
        samples.iloc[rows],
        skipped["reason"][skipped["split"].map(is_test).astype(bool)],
    )
    held_out = (test["split"] == _HELD_OUT).all()
    return {
        "samples": len(test),
        "skipped": reasons.value_counts().to_dict(),
        "description": _HELD_OUT_NOTE if held_out else "the test split",
        "related_to_training": int(test["unit"].isin(samples["unit"][samples["training"]]).sum()),
    }
