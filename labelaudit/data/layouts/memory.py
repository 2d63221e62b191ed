"""Data in memory: a DataFrame, or a Hugging Face, torch or torchvision dataset, as a table.

They are told apart by their attributes, so that none of these libraries has to be imported.
"""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core import limits
from labelaudit.core.errors import InputError
from labelaudit.core.options import LayoutOptions
from labelaudit.data.dataset import Dataset
from labelaudit.data.find_splits import split_in_name
from labelaudit.data.layouts.manifest import from_table
from labelaudit.data.manifests.frame import FrameTable
from labelaudit.data.manifests.table import Table
from labelaudit.data.splits import is_held_out

_BATCH_ROWS = 1000


def read_memory(data: Any, options: LayoutOptions, *, labelled: bool = True) -> Dataset:
    table: Table
    if isinstance(data, pd.DataFrame):
        table = FrameTable(data)
    elif hasattr(data, "column_names") and hasattr(data, "with_format"):
        table = _from_hugging_face(data)
    elif hasattr(data, "__getitem__") and hasattr(data, "__len__") and not _is_plain_data(data):
        frame, folder = _from_torch(data)
        table, options = FrameTable(frame), replace(options, root=options.root or folder)
    else:
        raise InputError(
            f"Cannot read a dataset from {type(data).__name__}. Give a path, a DataFrame, or a "
            "torch or Hugging Face dataset that has a length."
        )
    dataset = from_table(f"The {type(data).__name__}", None, table, options, labelled=labelled)
    if len(set(dataset.samples.splits)) == 1 and (split := _own_split(data)):
        return replace(dataset, samples=dataset.samples.in_one_split(split))
    return dataset


def _is_plain_data(data: Any) -> bool:
    return isinstance(data, Mapping | bytes) or hasattr(data, "dtype")


def _from_hugging_face(data: Any) -> Table:
    from labelaudit.data.manifests.arrow import ArrowTable, with_split

    def batches(part: Any) -> Iterator[Any]:
        metadata = part.features.arrow_schema.metadata  # It holds the classes' names.
        rows = part.with_format("arrow")
        for start in range(0, max(1, len(part)), _BATCH_ROWS):
            yield rows[start : start + _BATCH_ROWS].replace_schema_metadata(metadata)

    if not hasattr(data, "num_rows"):
        raise InputError("A streamed dataset has no row numbers. Load it with streaming=False.")
    if not isinstance(data, Mapping):
        return ArrowTable(batches(data))
    # A DatasetDict.
    return ArrowTable(
        with_split(b, str(name)) for name, part in data.items() for b in batches(part)
    )


def _from_torch(data: Any) -> tuple[pd.DataFrame, Path | None]:
    """A row for each item, and the folder where its paths start."""
    whole, chosen = _without_subsets(data)
    names = getattr(whole, "classes", None)

    def named(label: Any) -> Any:
        label = label.squeeze().tolist() if hasattr(label, "squeeze") else label
        known = names is not None and isinstance(label, int) and 0 <= label < len(names)
        return names[label] if known and names is not None else label

    # An ImageFolder lists its files, unless a subclass reads its items in another way.
    if hasattr(whole, "samples") and type(whole).__getitem__.__module__.startswith("torchvision"):
        files = [whole.samples[number] for number in chosen]
        paths = [Path(os.path.relpath(path, whole.root)).as_posix() for path, _ in files]
        labels = [named(label) for _, label in files]
        return pd.DataFrame({"path": paths, "label": labels}, dtype=object), Path(whole.root)
    if getattr(whole, "transform", None) is not None:
        whole = copy.copy(whole)  # Augmentation would make each run see other images.
        whole.transform = None
    rows, size = [], 0
    for number in chosen:
        item = whole[number]
        row = dict(item if isinstance(item, Mapping) else _image_and_label(item))
        size += sum(getattr(value, "nbytes", 0) for value in row.values())
        if size > limits.UNPACKED_BYTES:
            raise InputError(
                f"The dataset's images take over {limits.UNPACKED_BYTES >> 30} GB. "
                "Give a DataFrame of their paths and labels."
            )
        rows.append(row | ({"label": named(row["label"])} if "label" in row else {}))
    return pd.DataFrame(rows, dtype=object), None


def _image_and_label(item: Any) -> dict[str, Any]:
    parts = item if isinstance(item, tuple | list) else [item]
    return dict(zip(("image", "label"), parts, strict=False))


def _without_subsets(data: Any) -> tuple[Any, Sequence[int]]:
    """The dataset below any `Subset`, and which of its items those select."""
    chosen = np.arange(len(data))
    while hasattr(data, "indices") and hasattr(data, "dataset"):
        data, chosen = data.dataset, np.asarray(data.indices)[chosen]
    return data, chosen.tolist()


def _own_split(data: Any) -> str | None:
    """The held-out split that a library's dataset says it is."""
    if isinstance(data, pd.DataFrame | Mapping):
        return None
    whole = _without_subsets(data)[0]
    if is_held_out(split := str(getattr(whole, "split", ""))):
        return split
    if getattr(whole, "train", True) is False:
        return "test"
    return split_in_name(Path(whole.root)) if hasattr(whole, "class_to_idx") else None
