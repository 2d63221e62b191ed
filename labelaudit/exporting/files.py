"""Puts each sample's image into its class folder, as the file that it was."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image as Pillow

from labelaudit.core.errors import InputError
from labelaudit.core.options import Runtime
from labelaudit.core.parallel import map_batches
from labelaudit.data.pixels.sources import (
    companion_files,
    is_dicom,
    load_source,
    open_source,
    slice_files,
)
from labelaudit.data.samples import Samples, objects
from labelaudit.exporting.names import Names, folder_names, split_suffix

MANIFEST, ACCOUNT = "manifest.csv", "QUALITY.md"


def plan_paths(samples: Samples, *, multi_label: bool) -> list[str]:
    """SPLIT/CLASS/FILE for each sample. Of several findings, the class is those present."""
    if multi_label:
        present = ([n for n in own.split("|") if not n.endswith("?")] for own in samples.labels)
        samples = replace(samples, labels=objects(["+".join(own) or "unknown" for own in present]))
    splits = folder_names(samples.splits.tolist(), [MANIFEST, ACCOUNT])
    classes, paths = folder_names(samples.labels.tolist()), []
    names: dict[str, Names] = defaultdict(Names)
    for split, label, id_, source in zip(
        samples.splits, samples.labels, samples.ids, samples.sources, strict=True
    ):
        folder = f"{splits[split]}/{classes[label]}"
        if isinstance(source, Path):
            stem, suffix = split_suffix(source.name)
        else:
            stem, suffix = split_suffix(PurePosixPath(id_).name)[0], _suffix(load_source(source))
        if isinstance(source, Path) and companion_files(source):  # Whose names its header holds.
            paths.append(f"{folder}/{names[folder].new(stem)}/{source.name}")
        else:
            paths.append(f"{folder}/{names[folder].new(stem, suffix)}")
    return paths


def write_images(
    folder: Path, samples: Samples, paths: Sequence[str], link: bool, runtime: Runtime
) -> None:
    for parent in {path.rpartition("/")[0] for path in paths}:
        (folder / parent).mkdir(parents=True, exist_ok=True)

    def write(places: Sequence[int]) -> int:
        for place in places:
            try:
                source, target = load_source(samples.sources[place]), folder / paths[place]
                _write(source, target, link)
                for file in companion_files(source):
                    beside = target.parent / file.relative_to(samples.sources[place].parent)
                    beside.parent.mkdir(parents=True, exist_ok=True)
                    _write(file, beside, link)
            except OSError as error:
                row = samples.rows[place] + 1
                raise InputError(f"Cannot export row {row}: {error.strerror}.") from None
        return len(places)

    with runtime.progress.task("Writing the images", len(paths)) as advance:
        for count in map_batches(write, range(len(paths)), 64):
            advance(count)


def _write(source: Path | bytes | np.ndarray, target: Path, link: bool) -> None:
    if isinstance(source, bytes):
        target.write_bytes(source)
    elif isinstance(source, np.ndarray):
        if target.suffix == ".png":
            Pillow.fromarray(source.squeeze()).save(target)
        else:
            np.save(target, source)
    elif source.is_dir():
        target.mkdir()
        for file in slice_files(source):
            _write(file, target / file.name, link)
    elif link:
        target.symlink_to(source.resolve(strict=True))
    else:
        shutil.copyfile(source, target)


def _suffix(source: Path | bytes | np.ndarray) -> str:
    if isinstance(source, np.ndarray):
        shape = source.squeeze().shape
        is_picture = source.dtype == np.uint8 and len(shape) > 1 and shape[2:] in ((), (3,), (4,))
        return ".png" if is_picture else ".npy"
    if is_dicom(source):
        return ".dcm"
    with Pillow.open(open_source(source)) as picture:
        return {"JPEG": ".jpg", "MPO": ".jpg", "JPEG2000": ".jp2"}.get(
            str(picture.format), f".{picture.format}".lower()
        )
