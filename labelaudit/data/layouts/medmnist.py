"""MedMNIST's `.npz` layout: `{train,val,test}_images` and `_labels`, in 2D or 3D."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.options import LayoutOptions
from labelaudit.data.archive import array_rows, open_archive, with_arrays
from labelaudit.data.dataset import Dataset, with_own_manifest
from labelaudit.data.manifests.frame import FrameTable
from labelaudit.data.manifests.labels import in_columns
from labelaudit.data.manifests.table import Rendered
from labelaudit.data.pixels.spool import Spool, Spooled
from labelaudit.data.samples import Samples

_SPLITS = ("train", "val", "test")


def _read_arrays(path: Path) -> tuple[dict[str, list[Spooled]], dict[str, np.ndarray]]:
    """Each split's images, and the arrays of labels and class names."""
    spool, small = Spool(), ("class_names", *(f"{split}_labels" for split in _SPLITS))
    with open_archive(path) as archive:
        splits = [split for split in _SPLITS if f"{split}_images" in archive.files]
        images = {split: array_rows(archive, f"{split}_images", spool) for split in splits}
        return images, {name: archive[name] for name in small if name in archive.files}


def read_medmnist(path: Path, finding: str | None = None) -> Dataset:
    """`finding` names or numbers one column of a multi-label archive, to be audited alone."""
    splits, arrays = _read_arrays(path)
    if not splits:
        raise InputError(f"{path} has no 'train_images' array, as MedMNIST's layout needs.")
    ids, tables, names, images = [], [], [], []
    for split, pixels in splits.items():
        values = arrays.get(f"{split}_labels", np.empty(0))
        if values.shape[:1] != (len(pixels),):
            raise InputError(
                f"{path}: '{split}_labels' needs a label for each of '{split}_images'."
            )
        if len(pixels):
            tables.append(values.reshape(len(pixels), -1).astype(str))
            ids += [f"{split}/{row}" for row in range(len(pixels))]
            names += [split] * len(pixels)
            images += pixels
    if len({table.shape[1] for table in tables}) != 1:
        raise InputError(f"{path} needs images, and as many labels for each.")
    table, classes = np.vstack(tables), _class_names(arrays)
    if table.shape[1] > 1 and finding is None:
        return _with_findings(path, Samples.of(ids, ids, images, names), table, classes)
    texts = table[:, _column(path, table, finding, classes)].tolist()
    labels = [classes.get(text, text) for text in texts] if table.shape[1] == 1 else texts
    dataset = with_own_manifest(path, Samples.of(ids, labels, images, names))
    return replace(dataset, label_column=replace(dataset.label_column, name=finding or "label"))


def _with_findings(
    path: Path, samples: Samples, table: np.ndarray, classes: Mapping[str, str]
) -> Dataset:
    """Its manifest has a column for each."""
    names = [classes.get(str(number), str(number)) for number in range(table.shape[1])]
    cells = pd.DataFrame(table, columns=names, dtype=object)
    own = pd.DataFrame({"path": samples.ids, "split": samples.splits}, dtype=object)
    manifest = FrameTable(pd.concat([own, cells], axis=1))
    try:
        column = in_columns(cells, LayoutOptions())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    dataset = with_own_manifest(path, replace(samples, labels=column.values.to_numpy(object)))
    return replace(dataset, table=manifest, label_column=column)


def relabelled_archive(path: Path, ids: np.ndarray, new_labels: Mapping[int, str]) -> Rendered:
    with open_archive(path) as archive:
        labels = {name: archive[name] for name in archive.files if name.endswith("_labels")}
        numbers = {name: number for number, name in _class_names(archive).items()}
        for row, label in new_labels.items():
            split, index = ids[row].split("/")
            if labels[f"{split}_labels"][int(index)].size > 1:
                raise InputError(f"{path} is multi-label. Write a manifest: -o NAME.csv.")
            labels[f"{split}_labels"][int(index)] = numbers.get(label, label)
        return with_arrays(archive, labels)


def _class_names(arrays: Mapping[str, np.ndarray]) -> dict[str, str]:
    names = arrays.get("class_names", np.empty(0)).astype(str).ravel().tolist()
    return {str(number): name for number, name in enumerate(names)}


def _column(path: Path, table: np.ndarray, finding: str | None, classes: Mapping[str, str]) -> int:
    if table.shape[1] == 1:
        return 0
    number = next((number for number, name in classes.items() if name == finding), finding)
    if number and number.isdecimal() and int(number) < table.shape[1]:
        return int(number)
    raise InputError(f"{path} numbers its findings 0 to {table.shape[1] - 1}; see --label-column.")
