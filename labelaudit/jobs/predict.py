"""A retrained model's labels for new samples."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.options import PathLike, PathOrData, Runtime, SuppliedVectors
from labelaudit.core.parallel import with_threads
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.core.windows import AUTO
from labelaudit.data import Dataset, load_unlabelled
from labelaudit.data.contents import skip_unreadable
from labelaudit.data.manifests.findings import NO_FINDING
from labelaudit.features import Embedded, embed
from labelaudit.features.encoders.backbones import restore_backbone
from labelaudit.features.encoders.spec import EncoderSpec
from labelaudit.features.values import ImageFeatures
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.tables import spreadsheet_csv
from labelaudit.training.models.file import Preprocessing, read_model
from labelaudit.training.models.heads import head_probabilities
from labelaudit.training.models.networks import network_probabilities

_OPTIONS = {"embeddings": "--embeddings", "probabilities": "--probs"}


@dataclass(frozen=True)
class Prediction:
    """`labels` has id, label, confidence and skipped (a reason) for every sample.

    `at_chance` warns of a model that was not clearly better than a guess when it was tested, and
    `findings_at_chance` of the findings for which it was not.
    """

    labels: pd.DataFrame
    probabilities: pd.DataFrame
    at_chance: bool = False
    findings_at_chance: tuple[str, ...] = ()


@with_threads
def predict(
    model: PathLike,
    data: PathOrData,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Prediction:
    """Classifies samples with a model that `retrain` wrote.

    Args:
        model: Its folder or file.
        data: One image, or any dataset that `scan` takes. Labels in it are ignored.
        settings: The shared options.
        output: A CSV file for the labels. By default nothing is written.
        overwrite: Replaces files that are not this dataset's own unchanged results.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> _ = labelaudit.retrain("labels.csv", output="model")
        >>> labelaudit.predict("model", "zero/0.png").labels["label"].tolist()
        ['zero']
    """
    card, weights = read_model(Path(model))
    runtime, how = settings.runtime(progress), card.preprocessing
    source = _feature_source(how, settings, str(model))
    dataset = load_unlabelled(data, settings.layout)
    files = [Path(output)] if output else []
    destination = Destination(files, [dataset], settings.input_files, overwrite)
    embedded = _embed(dataset, source, runtime)
    if how.network and isinstance(source, EncoderSpec):
        sources, classes = embedded.samples.sources.tolist(), len(card.classes)
        values = network_probabilities(weights, how.network, source, classes, sources, runtime)
    elif embedded.features.vectors.shape[1] == len(weights["mean"]):
        values = head_probabilities(
            weights, embedded.features.vectors, multi_label=card.multi_label
        )
    else:
        raise InputError(f"The model takes vectors of {len(weights['mean'])} numbers.")
    result = _prediction(
        dataset, embedded, pd.DataFrame(values, columns=card.classes), card.multi_label
    )
    result = replace(result, at_chance=card.at_chance, findings_at_chance=card.findings_at_chance)
    destination.write([spreadsheet_csv(result.labels)] if output else [])
    return result


def _feature_source(
    how: Preprocessing, settings: Settings, model: str
) -> EncoderSpec | SuppliedVectors:
    """The features of training, whatever today's default would be."""
    spec, given = how.encoder, settings.feature_source
    if isinstance(given, SuppliedVectors) and given.kind == spec:
        return replace(given, columns=how.columns)
    if isinstance(given, SuppliedVectors) or isinstance(spec, str):
        raise InputError(f"{model} takes {_OPTIONS.get(str(spec), 'images')}, as in training.")
    if settings.window not in (AUTO, spec.window):
        raise InputError(f"The model was trained with --window {spec.window}, and keeps it.")
    # Only a lone backbone can be the user's own, and so have moved.
    moved, cache = given.name if len(spec.backbones) == 1 else None, settings.cache_folder
    backbones = tuple(restore_backbone(b, moved or b.name, cache) for b in spec.backbones)
    return replace(spec, backbones=backbones)


def _embed(dataset: Dataset, source: EncoderSpec | SuppliedVectors, runtime: Runtime) -> Embedded:
    if isinstance(source, SuppliedVectors):
        return embed(dataset, source, runtime)
    if any(backbone.precision == "int8" for backbone in source.backbones):
        runtime = replace(runtime, device="cpu")  # A head needs the very features that it learnt.
    embedded = embed(dataset, source, runtime)
    assert isinstance(embedded.features, ImageFeatures)
    fits = embedded.features.thumbnails.is_volume == source.volumes
    reasons = np.where(fits, "", f"the model takes {'volumes' if source.volumes else '2D images'}")
    skipped = skip_unreadable(dataset, embedded.skipped, embedded.samples, reasons.astype(object))
    return Embedded(embedded.samples[fits], embedded.features[fits], skipped)


def _prediction(
    dataset: Dataset, embedded: Embedded, probabilities: pd.DataFrame, multi_label: bool
) -> Prediction:
    probabilities = probabilities.set_axis(embedded.samples.rows).sort_index().sort_index(axis=1)
    reasons = np.full(len(dataset.samples), "", object)
    reasons[embedded.skipped.rows] = embedded.skipped.reasons
    label, confidence = probabilities.idxmax(axis=1), probabilities.max(axis=1)
    if multi_label:
        lists = ("|".join(probabilities.columns[row]) for row in probabilities.to_numpy() > 0.5)
        label = pd.Series([text or NO_FINDING for text in lists], probabilities.index)
        confidence = 0.5 + (probabilities - 0.5).abs().min(axis=1)
    labels = pd.DataFrame({"id": dataset.samples.ids})
    labels = labels.assign(label=label, confidence=confidence, skipped=reasons)
    labels = labels.join(probabilities.add_prefix("p_")) if multi_label else labels
    index = dataset.table.index
    return Prediction(labels.set_axis(index), probabilities.set_axis(index[probabilities.index]))
