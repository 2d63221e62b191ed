"""What each level of a dataset's folders is: a wrapper, the splits, patients or the classes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from labelaudit.core.errors import InputError, counted, some
from labelaudit.data.find_groups import are_numbered_classes, are_patients, are_visits, id_stem
from labelaudit.data.find_masks import is_image_store
from labelaudit.data.splits import is_split, is_training
from labelaudit.data.tree import Parts

_MANY = 10  # More top folders than this may be patients, with no word that says so.
_GRADES = 6  # Up to this many folders, numbered with one digit, are classes.


@dataclass(frozen=True)
class Levels:
    """Depths below the root, from 0."""

    classes: int
    splits: int | None = None
    split_names: Collection[str] = ()
    patients: int | None = None


class NoClassesError(InputError):
    """The folders do not give the labels. The message says why."""


def find_levels(folders: Collection[Parts], class_level: int | None) -> Levels:
    """`folders` are those that hold images. `class_level` counts from 1."""
    if class_level is not None:
        return _given_levels(folders, class_level)
    levels = Levels(0)
    while True:
        depth, below = levels.classes, _inside_splits(folders, levels)
        children = _children(below, depth)
        if levels.splits is None and (splits := _split_folders(children)):
            levels = replace(levels, splits=depth, split_names=splits)
        elif levels.patients is None and _are_patients_above_classes(children, below, depth):
            levels = replace(levels, patients=depth)
        elif levels.patients is not None or not _is_wrapper(below, depth):
            _refuse_other_things(children)
            return levels
        levels = replace(levels, classes=depth + 1)


def nested_copy(folders: Collection[Parts]) -> Parts | None:
    """A folder that holds the very folders beside it, as an archive unpacked twice does."""
    depth = 0
    while len(children := _children(folders, depth)) == 1:
        depth += 1
    copies = [
        name for name, inner in children.items() if inner - {name} == children.keys() - {name}
    ]
    if len(copies) != 1 or len(children) < 3 or is_training(copies[0]):
        return None
    return next(parts[: depth + 1] for parts in folders if parts[depth:][:1] == (copies[0],))


def _given_levels(folders: Collection[Parts], class_level: int) -> Levels:
    deepest = max(map(len, folders), default=0)
    if not 1 <= class_level <= deepest:
        raise InputError(f"--class-level must be from 1 to {deepest} here, not {class_level}.")
    levels = Levels(class_level - 1)
    for depth in range(levels.classes):
        children = _children(folders, depth)
        if levels.splits is None and (splits := _split_folders(children)):
            levels = replace(levels, splits=depth, split_names=splits)
        elif levels.patients is None and _may_be_patients(children):
            levels = replace(levels, patients=depth)
    return levels


def _inside_splits(folders: Iterable[Parts], levels: Levels) -> list[Parts]:
    deep = [parts for parts in folders if len(parts) > levels.classes]
    return [p for p in deep if levels.splits is None or p[levels.splits] in levels.split_names]


def _children(folders: Iterable[Parts], depth: int) -> dict[str, set[str]]:
    """The names at this depth, each with those of its subfolders."""
    children: dict[str, set[str]] = defaultdict(set)
    for parts in folders:
        if len(parts) > depth:
            children[parts[depth]].update(parts[depth + 1 : depth + 2])
    return children


def _is_wrapper(folders: Collection[Parts], depth: int) -> bool:
    """Whether each folder at this depth is alone there, and has folders in it."""
    own = {parts[: depth + 1] for parts in folders}
    alone = len(own) == len({parts[:-1] for parts in own})
    return alone and any(len(parts) > depth + 1 for parts in folders)


def _split_folders(children: dict[str, set[str]]) -> set[str]:
    """Splits hold folders, whereas "train" beside "bus" and "car" is a class."""
    named = {*filter(is_split, children)}
    nested = [name for name in named if children[name]]
    if not nested or (named != {*children} and not any(map(is_training, nested))):
        return set()
    classes = set().union(*(children[name] for name in nested))
    # Whatever its name, a folder of the same classes is one more split.
    return named | {name for name, inner in children.items() if inner & classes}


def _may_be_patients(names: Collection[str]) -> bool:
    many = len(names) > _MANY and id_stem(names) is not None and not are_numbered_classes(names)
    return many or (len(names) > 1 and are_patients(names))


def _are_patients_above_classes(
    children: dict[str, set[str]], folders: Collection[Parts], depth: int
) -> bool:
    """Raises if they could as well be classes."""
    inner = set().union(*children.values())
    loose = {parts[depth] for parts in folders if len(parts) == depth + 1}
    # The same few subfolders: on average, each name is in a good share of the folders.
    uses = sum(map(len, children.values()))
    same_few = 1 < len(inner) <= uses / max(2, len(children) / _MANY) and 2 * len(loose) < len(
        children
    )
    if not same_few or id_stem(children) is None or are_numbered_classes(children):
        return False
    if all(map(is_split, inner)) or are_patients(inner) or are_visits(inner):
        return False
    if are_patients(children) or (_may_be_patients(children) and len(inner) < len(children)):
        return True
    if len(children) <= _GRADES and {*map(len, children)} == {1} and id_stem(inner) is None:
        return False
    raise InputError(
        f"{counted(len(children), 'numbered folder')} each hold the same folders, and either "
        f"could be the classes. Pass --class-level {depth + 1} for the outer ones, or "
        f"--class-level {depth + 2} for the {len(inner):,} inner ones."
    )


def _refuse_other_things(children: dict[str, set[str]]) -> None:
    splits = [*filter(is_split, children)]
    if any(map(is_training, splits)) and len(splits) > 1:
        raise NoClassesError(f"{some(splits)} are splits with no class folders.")
    if len(children) > 1 and (are_patients(children) or are_visits(children)):
        raise NoClassesError("its folders are named for patients or studies, not for classes.")
    if not children:
        raise NoClassesError("it holds no images in class folders.")
    if all(map(is_image_store, children)) and (len(children) == 1 or id_stem(children)):
        raise NoClassesError("its folders are not classes.")
