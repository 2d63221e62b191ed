"""Datasets, on disk or in memory. Past this package, no code knows what format a sample had."""

from dataclasses import replace
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.core.options import LayoutOptions, PathOrData, is_path
from labelaudit.data.dataset import Dataset
from labelaudit.data.find_splits import split_in_name
from labelaudit.data.layouts.folders import read_folders, read_images
from labelaudit.data.layouts.manifest import read_manifest
from labelaudit.data.layouts.medmnist import read_medmnist
from labelaudit.data.layouts.memory import read_memory
from labelaudit.data.manifests import TABLE_SUFFIXES
from labelaudit.data.splits import is_plain_split

__all__ = ["Dataset", "load_dataset", "load_unlabelled"]

_MANIFEST_OPTIONS = ("path_column", "label_column", "group_column", "split_column", "root",
                     "blank_label", "ignore_label")  # fmt: skip


def load_dataset(source: PathOrData, options: LayoutOptions) -> Dataset:
    dataset = _read(Path(source), options) if is_path(source) else read_memory(source, options)
    if options.split_column == "":
        dataset = replace(dataset, samples=dataset.samples.in_one_split(""))
    elif split := _split_of_whole(dataset):
        dataset = replace(dataset, samples=dataset.samples.in_one_split(split))
    if dataset.samples.held_out.all():
        notice = (
            "By its name, its folders or its split column, the whole dataset is held out, so no "
            "row is removed unreviewed. To clean it all the same, pass --split-column ''."
        )
        dataset = replace(dataset, notices=[*dataset.notices, notice])
    return replace(dataset, has_patient_column=True) if options.group_column == "" else dataset


def load_unlabelled(source: PathOrData, options: LayoutOptions) -> Dataset:
    """Samples to classify: labels are not needed, and a single image will do."""
    options = replace(options, split_column="")
    if not is_path(source):
        return read_memory(source, options, labelled=False)
    path = Path(source).expanduser()
    if path.suffix.lower() == ".npz" or not path.exists():
        return load_dataset(path, options)
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return read_manifest(path, options, labelled=False)
    return read_images(path)


def _read(path: Path, options: LayoutOptions) -> Dataset:
    path = path.expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder of classes, a manifest or an .npz.")
    if path.is_dir():
        _refuse_options(path, options, _MANIFEST_OPTIONS)
        return read_folders(path)
    if path.suffix.lower() == ".npz":
        _refuse_options(path, options, tuple({*_MANIFEST_OPTIONS} - {"label_column"}))
        return read_medmnist(path, options.label_column)
    return read_manifest(path, options)


def _split_of_whole(dataset: Dataset) -> str | None:
    if (path := dataset.path) is None or "split" in dataset.columns or path.suffix == ".npz":
        return None
    # A test.csv may well draw its files from a folder named train.
    decides = len(set(dataset.samples.splits)) == 1 or (
        path.is_file() and is_plain_split(path.stem)
    )
    return split_in_name(path) if decides else None


def _refuse_options(path: Path, options: LayoutOptions, names: tuple[str, ...]) -> None:
    if given := [f"--{name.replace('_', '-')}" for name in names if getattr(options, name)]:
        raise InputError(f"{min(given)} applies to manifests, and {path} is not one.")
