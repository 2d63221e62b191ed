"""Groups that a dataset states only in its paths: patients' folders, and versions of one image."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest

from labelaudit.core.errors import counted
from labelaudit.data.splits import is_split
from labelaudit.data.tree import stem

_ID = re.compile(r"(\D*?)[\W_]*\d+(?:[\W_]\d+)*")
_PATIENTS = {"patient", "pat", "pt", "pid", "subject", "subj", "sub", "case", "participant"}
_VISITS = {"study", "series", "session", "ses", "visit", "exam"}
_CLASSES = {"class", "label", "category", "grade", "stage", "type", "level", "score", "birads"}
_STORES = {"images", "imgs", "part", "batch", "fold", "shard", "chunk", "split", "site", "set"}
_MANY = 20

# What tools that augment a dataset add to a file's name: a hash, or the name of the change.
_CHANGE = r"aug(?:mented)?|[hv]?flip(?:ped)?|mirror(?:ed)?|rot(?:ated?)?"
_VERSION = re.compile(rf"[\W_][0-9a-f]{{16,}}$|(?:[\W_](?:{_CHANGE})[\W_]?\d*)+$")
_MOST_VERSIONS = 50


def id_stem(names: Collection[str]) -> str | None:
    """The word before the number, if nearly all are one word and a number. Blank for numbers."""
    stems = Counter(match[1].lower() for name in names if (match := _ID.fullmatch(name)))
    common, count = next(iter(stems.most_common(1)), ("", 0))
    return re.sub(r"(?<=...)[\W_]*(id|no)$", "", common) if count > 0.9 * len(names) else None


def are_patients(names: Collection[str]) -> bool:
    return id_stem(names) in _PATIENTS


def are_visits(names: Collection[str]) -> bool:
    return id_stem(names) in _VISITS


def are_numbered_classes(names: Collection[str]) -> bool:
    return id_stem(names) in _CLASSES


def groups_in_paths(paths: Sequence[str], classes: Collection[str]) -> tuple[list[str], str] | None:
    """Each path's group, and a notice that says where they came from."""
    split = [path.replace("\\", "/").rpartition("/") for path in paths]
    if groups := _patient_folders([folder for folder, _, _ in split], classes):
        return groups, f"{counted(len({*groups} - {''}), 'group')} from the patients' folders."
    if groups := _versions([file for _, _, file in split]):
        count = counted(len({*groups} - {""}), "group")
        return groups, f"{count} from file names that mark versions of one image."
    return None


def _patient_folders(folders: Sequence[str], classes: Collection[str]) -> list[str] | None:
    """The highest level that is named for patients; failing that, one of many other ids."""
    parts = {folder: folder.split("/") for folder in set(folders)}
    levels = [{*level} - {""} for level in zip_longest(*parts.values(), fillvalue="")]
    free = {d: names for d, names in enumerate(levels) if len(names.difference(classes)) > 1}
    depths = [depth for depth, names in free.items() if are_patients(names)]
    depths += [depth for depth, names in free.items() if _are_many_ids(names, len(classes))]
    if not depths:
        return None
    names = {folder: "".join(own[depths[0] : depths[0] + 1]) for folder, own in parts.items()}
    splits = {f: next(filter(is_split, own[: depths[0]]), "") for f, own in parts.items()}
    if _numbered_afresh(names, splits):
        names = {folder: name and f"{splits[folder]}/{name}" for folder, name in names.items()}
    return [names[folder] for folder in folders]


def _numbered_afresh(names: Mapping[str, str], splits: Mapping[str, str]) -> bool:
    """Whether each split counts its patients from 1, and to another end. Both go by folder."""
    numbers: dict[str, set[int]] = defaultdict(set)
    for folder, name in names.items():
        numbers[splits[folder]].update(map(int, re.findall(r"\d{1,9}", name)[:1]))
    runs = [*filter(None, numbers.values())]
    gapless = all(min(run) <= 1 and len(run) == max(run) - min(run) + 1 for run in runs)
    return gapless and len({len(run) for run in runs}) > 1


def _are_many_ids(names: Collection[str], classes: int) -> bool:
    """Short bare numbers are more often days or buckets."""
    word = id_stem(names)
    if word is None or word in _CLASSES | _STORES or len(names) < max(_MANY, 2 * classes):
        return False
    return bool(word) or max(map(len, names)) > 3


def _versions(files: Sequence[str]) -> list[str] | None:
    sample = files[:: len(files) // 5000 + 1]
    if not any(_VERSION.search(stem(file).lower()) for file in sample):
        return None
    stems = [stem(file).lower() for file in files]
    sources = [_VERSION.sub("", own) for own in stems]
    # `cat_HASH.jpg` marks no versions: there would be too many of one source.
    counts = Counter(source for source, _ in {*zip(sources, stems, strict=True)})
    if not 1 < max(counts.values(), default=0) <= _MOST_VERSIONS or len(counts) < _MANY:
        return None
    return [source if counts[source] > 1 else "" for source in sources]
