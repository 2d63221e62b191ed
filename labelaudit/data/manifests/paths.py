"""From a manifest's ids to the files that they mean."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from labelaudit.core.errors import InputError, counted
from labelaudit.data.pixels.sources import is_clutter, may_be_image


def resolve_paths(ids: Sequence[str], file_names: Sequence[str], root: Path) -> list[Path]:
    """Looks under `root` or, if most ids are not there, in the folders directly below it.

    Ids may lack their extension, and may be typed as on Windows: in any case, with backslashes.
    A file with exactly the name in `file_names`, stray spaces and all, comes first.
    """
    listing = cache(_listing)

    def matches(folder: Path, parts: list[str]) -> list[Path]:
        if len(parts) > 1:
            inner = [folder / parts[0]]
            if not listing(inner[0]):
                inner = [folder / name for name in listing(folder).get(_key(parts[0]), [])]
            return [match for path in inner for match in matches(path, parts[1:])]
        names = listing(folder).get(_key(parts[0]), [])
        return [folder / name for name in ([parts[0]] if parts[0] in names else names)]

    def locate(row: int, folder: Path) -> list[Path]:
        path = ids[row].replace("\\", "/").rstrip("/")
        for literal in (file_names[row], ids[row], path):
            if folder == root and path and os.path.lexists(exact := os.path.join(root, literal)):
                return [Path(exact)]
        parts = list(Path(path).parts)
        return matches(folder, parts) if parts else []

    rows = range(len(ids))
    found = [locate(row, root) for row in rows]
    if 2 * sum(map(bool, found)) <= len(ids):
        below = [f for f in sorted(root.iterdir()) if f.is_dir() and not is_clutter(f.name)]
        found = _from_best_folders([found, *([locate(row, f) for row in rows] for f in below)])
    for row, paths in enumerate(found, 1):
        if len(paths) > 1:
            # No file or folder is named, since this can reach a CI log.
            places = counted(len({path.parent for path in paths}), "folder")
            raise InputError(
                f"the id in row {row} matches several files, in {places}. "
                "Write its extension, or name the right folder with --root."
            )
    # A path that leads nowhere is kept, to be listed as skipped.
    return [paths[0] if paths else root / spelt for spelt, paths in zip(ids, found, strict=True)]


def _from_best_folders(candidates: list[list[list[Path]]]) -> list[list[Path]]:
    """Each id's matches in the folder that holds most ids, and in any other parts of the set.

    A folder that shares ids with that one holds other images, such as masks or the test set. It
    must not fill a gap, and if it holds as many ids, the choice is the user's.
    """
    held = [{row for row, paths in enumerate(found) if paths} for found in candidates]
    best = max(held, key=len)
    pairs = zip(candidates, held, strict=True)
    used = [found for found, rows in pairs if len(rows) == len(best) or not rows & best]
    return [[path for paths in matches for path in paths] for matches in zip(*used, strict=True)]


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _listing(folder: Path) -> dict[str, list[str]]:
    """A folder's entries, under their names and under their names without the extension."""
    entries = defaultdict(list)
    with suppress(OSError, ValueError):
        for name in filter(may_be_image, sorted(os.listdir(folder))):
            key = _key(name)
            for spelling in {key, os.path.splitext(key.removesuffix(".gz"))[0]}:
                entries[spelling].append(name)
    return entries
