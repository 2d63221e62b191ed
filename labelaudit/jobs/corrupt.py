"""A copy of the labels with planted errors, for trying out an audit."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.options import PathLike, PathOrData
from labelaudit.core.settings import DEFAULTS, NoiseKind, Settings, require_choice, require_fraction
from labelaudit.data import Dataset, load_dataset
from labelaudit.data.dataset import with_own_manifest
from labelaudit.data.label_kinds import require_plain_labels
from labelaudit.data.layouts.medmnist import relabelled_archive
from labelaudit.data.noise import plant_noise
from labelaudit.data.samples import objects
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.tables import spreadsheet_csv


@dataclass(frozen=True)
class Corruption:
    """`truth` has id, label, true_label and wrong. `root` is where the new file's paths start."""

    truth: pd.DataFrame
    file: Path | None
    truth_file: Path | None
    root: Path


def corrupt(
    dataset: PathOrData,
    settings: Settings = DEFAULTS,
    *,
    rate: float,
    noise: NoiseKind = "symmetric",
    output: PathLike | None = None,
    overwrite: bool = False,
) -> Corruption:
    """Plants errors in the labelled training rows.

    Args:
        dataset: A folder, a manifest or an .npz; or a DataFrame, or a torch or Hugging Face
            dataset.
        settings: The shared options.
        rate: The fraction of labels to change.
        noise: "symmetric", to any other class, or "asymmetric", to the next.
        output: The new manifest. By default NAME.noisy.csv (or .npz) beside the dataset, and no
            file for data in memory.
        overwrite: Replaces files that are not this dataset's own unchanged results.

    Example:
        >>> int(labelaudit.corrupt("labels.csv", rate=0.2).truth["wrong"].sum())
        90
    """
    require_fraction("--rate", rate)
    require_choice("--noise", noise, NoiseKind)
    loaded = load_dataset(dataset, settings.layout)
    require_plain_labels(loaded, "corrupt")
    archive = loaded.path if loaded.path and loaded.path.suffix.lower() == ".npz" else None
    file = loaded.output(output, "noisy", ".npz" if archive else None)
    if file and file.suffix == ".npz" and not archive:
        raise InputError(f"Only an .npz can be written as one. Name a manifest instead of {file}.")
    new_labels = _new_labels(loaded, rate, noise, settings.seed)
    if file is None:
        return Corruption(_truth(loaded, new_labels), None, None, loaded.root)
    files = [file, file.parent / f"{file.stem}.truth.csv"]
    destination = Destination(files, [loaded], settings.input_files, overwrite)
    if archive and file.suffix == ".npz":
        content, root = relabelled_archive(archive, loaded.samples.ids, new_labels), file.parent
    else:
        loaded = _seen_from(file.parent, loaded) if loaded.is_folder else loaded
        content, root = loaded.manifest(loaded.rows_without([]), new_labels), loaded.root
    truth = _truth(loaded, new_labels)
    destination.write([content, spreadsheet_csv(truth)])
    return Corruption(truth, file, files[1], root)


def _new_labels(dataset: Dataset, rate: float, noise: NoiseKind, seed: int) -> dict[int, str]:
    samples = dataset.training_only().labelled
    if len(set(samples.labels)) < 2:
        raise InputError(f"{dataset.name} needs two classes in its training rows to swap labels.")
    noisy = plant_noise(samples.labels, rate, noise, np.random.default_rng(seed))
    changed = noisy != samples.labels
    return dict(zip(samples.rows[changed].tolist(), noisy[changed], strict=True))


def _truth(dataset: Dataset, new_labels: dict[int, str]) -> pd.DataFrame:
    true, noisy = dataset.samples.labels, dataset.labels_after(new_labels)
    columns = {"id": dataset.samples.ids, "label": noisy, "true_label": true}
    return pd.DataFrame(columns | {"wrong": noisy != true}, dataset.table.index)


def _seen_from(folder: Path, dataset: Dataset) -> Dataset:
    """A folder's manifest with paths that start where the manifest lies."""
    prefix = Path(os.path.relpath(dataset.root.resolve(), folder.resolve()))
    ids, files = (
        [(prefix / name).as_posix() for name in names]
        for names in (dataset.samples.ids, dataset.table.file_names("path"))
    )
    return with_own_manifest(folder, replace(dataset.samples, ids=objects(ids)), files)
