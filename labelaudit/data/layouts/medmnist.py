"""MedMNIST's `.npz` layout: `{train,val,test}_images` and `_labels`, in 2D or 3D."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelaudit.core import limits
from labelaudit.core.errors import InputError
from labelaudit.data.dataset import Dataset, with_own_manifest
from labelaudit.data.samples import Samples

_SPLITS = ("train", "val", "test")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {limits.UNPACKED_BYTES >> 30} GB. "
                    "Store its images as files in class folders."
                )
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path} as a NumPy archive: {error}.") from None


def read_medmnist(path: Path, finding: str | None = None) -> Dataset:
    """`finding` numbers the column to audit in a multi-label archive."""
    arrays = read_arrays(path)
    splits = [split for split in _SPLITS if f"{split}_images" in arrays]
    if not splits:
        raise InputError(f"{path} has no 'train_images' array, as MedMNIST's layout needs.")
    ids, labels, names, images = [], [], [], []
    for split in splits:
        pixels = arrays[f"{split}_images"]
        values = arrays.get(f"{split}_labels", np.empty(0))
        if pixels.ndim < 3 or values.shape[:1] != pixels.shape[:1]:
            raise InputError(
                f"{path}: '{split}_labels' needs a label for each of '{split}_images'."
            )
        if len(pixels):
            table = values.reshape(len(pixels), -1)
            classes = _class_names(arrays) if table.shape[1] == 1 else {}
            texts = table[:, _column(path, table, finding)].astype(str).tolist()
            labels += [classes.get(text, text) for text in texts]
            ids += [f"{split}/{row}" for row in range(len(pixels))]
            names += [split] * len(pixels)
            images += list(pixels)
    dataset = with_own_manifest(path, Samples.of(ids, labels, images, names))
    return replace(dataset, label_column=replace(dataset.label_column, name=finding or "label"))


def relabelled_archive(path: Path, ids: np.ndarray, new_labels: Mapping[int, str]) -> bytes:
    arrays = read_arrays(path)
    numbers = {name: number for number, name in _class_names(arrays).items()}
    for row, label in new_labels.items():
        split, index = ids[row].split("/")
        if arrays[f"{split}_labels"][int(index)].size > 1:
            raise InputError(f"{path} is multi-label. Write a manifest: -o NAME.csv.")
        arrays[f"{split}_labels"][int(index)] = numbers.get(label, label)
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _class_names(arrays: Mapping[str, np.ndarray]) -> dict[str, str]:
    names = arrays.get("class_names", np.empty(0)).astype(str).ravel().tolist()
    return {str(number): name for number, name in enumerate(names)}


def _column(path: Path, table: np.ndarray, finding: str | None) -> int:
    if table.shape[1] == 1:
        return 0
    if finding and finding.isdecimal() and int(finding) < table.shape[1]:
        return int(finding)
    raise InputError(
        f"{path} gives each image {table.shape[1]} labels. Audit one finding at a time, with "
        f"--label-column 0 to {table.shape[1] - 1}."
    )
