"""Class folders, with or without splits, patients and wrappers above them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from labelaudit.core.errors import InputError, counted, some
from labelaudit.core.options import LayoutOptions
from labelaudit.data.dataset import UNLABELLED, Dataset, with_own_manifest
from labelaudit.data.find_groups import groups_in_paths
from labelaudit.data.find_masks import Files, without_masks
from labelaudit.data.find_splits import splits_in_paths
from labelaudit.data.layouts.levels import Levels, find_levels, nested_copy
from labelaudit.data.manifests.columns import simplified
from labelaudit.data.pixels.sources import is_dicom
from labelaudit.data.samples import NO_LABEL, Samples
from labelaudit.data.tree import Folder, Parts, walk

_UNLABELLED = re.compile(r"nolabels?|(un|not)(labell?ed|annotated)(images|data)?")


def list_folders(root: Path) -> list[Folder]:
    try:
        return list(walk(root))
    except OSError as error:
        raise InputError(f"Cannot list {root} or a folder in it: {error.strerror}.") from None


def read_folders(root: Path, tree: Sequence[Folder], options: LayoutOptions) -> Dataset:
    images, left_out = _images(tree, options)
    unlabelled = {n for n in set().union(*images) if _UNLABELLED.fullmatch(simplified(n))}
    levels = find_levels([p for p in images if unlabelled.isdisjoint(p)], options.class_level)
    rows = [
        (file, root / file, *_roles(parts, levels, unlabelled))
        for parts, names in images.items()
        for file in _samples(root, parts, names, may_be_series=len(parts) > levels.classes + 1)
    ]
    files, paths, labels, splits, groups = map(list, zip(*rows, strict=True))
    ids, notices = [*map(_text, files)], [_reading(levels, {*labels} - {""}), *left_out]
    below = ["/".join(id_.split("/")[levels.classes + 1 :]) for id_ in ids]
    if levels.splits is None:  # They may lie below the classes.
        splits = splits_in_paths(below, ()) or splits
    if options.group_column == "":
        groups = []
    elif levels.patients is None and (found := groups_in_paths(below, ())):
        groups = found[0]
        notices.append(found[1])
    samples = Samples.of(ids, labels, paths, splits, groups)
    dataset = with_own_manifest(root, samples, files, f"{NO_LABEL}: not in a class folder")
    return replace(dataset, notices=notices, groups_are_guessed=True).ignoring(options.ignore_label)


def read_images(path: Path) -> Dataset:
    """One image or series, or every sample below a folder, whatever its layout."""
    whole = path.resolve()
    if whole.is_file() or _is_series({*filter(is_dicom, whole.iterdir())}):
        return with_own_manifest(path, Samples.of([_text(path.name)], [UNLABELLED], [whole]))
    images = without_masks({folder.parts: folder.images for folder in list_folders(whole)})
    files = [
        file
        for parts, names in images.items()
        for file in _samples(whole, parts, names, may_be_series=bool(parts))
    ]
    if not files:
        raise InputError(f"{path} holds no images.")
    paths = [whole / file for file in files]
    return with_own_manifest(
        path, Samples.of([*map(_text, files)], [UNLABELLED] * len(files), paths)
    )


def _images(tree: Sequence[Folder], options: LayoutOptions) -> tuple[Files, list[str]]:
    """The images to audit, and a notice for each kind that is left out."""
    every = {folder.parts: folder.images for folder in tree if folder.images}
    images, notices = without_masks(every), []
    if masks := sum(map(len, every.values())) - sum(map(len, images.values())):
        notices.append(f"Left out {counted(masks, 'mask')}.")
    if options.class_level is None and (copy := nested_copy(images)):
        files = sum(len(images.pop(parts)) for parts in [*images] if parts[: len(copy)] == copy)
        notices.append(
            f"Left out {counted(files, 'file')} in {_text(copy[-1])!r}, which repeats the folders "
            "beside it."
        )
    return images, notices


def _roles(parts: Parts, levels: Levels, unlabelled: set[str]) -> tuple[str, str, str]:
    """The label, split and patient of a folder's images."""
    label, split, patient = (
        "" if depth is None or depth >= len(parts) else parts[depth]
        for depth in (levels.classes, levels.splits, levels.patients)
    )
    if levels.splits is not None and split not in levels.split_names:
        return "", "", ""
    is_labelled = unlabelled.isdisjoint(parts[: levels.classes + 1])
    return _text(label) if is_labelled else "", _text(split), _text(patient)


def _reading(levels: Levels, classes: set[str]) -> str:
    roles = {levels.splits: "SPLIT", levels.patients: "PATIENT", levels.classes: "CLASS"}
    pattern = "/".join(roles.get(depth, "FOLDER") for depth in range(levels.classes + 1))
    # Many names may be those of patients, and a notice can reach a CI log.
    names = f": {some(sorted(classes))}" if len(classes) <= 8 else ""
    return f"Read the folders as {pattern}{names}. --class-level chooses other ones."


def _text(name: str) -> str:
    """A name that is not valid Unicode is shown with escapes. Only manifests keep its bytes."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _samples(
    root: Path, parts: Parts, names: Sequence[str], *, may_be_series: bool
) -> Iterator[str]:
    """A folder's samples, by their paths below the root. Its DICOM slices may be one."""
    folder = root.joinpath(*parts)
    slices = {name for name in names if is_dicom(folder / name)} if may_be_series else set()
    if _is_series({folder / name for name in slices}):
        yield "/".join(parts)
        names = [name for name in names if name not in slices]
    yield from ("/".join((*parts, name)) for name in names)


def _is_series(files: set[Path]) -> bool:
    if len(files) < 2:
        return False
    from labelaudit.data.pixels.dicom_series import holds_slices

    return holds_slices(sorted(files))
