"""Class folders, with or without split folders above them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from labelaudit.core.errors import InputError, some
from labelaudit.data.dataset import UNLABELLED, Dataset, with_own_manifest
from labelaudit.data.find_splits import splits_in_paths
from labelaudit.data.pixels.sources import is_clutter, is_dicom, may_be_image
from labelaudit.data.samples import NO_LABEL, Samples
from labelaudit.data.splits import is_split, is_training

_IMAGE_STORE = re.compile(r"(^|[\W_])(images|imgs|masks|dicoms?|scans)($|[\W_\d])", re.IGNORECASE)


def read_folders(root: Path) -> Dataset:
    try:
        folders, strays = _entries(root)
        splits = _split_folders(folders)
        if not splits:
            _refuse_image_stores(root, folders)
        rows = [(file, "", "") for file in strays]
        for folder in folders:
            if folder in splits:
                classes, loose = _entries(folder)
                rows += [(file, "", folder.name) for file in loose]
                rows += [(s, c.name, folder.name) for c in classes for s in _samples(c, root)]
            else:
                rows += [(s, "" if splits else folder.name, "") for s in _samples(folder, root)]
    except OSError as error:
        raise InputError(f"Cannot list {root} or a folder in it: {error.strerror}.") from None
    if not any(label for _, label, _ in rows):
        raise InputError(
            f"{root} holds no images in class folders. {_manifest_hint(root)}"
            "The layout is CLASS/IMAGE, or SPLIT/CLASS/IMAGE."
        )
    paths, labels, names = map(list, zip(*rows, strict=True))
    files = [path.relative_to(root).as_posix() for path in paths]
    ids = [*map(_text, files)]
    if not splits:  # They may lie below the classes.
        names = splits_in_paths([id_.partition("/")[2] for id_ in ids], ()) or names
    samples = Samples.of(ids, [*map(_text, labels)], paths, [*map(_text, names)])
    return with_own_manifest(root, samples, files, f"{NO_LABEL}: not in a class folder")


def read_images(path: Path) -> Dataset:
    """One image or series, or every sample below a folder, whatever its layout."""
    whole = path.resolve()
    single = whole.is_file() or _is_series({*filter(is_dicom, whole.iterdir())})
    paths = [whole] if single else [*_samples(whole, whole.parent)]
    if not paths:
        raise InputError(f"{path} holds no images.")
    ids = [_text(path.name if single else p.relative_to(whole).as_posix()) for p in paths]
    return with_own_manifest(path, Samples.of(ids, [UNLABELLED] * len(ids), paths))


def _text(name: str) -> str:
    """A name that is not valid Unicode is shown with escapes. Only manifests keep its bytes."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    folders, files = [], []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not os.path.isdir(entry):
            files += [folder / entry.name] if may_be_image(entry.name) else []
        elif not is_clutter(entry.name) and not _holds_results(folder / entry.name):
            folders.append(folder / entry.name)
    return folders, files


def _holds_results(folder: Path) -> bool:
    return (folder / "summary.json").exists() and (folder / "scores.parquet").exists()


def _split_folders(folders: list[Path]) -> list[Path]:
    """Splits hold folders, whereas "train" beside "bus" and "car" is a class."""
    named = [folder for folder in folders if is_split(folder.name)]
    nested = [folder for folder in named if _entries(folder)[0]]
    if not nested or (named != folders and not any(is_training(f.name) for f in nested)):
        return []
    classes = {inner.name for folder in nested for inner in _entries(folder)[0]}
    # Whatever its name, a folder of the same classes is one more split.
    return [f for f in folders if f in named or classes & {c.name for c in _entries(f)[0]}]


def _refuse_image_stores(root: Path, folders: list[Path]) -> None:
    stores = [folder.name for folder in folders if _IMAGE_STORE.search(folder.name)]
    splits = [folder.name for folder in folders if is_split(folder.name)]
    hint = _manifest_hint(root)
    if any(map(is_training, splits)) and len(splits) > 1:
        raise InputError(f"{root}: {some(splits)} are splits with no class folders. {hint}".strip())
    if hint and (len(folders) == 1 or {*stores} & {*splits} or "images" in map(str.lower, stores)):
        raise InputError(f"{root}: its folders are not classes. {hint}".strip())


def _manifest_hint(root: Path) -> str:
    tables = [
        path for path in root.iterdir() if path.suffix.lower() in (".csv", ".tsv", ".parquet")
    ]
    best = min(tables, key=lambda path: (not is_training(path.stem), path), default=None)
    return f"If the labels are in {best.name}, give that manifest instead: {best} " if best else ""


def _samples(class_folder: Path, root: Path) -> Iterator[Path]:
    """Files at any depth. Below the class folder, a folder of DICOM slices is one sample."""
    above = [root.resolve(), class_folder.parent.resolve()]
    seen = set()
    pending = [class_folder]
    while pending:
        folder = pending.pop()
        target = folder.resolve()
        # A link that leads back up would loop, and give other classes' images this label.
        if target in seen or any(path.is_relative_to(target) for path in above):
            continue
        seen.add(target)
        folders, files = _entries(folder)
        pending += reversed(folders)
        slices = {*filter(is_dicom, files)} if folder != class_folder else set()
        if _is_series(slices):
            yield folder
            files = [file for file in files if file not in slices]
        yield from files


def _is_series(files: set[Path]) -> bool:
    if len(files) < 2:
        return False
    from labelaudit.data.pixels.dicom_series import holds_slices

    return holds_slices(sorted(files))
