"""A copy of the labels with planted errors, for trying out an audit."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.settings import (
    DEFAULTS,
    NoiseKind,
    PathLike,
    Settings,
    require_choice,
    require_fraction,
)
from labelaudit.data import Dataset, load_dataset
from labelaudit.data.dataset import with_own_manifest
from labelaudit.data.layouts.medmnist import relabelled_archive
from labelaudit.data.noise import plant_noise
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.tables import spreadsheet_csv


@dataclass(frozen=True)
class Corruption:
    """`truth` has id, label, true_label and wrong. `root` is where the new file's paths start."""

    truth: pd.DataFrame
    file: Path
    truth_file: Path
    root: Path


def corrupt(
    dataset: PathLike,
    settings: Settings = DEFAULTS,
    *,
    rate: float,
    noise: NoiseKind = "symmetric",
    output: PathLike | None = None,
    overwrite: bool = False,
) -> Corruption:
    """Changes the share `rate` of the labelled training rows."""
    require_fraction("--rate", rate)
    require_choice("--noise", noise, NoiseKind)
    loaded = load_dataset(dataset, settings)
    is_archive = loaded.path.suffix.lower() == ".npz"
    file = Path(output) if output else loaded.beside("noisy", ".npz" if is_archive else None)
    if file.suffix == ".npz" and not is_archive:
        raise InputError(f"Only an .npz can be written as one. Name a manifest instead of {file}.")
    loaded.check_suffix(file)
    files = [file, file.parent / f"{file.stem}.truth.csv"]
    destination = Destination(files, [loaded], settings, overwrite)
    new_labels = _new_labels(loaded, rate, noise, settings.seed)
    if file.suffix == ".npz":
        content, root = relabelled_archive(loaded, new_labels), file.parent
    else:
        loaded = _seen_from(file.parent, loaded) if loaded.path.is_dir() else loaded
        content, root = loaded.manifest(loaded.samples.index, new_labels), loaded.root
    truth = loaded.samples[["id", "label"]].assign(true_label=loaded.samples["label"])
    truth.loc[list(new_labels), "label"] = list(new_labels.values())
    truth["wrong"] = truth["label"] != truth["true_label"]
    destination.write([content, spreadsheet_csv(truth)])
    return Corruption(truth, file, files[1], root)


def _new_labels(dataset: Dataset, rate: float, noise: NoiseKind, seed: int) -> dict[int, str]:
    labels = dataset.training_only().samples.query("skip == ''")["label"]
    if labels.nunique() < 2:
        raise InputError(f"{dataset.path} needs two classes in its training rows to swap labels.")
    noisy = plant_noise(labels.to_numpy(), rate, noise, np.random.default_rng(seed))
    return pd.Series(noisy, labels.index)[noisy != labels].to_dict()


def _seen_from(folder: Path, dataset: Dataset) -> Dataset:
    """A folder's manifest with paths that start where the manifest lies."""
    prefix = Path(os.path.relpath(dataset.path.resolve(), folder.resolve()))
    ids, files = (
        [(prefix / name).as_posix() for name in names]
        for names in (dataset.samples["id"], dataset.table.file_names("path"))
    )
    return with_own_manifest(folder, dataset.samples.assign(id=ids), files)
