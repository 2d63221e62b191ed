"""Datasets as they lie on disk. Past this package, no code knows what format a sample had."""

from dataclasses import replace
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.core.settings import PathLike, Settings
from labelaudit.data.dataset import Dataset
from labelaudit.data.find_splits import split_in_name
from labelaudit.data.layouts.folders import read_folders, read_images
from labelaudit.data.layouts.manifest import read_manifest
from labelaudit.data.layouts.medmnist import read_medmnist
from labelaudit.data.manifests import TABLE_SUFFIXES
from labelaudit.data.splits import is_plain_split

__all__ = ["Dataset", "load_dataset", "load_unlabelled"]

_MANIFEST_OPTIONS = ("path_column", "label_column", "group_column", "split_column", "root",
                     "blank_label", "ignore_label")  # fmt: skip


def load_dataset(location: PathLike, settings: Settings) -> Dataset:
    path = Path(location).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder of classes, a manifest or an .npz.")
    if path.is_dir():
        _refuse_options(path, settings, _MANIFEST_OPTIONS)
        dataset = read_folders(path)
    elif path.suffix.lower() == ".npz":
        _refuse_options(path, settings, tuple({*_MANIFEST_OPTIONS} - {"label_column"}))
        dataset = read_medmnist(path, settings.label_column)
    else:
        dataset = read_manifest(path, settings)
    if settings.split_column == "":
        return replace(dataset, samples=dataset.samples.assign(split="", training=True))
    # A test.csv may well draw its files from a folder named train.
    decides = dataset.samples["split"].nunique() == 1 or (
        path.is_file() and is_plain_split(path.stem)
    )
    if "split" not in dataset.columns and decides and (split := split_in_name(path)):
        dataset = replace(dataset, samples=dataset.samples.assign(split=split, training=False))
    return dataset


def load_unlabelled(location: PathLike, settings: Settings) -> Dataset:
    """Samples to classify: labels are not needed, and a single image will do."""
    path = Path(location).expanduser()
    if path.suffix.lower() == ".npz" or not path.exists():
        return load_dataset(path, settings)
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return read_manifest(path, replace(settings, split_column=""), labelled=False)
    return read_images(path)


def _refuse_options(path: Path, settings: Settings, names: tuple[str, ...]) -> None:
    if given := [f"--{name.replace('_', '-')}" for name in names if getattr(settings, name)]:
        raise InputError(f"{min(given)} applies to manifests, and {path} is not one.")
