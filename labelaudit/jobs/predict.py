"""A retrained model's labels for new samples."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, PathLike, Settings
from labelaudit.core.windows import AUTO
from labelaudit.data import Dataset, load_unlabelled
from labelaudit.data.roster import Roster
from labelaudit.features.backbones import restore_backbone
from labelaudit.features.extract import extract
from labelaudit.features.runners import choose_device
from labelaudit.features.supplied import identify_vectors
from labelaudit.models.learners.heads import head_probabilities
from labelaudit.models.learners.networks import network_probabilities
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.model_file import ModelFile, read_model
from labelaudit.outputs.tables import spreadsheet_csv
from labelaudit.training.pictures import load_pictures
from labelaudit.training.plan import Plan

_OPTIONS = {"embeddings": "--embeddings", "probabilities": "--probs"}


@dataclass(frozen=True)
class Prediction:
    """`labels` has id, label, confidence and skipped (a reason) for every sample."""

    labels: pd.DataFrame
    probabilities: pd.DataFrame


def predict(
    model: PathLike,
    data: PathLike,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Prediction:
    """`data` is one image, a folder, a manifest or an .npz. Any labels in it are ignored."""
    stored = read_model(Path(model))
    wanted = _OPTIONS.get(str(stored.encoder), "images")
    given = "--embeddings" if settings.embeddings else "--probs" if settings.probs else "images"
    if given != wanted:
        raise InputError(f"{model} takes {wanted}, as in training.")
    dataset = load_unlabelled(data, settings)
    destination = Destination([Path(output)] if output else [], [dataset], settings, overwrite)
    roster = Roster(dataset, settings, progress)
    values = _probabilities(stored, dataset, roster, settings, progress)
    probabilities = pd.DataFrame(values, roster.usable().index, stored.classes)
    probabilities = probabilities.sort_index().sort_index(axis=1)
    labels = roster.samples[["id"]].assign(
        label=probabilities.idxmax(axis=1),
        confidence=probabilities.max(axis=1),
        skipped=roster.samples["skip"],
    )
    destination.write([spreadsheet_csv(labels)] if output else [])
    return Prediction(labels, probabilities)


def _probabilities(
    model: ModelFile, dataset: Dataset, roster: Roster, settings: Settings, progress: Progress
) -> np.ndarray:
    if isinstance(encoder := model.encoder, str):
        order = model.preprocessing.get("columns", ())
        vectors, _ = identify_vectors(dataset, roster, settings, order)
        if vectors.shape[1] != len(model.weights["mean"]):
            raise InputError(f"The model takes vectors of {len(model.weights['mean'])} numbers.")
        return head_probabilities(model.weights, vectors, roster.usable().index.to_numpy())
    if settings.window not in (AUTO, encoder.window):
        raise InputError(f"The model was trained with --window {encoder.window}, and keeps it.")
    # Only a lone backbone can be the user's own, and so have moved.
    moved = settings.encoder if len(encoder.backbones) == 1 else None
    backbones = tuple(
        restore_backbone(b, str(moved or b.name), settings.cache_folder) for b in encoder.backbones
    )
    encoder = replace(encoder, backbones=backbones)
    settings = replace(settings, window=encoder.window)
    wanted = {"encoder": backbones[0].name} if backbones else {"model": "network"}
    if any(b.precision == "int8" for b in backbones):  # A head needs the features that it learnt.
        settings = replace(settings, device="cpu")
    images = extract(roster, replace(settings, **wanted), progress, encoder)  # type: ignore[arg-type]
    is_volume = pd.Series(images.sketches.is_volume[images.rows], images.rows.index)
    mismatch = f"the model takes {'volumes' if encoder.volumes else '2D images'}"
    roster.skip_unreadable(is_volume.map({encoder.volumes: "", not encoder.volumes: mismatch}))
    rows = roster.usable()
    if backbones:
        return head_probabilities(
            model.weights, images.features, images.rows[rows.index].to_numpy()
        )
    plan = Plan(**model.preprocessing["network"], volumes=encoder.volumes)
    pictures = load_pictures(rows["source"].tolist(), plan.side, plan.volumes, settings, progress)
    return network_probabilities(
        model.weights, plan, len(model.classes), pictures, choose_device(settings.device)
    )
