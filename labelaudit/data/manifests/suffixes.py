"""Finding files by the longest end of their paths that a folder holds."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from labelaudit.core.errors import InputError, counted
from labelaudit.data.find_masks import is_mask_store
from labelaudit.data.splits import is_plain_split, is_training
from labelaudit.data.tree import Folder, Parts, stem

Matches = list[list[str]]  # For each row, the files that it may mean.
# For some rows, each file with the folder at which the matching end of its path starts.
Candidates = dict[int, list[tuple[Parts, str]]]


def key(name: str) -> str:
    return (name if name.isascii() else unicodedata.normalize("NFC", name)).casefold()


def names_by_key(names: Iterable[str]) -> dict[str, list[str]]:
    """Names under their keys, with and without the extension."""
    entries = defaultdict(list)
    for name in names:
        entries[whole := key(name)].append(name)
        if (short := stem(whole)) != whole:
            entries[short].append(name)
    return entries


def refuse_ambiguity(found: Matches) -> None:
    for row, paths in enumerate(found, 1):
        if len(paths) > 1:
            # No file or folder is named, since this can reach a CI log.
            places = counted(len({*map(os.path.dirname, paths)}), "folder")
            raise InputError(
                f"the id in row {row} matches several files, in {places}. "
                "Write its folder and extension, or name the right folder with --root."
            )


class FileIndex:
    def __init__(self, root: Path, tree: Sequence[Folder]) -> None:
        self._root, self._tree = root, tree
        self._ending: dict[Parts, set[int]] = defaultdict(set)
        self._holding: dict[str, dict[int, list[str]]] = defaultdict(dict)
        for number, folder in enumerate(tree):
            keys = (*map(key, folder.parts),)
            for start in range(len(keys) + 1):
                self._ending[keys[start:]].add(number)
            for spelling, names in names_by_key([*folder.images, *folder.folders]).items():
                self._holding[spelling][number] = names

    def find(self, paths: Sequence[str], direct: Matches) -> Matches:
        """Drops the paths' leading folders one by one. `direct` are the files found as written.

        Once some files are found with a prefix dropped, no path with that prefix loses more: a
        missing `a/1.png` must not become `b/1.png`.
        """
        parts = [*map(_parts, paths)]
        found: Matches = [[] for _ in paths]
        pending = [row for row, own in enumerate(parts) if len(own) > 1]
        dropped = 1  # The first part only says whether the path is absolute.
        while pending:
            candidates = self._candidates(parts, pending, dropped)
            if dropped == 1:
                candidates |= _with_direct(candidates, direct)
            for row, files in _from_best_folders(candidates, paths).items():
                found[row] = files
            settled = {parts[row][:dropped] for row in pending if found[row]}
            dropped += 1
            pending = [
                row
                for row in pending
                if parts[row][: dropped - 1] not in settled and len(parts[row]) > dropped
            ]
        return found

    def _candidates(self, parts: Sequence[Parts], rows: Sequence[int], dropped: int) -> Candidates:
        candidates: Candidates = {}
        first: dict[Parts, int] = {}
        for row in rows:
            end = parts[row][dropped:]
            earlier = first.setdefault(end, row)
            if earlier == row:
                files = self._files(parts[row][:dropped], end)
            elif (files := candidates.get(earlier, [])) and parts[earlier] != parts[row]:
                raise InputError(
                    f"the paths in rows {earlier + 1} and {row + 1} differ only in folders that "
                    "are not there. Name the right folder with --root."
                )
            if files:
                candidates[row] = files
        return candidates

    def _files(self, prefix: Parts, end: Parts) -> list[tuple[Parts, str]]:
        holders, ending = self._holding.get(end[-1], {}), self._ending.get(end[:-1], set())
        files = []
        for number in holders.keys() & ending if len(ending) < len(holders) else holders:
            folder = self._tree[number].parts
            start = folder[: len(folder) + 1 - len(end)]
            # A missing `test/1.png` is not `train/1.png`.
            if number in ending and _splits(prefix[-1:]) | _splits(start) != {True, False}:
                place = os.sep.join((str(self._root), *folder, ""))
                files += [(start, place + name) for name in holders[number]]
        return files


def _parts(path: str) -> Parts:
    names = [name for name in key(path).split("/") if name not in ("", ".")]
    is_absolute = path.startswith("/") or ":/" in path
    return ("/" if is_absolute else "", *names)


@cache
def _splits(folders: Parts) -> frozenset[bool]:
    """Whether the last split among these folders is for training, if there is one."""
    return frozenset([is_training(name) for name in folders if is_plain_split(name)][-1:])


def _with_direct(candidates: Candidates, direct: Matches) -> Candidates:
    return {
        row: [((), file) for file in files] + [c for c in candidates.get(row, ()) if c[0]]
        for row, files in enumerate(direct)
        if files
    }


def _from_best_folders(candidates: Candidates, paths: Sequence[str]) -> dict[int, list[str]]:
    """Leaves out folders of other images under the same names, such as masks or the test set.

    Those are named for masks, or share most of their ids with a folder that holds most of all.
    They must not fill a gap. If one holds as many ids, the choice is the user's.
    """
    held = defaultdict(set)
    for row, files in candidates.items():
        for start, _ in files:
            held[start].add(row)
    masks = {start for start in held if any(map(is_mask_store, start))}
    rivals = masks if len(masks) < len(held) else set()
    best = max(
        (rows for start, rows in held.items() if start not in rivals), key=len, default=set()
    )
    # Rows of one name may mean several files, as with 1.png in each class's folder.
    repeats = len(best) - len(Counter(paths[row] for row in best))
    if 2 * len(best) > len(candidates) and 4 * repeats < len(best):
        rivals |= {s for s, rows in held.items() if len(best) > len(rows) <= 2 * len(rows & best)}
    return {
        row: [file for start, file in files if not start]
        or [file for start, file in files if start not in rivals]
        for row, files in candidates.items()
    }
