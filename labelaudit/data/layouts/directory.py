"""Which layout a folder has: class folders, or tables that give its labels."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.core.options import LayoutOptions
from labelaudit.data.dataset import Dataset
from labelaudit.data.detection import refuse_detection
from labelaudit.data.find_masks import is_image_store
from labelaudit.data.layouts.folders import list_folders, read_folders, read_images
from labelaudit.data.layouts.levels import NoClassesError
from labelaudit.data.layouts.manifest import manifest_table, refuse_options
from labelaudit.data.layouts.split_tables import (
    read_shards,
    read_split_tables,
    shard_count,
    split_of,
    tables_in,
)
from labelaudit.data.manifests import format_of
from labelaudit.data.manifests.columns import USUAL_NAMES, find_column
from labelaudit.data.pixels.sources import has_image_suffix
from labelaudit.data.splits import is_split, is_training
from labelaudit.data.tree import Folder


def read_directory(root: Path, options: LayoutOptions, *, labelled: bool = True) -> Dataset:
    tree = list_folders(root)
    if shards := _shards(tree):
        return read_shards(root, shards, options, labelled)
    if not labelled:
        return read_images(root)
    if options.class_level is None and (metadata := _metadata(root, tree, options)):
        return read_split_tables(root, metadata, options, labelled)
    try:
        return _from_class_folders(root, tree, options)
    except NoClassesError as error:
        _refuse_boxes(root, tree, options)
        if tables := _table_of_each_split(tree):
            return read_split_tables(root, tables, options, labelled)
        layout = "The layout is CLASS/IMAGE, or SPLIT/CLASS/IMAGE; see also --class-level."
        raise InputError(f"{root}: {error} {_manifest_hint(root, tree)}{layout}") from None


def _from_class_folders(root: Path, tree: Sequence[Folder], options: LayoutOptions) -> Dataset:
    dataset = read_folders(root, tree, options)
    if options.class_level is None:
        if len({*dataset.samples.labels} - {""}) < 2:
            if any(map(tables_in, tree)):
                raise NoClassesError("its folders hold only one class.")
            _refuse_boxes(root, tree, options)
        if _is_beside_manifest(root, tree, options):
            raise NoClassesError("its folders may not be classes.")
    refuse_options(root, options, allowed=("ignore_label",))
    return dataset


def _refuse_boxes(root: Path, tree: Sequence[Folder], options: LayoutOptions) -> None:
    """Unless a table has labels too."""
    if not any(_has_labels(root / file, options) for file in tables_in(tree[0])):
        refuse_detection(root, (root.joinpath(*f.parts, name) for f in tree for name in f.notes))


def _is_beside_manifest(root: Path, tree: Sequence[Folder], options: LayoutOptions) -> bool:
    """Whether the top folders look like a store of images, and a table there has labels."""
    names = {folder.parts[0] for folder in tree if folder.parts and folder.images}
    stores = [*filter(is_image_store, names)]
    if len(names) > 1 and "images" not in map(str.lower, stores) and not any(map(is_split, stores)):
        return False
    return any(_has_labels(root / file, options) for file in tables_in(tree[0]))


def _has_labels(
    file: Path, options: LayoutOptions, paths: Sequence[str] = USUAL_NAMES["path"]
) -> bool:
    with suppress(InputError):
        cells = manifest_table(file, options).cells
        labels = USUAL_NAMES["label"] if options.label_column is None else cells.columns
        return bool(find_column(cells.columns, paths) and find_column(cells.columns, labels))
    return False


def _shards(tree: Sequence[Folder]) -> list[Path]:
    """Parquet files, named as shards or for splits, or with no images that they could describe."""
    files = [file for folder in tree for file in tables_in(folder) if format_of(file) == ".parquet"]
    named = [file for file in files if split_of(file) or shard_count(file) > 1]
    # A repository may have a picture or two for its README.
    pictures = sum(sum(map(has_image_suffix, folder.images)) for folder in tree)
    others = sum(len(folder.images) for folder in tree)
    return (named or files) if max(pictures, others - 10) < 4 else []


def _metadata(root: Path, tree: Sequence[Folder], options: LayoutOptions) -> list[Path]:
    """Hugging Face's `metadata` tables, unless they hold only captions and the like."""
    files = [file for folder in tree for file in tables_in(folder) if file.stem == "metadata"]
    files = list({file.parent: file for file in files}.values())
    return files if any(_has_labels(root / f, options, ["file_name"]) for f in files) else []


def _table_of_each_split(tree: Sequence[Folder]) -> list[Path]:
    """If the folders of splits have one table each, or the root has one `metadata`."""
    own = [tables_in(folder) for folder in tree if folder.parts and is_split(folder.parts[-1])]
    if any(own) and max(map(len, own)) == 1:
        return [file for files in own for file in files]
    return [file for file in tables_in(tree[0]) if file.stem == "metadata"][:1]


def _manifest_hint(root: Path, tree: Sequence[Folder]) -> str:
    def rank(file: Path) -> tuple[int, bool, bool, Path]:
        return len(file.parts), file.suffix == ".json", not is_training(file.stem), file

    tables = (file for folder in tree if len(folder.parts) < 2 for file in tables_in(folder))
    if (best := min(tables, key=rank, default=None)) is None:
        return ""
    return f"If the labels are in {best.name}, give that manifest instead: {root / best}\n"
