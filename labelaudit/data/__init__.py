"""Datasets, on disk or in memory. Past this package, no code knows what format a sample had."""

from dataclasses import replace
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.core.options import LayoutOptions, PathOrData, is_path
from labelaudit.data.dataset import Dataset
from labelaudit.data.find_splits import split_in_name
from labelaudit.data.layouts.directory import read_directory
from labelaudit.data.layouts.folders import read_images
from labelaudit.data.layouts.manifest import read_manifest, refuse_options
from labelaudit.data.layouts.medmnist import read_medmnist
from labelaudit.data.layouts.memory import read_memory
from labelaudit.data.layouts.split_tables import shard_count
from labelaudit.data.manifests import format_of
from labelaudit.data.splits import is_plain_split

__all__ = ["Dataset", "load_dataset", "load_unlabelled"]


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
    if path.is_dir():
        return read_directory(path, options, labelled=False)
    if format_of(path):
        return read_manifest(path, options, labelled=False)
    return read_images(path)


def _read(path: Path, options: LayoutOptions) -> Dataset:
    path = path.expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder of classes, a manifest or an .npz.")
    if path.is_dir():
        return read_directory(path, options)
    if options.class_level is not None:
        raise InputError(f"--class-level applies to folders, and {path} is not one.")
    if path.suffix.lower() == ".npz":
        refuse_options(path, options, allowed=("label_column", "ignore_label"))
        return read_medmnist(path, options.label_column).ignoring(options.ignore_label)
    dataset = read_manifest(path, options)
    if (shards := shard_count(path)) > 1:
        notice = f"{path.name} is one of {shards:,} shards. Give their folder to audit them all."
        dataset = replace(dataset, notices=[*dataset.notices, notice])
    return dataset


def _split_of_whole(dataset: Dataset) -> str | None:
    if (path := dataset.path) is None or "split" in dataset.columns or path.suffix == ".npz":
        return None
    # A test.csv may well draw its files from a folder named train.
    decides = len(set(dataset.samples.splits)) == 1 or (
        path.is_file() and is_plain_split(path.stem)
    )
    return split_in_name(path) if decides else None
