"""The files below a folder, listed once."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from labelaudit.data.pixels.sources import is_clutter, may_be_image, without_companions

Parts = tuple[str, ...]  # A path below the root, as its folders' names.


@dataclass(frozen=True, slots=True)
class Folder:
    parts: Parts
    images: list[str]
    notes: list[str]  # Tables and other files that are no image.
    folders: list[str]


def walk(
    root: Path, *, strict: bool = True, skip: Callable[[Folder], bool] = lambda _: False
) -> Iterator[Folder]:
    """Depth first, in the order of the names. Unless `strict`, a closed folder is passed over."""
    seen = set()
    # With each folder, where it and those above it really lie.
    pending: list[tuple[Parts, Parts]] = [((), (os.path.realpath(root),))]
    while pending:
        parts, chain = pending.pop()
        try:
            with os.scandir(chain[-1]) as listing:
                entries = {e.name: e for e in listing if not is_clutter(e.name)}
        except OSError:
            if strict:
                raise
            continue
        if parts and "summary.json" in entries and "scores.parquet" in entries:
            continue  # A scan's results.
        folder = _sorted_out(parts, entries)
        if parts and skip(folder):
            continue
        for name in reversed(folder.folders):
            target = entries[name].path
            if entries[name].is_symlink():
                target = os.path.realpath(target)
                # A link that leads back up would loop, and give other classes' images this label.
                if any(Path(above).is_relative_to(target) for above in chain):
                    continue
            if (visit := (parts[:1] or (name,), target)) not in seen:
                seen.add(visit)
                pending.append(((*parts, name), (*chain, target)))
        yield folder


def _sorted_out(parts: Parts, entries: dict[str, os.DirEntry[str]]) -> Folder:
    images: list[str] = []
    notes: list[str] = []
    folders: list[str] = []
    for name in sorted(entries):
        entry = entries[name]
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
        (folders if is_folder else images if may_be_image(name) else notes).append(name)
    return Folder(parts, without_companions(images), notes, folders)


def stem(name: str) -> str:
    """Without its extension, of which `.nii.gz` is one."""
    return name.removesuffix(".gz").rpartition(".")[0] or name
