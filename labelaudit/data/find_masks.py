"""Segmentation masks that lie among a dataset's images, told by their names.

A word is not enough, since `mask` beside `no_mask` is a class: a mask has an image of its own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from labelaudit.data.splits import words
from labelaudit.data.tree import Parts, stem

Files = Mapping[Parts, Sequence[str]]  # The images' names in each folder.

_MASK = r"masks?|seg|segs|segmentations?|gt|ground[\W_]?truths?|labels?|annotations?|anno"
_IMAGE = r"images?|imgs?|frames?|scans?|originals?|dicoms?|volumes?"
_MASK_FILE = re.compile(rf"[\W_]*(?:{_MASK})(?:[\W_]?\d{{1,2}})?$|^(?:{_MASK})[\W_]*")
_MASK_WORD = re.compile(rf"(?<![a-z])(?:{_MASK})(?![a-z])")
_IMAGE_WORD = re.compile(rf"(?<![a-z])(?:{_IMAGE})(?![a-z])")
_PLAIN_STORE = re.compile(rf"(?:{_IMAGE}|raw|png|jpg|tr|ts)*(?:{_IMAGE})(?:png|jpg|tr|ts)?")
_NEGATIONS = {"no", "non", "not", "without"}


def is_image_store(name: str) -> bool:
    return bool(_IMAGE_WORD.search(" ".join(words(name))))


def is_mask_store(name: str) -> bool:
    own = words(name)
    return bool(_MASK_WORD.search(" ".join(own))) and _NEGATIONS.isdisjoint(own)


def without_masks(files: Files) -> dict[Parts, list[str]]:
    stores = _mask_folders(files)
    kept = {
        parts: _without_mask_files(names)
        for parts, names in files.items()
        if not stores or not any(parts[: depth + 1] in stores for depth in range(len(parts)))
    }
    return {parts: names for parts, names in kept.items() if names}


def _without_mask_files(names: Sequence[str]) -> list[str]:
    """Such as `x_mask.png` beside `x.png`. If most have an image, those that lack one go too."""
    stems = {name: stem(name).lower() for name in names}
    marked = {name for name, own in stems.items() if _MASK_FILE.search(own)}
    if not marked:
        return list(names)
    images = {_subject(own) for name, own in stems.items() if name not in marked}
    # A number after the word may count one image's masks, or be the image's own.
    paired = {
        name
        for name in marked
        if images & {_subject(stems[name]), _subject(_MASK_FILE.sub("", stems[name]))}
    }
    masks = marked if 2 * len(paired) > len(marked) else paired
    return [name for name in names if name not in masks]


def _subject(name: str) -> str:
    """What the names of an image and of its mask share."""
    name = _IMAGE_WORD.sub("", _MASK_WORD.sub("", name))
    return re.sub(r"[\W_]+", " ", name).strip()


def _mask_folders(files: Files) -> set[Parts]:
    """Those named for masks that lie beside one named for images, or repeat the names near them."""
    children = defaultdict(set)
    for parts in files:
        for depth, name in enumerate(parts):
            children[parts[:depth]].add(name)
    named = {name for name in set().union(*children.values()) if is_mask_store(name)}
    parents = {parent for parent, names in children.items() if names & named}
    # The subjects below each such parent, by child. Those of its own files are under "".
    subjects: dict[Parts, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for parts, names in files.items() if parents else ():
        for depth in range(len(parts) + 1):
            if parts[:depth] in parents:
                child = subjects[parts[:depth]]["".join(parts[depth : depth + 1])]
                child.update(_subject(stem(name).lower()) for name in names)
    return {(*parent, name) for parent in parents for name in _masks_among(subjects[parent], named)}


def _masks_among(subjects: Mapping[str, set[str]], named: set[str]) -> list[str]:
    others = [name for name in subjects if name not in named]
    own = [name for name in subjects if name in named]
    if any(_PLAIN_STORE.fullmatch("".join(words(name))) for name in others):
        return own
    if any(re.search(_MASK, name.lower()) for name in others):
        return []
    counts = Counter(subject for name in others for subject in subjects[name])
    # Classes may number their files alike, so such a name pairs only within one class.
    telling = {subject for subject, count in counts.items() if count == 1 and not subject.isdigit()}
    partners = {_subject(name.lower()): subjects[name] for name in others}

    def is_paired(name: str) -> bool:
        images = telling | subjects.get("", set()) | partners.get(_subject(name.lower()), set())
        return 2 * len(subjects[name] & images) > len(subjects[name])

    return [*filter(is_paired, own)]
