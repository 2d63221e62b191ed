"""From a manifest's ids to the files that they mean."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from labelaudit.core.errors import counted
from labelaudit.data.manifests import format_of
from labelaudit.data.manifests.suffixes import (
    FileIndex,
    Matches,
    key,
    names_by_key,
    refuse_ambiguity,
)
from labelaudit.data.pixels.sources import has_image_suffix, may_be_image, without_companions
from labelaudit.data.splits import words
from labelaudit.data.tree import Folder, walk

_FEW = 0.02  # So many files may simply be missing, which is not worth a search.
_NEAR_FOLDERS = 20_000
# Names of folders that say what they hold, and nothing of which dataset.
_TABLES = re.compile(
    r"(labels?|annotations?|meta|data|csvs?|splits?|folds?|lists?|tables?|manifests?|exports?"
    r"|ground|truth|gt|info|files)+"
)
_IMAGES = re.compile(r"(images?|imgs?|scans|dicoms?|png|jpe?g|train(ing)?|test|val|all|part)+")
_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{4,}-(?=[^/]+$)")


@dataclass(frozen=True)
class Resolved:
    paths: list[Path]  # One that leads nowhere is kept, to be listed as skipped.
    root: Path
    places: Sequence[str] = ()  # The paths below the root, if the ids did not say where they lie.
    notices: Sequence[str] = ()


def resolve_paths(
    ids: Sequence[str], file_names: Sequence[str], root: Path, *, near: bool = False
) -> Resolved:
    """Looks where each id says, then anywhere below `root`, and then, if allowed, `near` it.

    Ids may lack their extension, and may be typed as on Windows: in any case, with backslashes.
    A file with exactly the name in `file_names`, stray spaces and all, comes first.
    """
    direct = found = _as_written(ids, file_names, root)
    if _missing(ids, found) > _FEW:
        found = _search(ids, direct, root, list(walk(root, strict=False)))
        if near and _missing(ids, found) > 0.5 and (above := _near(ids, root)):
            root, found = above
    refuse_ambiguity(found)
    paths = [Path(own[0]) if own else root / id_ for id_, own in zip(ids, found, strict=True)]
    if not (moved := sum(own != was for own, was in zip(found, direct, strict=True))):
        return Resolved(paths, root)
    places = [own[0].removeprefix(os.path.join(root, "")) if own else "" for own in found]
    notice = f"Found {counted(moved, 'file')} by searching below {root.absolute()}."
    return Resolved(paths, root, places, [notice])


def _missing(ids: Sequence[str], found: Matches) -> float:
    return sum(bool(id_) and not own for id_, own in zip(ids, found, strict=True)) / len(ids)


def _as_written(ids: Sequence[str], file_names: Sequence[str], root: Path) -> Matches:
    start = os.fspath(root)

    @cache
    def listing(folder: str) -> tuple[set[str], dict[str, list[str]]]:
        with suppress(OSError, ValueError):
            names = os.listdir(folder)
            return set(names), {}
        return set(), {}

    def entries(folder: str, name: str) -> list[str]:
        names, keyed = listing(folder)
        if name in names or name in ("", ".", ".."):
            return [os.path.join(folder, name)]
        if names and not keyed:
            keyed |= names_by_key(without_companions(sorted(filter(may_be_image, names))))
        return [os.path.join(folder, own) for own in keyed.get(key(name), ())]

    @cache
    def folders(path: str) -> list[str]:
        above, name = os.path.split(path)
        if above == path or os.path.isdir(os.path.join(start, path)):
            return [os.path.join(start, path)]
        return [match for folder in folders(above) for match in entries(folder, name)]

    def locate(id_: str, file_name: str) -> list[str]:
        if not (path := id_.replace("\\", "/").rstrip("/")):
            return []
        for literal in (id_,) if file_name == id_ else (file_name, id_):
            if os.path.lexists(exact := os.path.join(start, literal)):
                return [exact]
        above, name = os.path.split(path)
        return [match for folder in folders(above) for match in entries(folder, name)]

    return [*map(locate, ids, file_names)]


def _search(ids: Sequence[str], direct: Matches, root: Path, tree: Sequence[Folder]) -> Matches:
    index = FileIndex(root, tree)
    paths = [*map(_local_path, ids)]
    found = index.find(paths, direct)
    if _missing(ids, found) > _FEW:
        # Upload servers put a random prefix before a name, which the original file lacks.
        prefixed = [
            not own and _UPLOAD_PREFIX.search(p) for p, own in zip(paths, found, strict=True)
        ]
        if sum(map(bool, prefixed)) > 0.9 * _missing(ids, found) * len(ids):
            pairs = zip(paths, prefixed, strict=True)
            found = index.find(
                [_UPLOAD_PREFIX.sub("", p) if cut else p for p, cut in pairs], direct
            )
    return found


def _local_path(id_: str) -> str:
    """The path in a URL, which is never fetched. It may be a query's value, as in `?d=a/x.png`."""
    path = id_.replace("\\", "/")
    if "?" not in path and "%" not in path:
        return path
    path, _, query = path.partition("?")
    values = (field.partition("=")[2] for field in query.split("&"))
    return unquote(next(filter(has_image_suffix, (path, *values)), path))


def _near(ids: Sequence[str], root: Path) -> tuple[Path, Matches] | None:
    """Paths may start a little above the manifest, or its folder may lie beside the images'."""
    whole = root.resolve()
    sample = [id_ for id_ in ids[:: len(ids) // 50 + 1] if "/" in id_.replace("\\", "/")]
    for parent in whole.parents[:3] if sample else ():
        if _missing(sample, _as_written(sample, sample, parent)) < 0.5:
            return parent, _as_written(ids, ids, parent)
    holds_tables = bool(_TABLES.fullmatch("".join(words(whole.name))))

    def is_foreign(folder: Folder) -> bool:
        """A sibling may be another dataset, whose files are named alike."""
        if len(folder.parts) > 1 or _IMAGES.fullmatch("".join(words(folder.parts[0]))):
            return False
        return not holds_tables or any(format_of(Path(note)) for note in folder.notes)

    tree = islice(walk(whole.parent, strict=False, skip=is_foreign), _NEAR_FOLDERS + 3 * len(ids))
    found = _search(ids, [[] for _ in ids], whole.parent, list(tree))
    return (whole.parent, found) if _missing(ids, found) < 0.5 else None
