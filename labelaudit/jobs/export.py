"""A dataset that is ready to train on, in class folders."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.audit import make_auditor, prepare
from labelaudit.core.options import PathLike, PathOrData, Runtime
from labelaudit.core.parallel import with_threads
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.data import Dataset, load_dataset
from labelaudit.data.manifests.frame import FrameTable
from labelaudit.data.samples import NO_LABEL, Samples, Skipped
from labelaudit.exporting.account import write_account
from labelaudit.exporting.files import ACCOUNT, MANIFEST, plan_paths, write_images
from labelaudit.exporting.folder import ExportFolder
from labelaudit.exporting.remains import what_remains
from labelaudit.exporting.selection import Labels, select
from labelaudit.exporting.splits import parse_shares
from labelaudit.features import Embedded, embed
from labelaudit.features.values import ImageFeatures
from labelaudit.outputs.review_summary import paragraphs
from labelaudit.result import Audit, Result


@dataclass(frozen=True)
class Export:
    """Every row is in `manifest` or in `left_out`, under the dataset's own index."""

    folder: Path
    manifest: pd.DataFrame = field(repr=False)
    left_out: pd.DataFrame = field(repr=False)
    remains: list[str]  # What is still known to be wrong.
    audit: Result = field(repr=False)


@with_threads
def export(
    dataset: PathOrData,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike = "labelaudit-export",
    split: str | Sequence[float] | None = None,
    link: bool = False,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Export:
    """Writes the images as SPLIT/CLASS/FILE, without suspects, conflicts, copies and leaks.

    Args:
        dataset: A folder, a manifest or an .npz; or a DataFrame, or a torch or Hugging Face
            dataset.
        settings: The shared options.
        output: A new folder, or that of an earlier export.
        split: Draws new splits, such as "70/15/15" or (0.8, 0.2).
        link: Makes symbolic links in place of copies, where an image is a file.
        overwrite: Replaces an export that has been changed, or is of another dataset.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> result = labelaudit.export("labels.csv", output="ready", split="80/20")
        >>> list(result.manifest), sorted(set(result.manifest["split"]))
        (['path', 'label', 'split', 'group', 'id'], ['test', 'train'])
    """
    shares = None if split is None else parse_shares(split)
    loaded = load_dataset(dataset, replace(settings.layout, needs_images=True))
    destination = ExportFolder(Path(output), loaded, settings.input_files, overwrite)
    prepared = prepare(loaded, settings, progress)
    audit = make_auditor(prepared, settings, progress).audit(prepared.decisions)
    # With new splits, any row may end up in training.
    if isinstance(audit, Audit):
        new_labels, suspects = audit.corrections(), audit.suspect_rows(held_out=bool(shares))
    else:
        new_labels, suspects = audit.corrections(held_out=bool(shares)), np.arange(0)
    decided = _as_decided(prepared.readable, audit, new_labels, settings.runtime(progress))
    kept, groups = select(decided, [*map(Labels.of, audit.parts)], suspects, shares, settings.seed)
    remains = what_remains(audit, kept, groups, redrawn=bool(shares))
    samples = kept.samples[np.argsort(kept.samples.rows)]
    samples = replace(samples, splits=_named(samples))
    manifest, left_out = _manifest(loaded, samples), _left_out(loaded, kept.skipped)
    name = loaded.path.resolve().name if loaded.path else loaded.name
    account = write_account(
        name,
        manifest,
        left_out,
        [*loaded.notices, *audit.headline(), *_annotators(audit)],
        paragraphs(audit),
        remains,
    )
    with destination.writing() as folder:
        write_images(folder, samples, manifest["path"].tolist(), link, settings.runtime(progress))
        (folder / MANIFEST).write_bytes(
            FrameTable(manifest.reset_index(drop=True)).render(range(len(manifest)), {})
        )
        (folder / ACCOUNT).write_bytes(account)
    return Export(Path(output), manifest, left_out, remains, audit)


def _as_decided(
    readable: Embedded, audit: Result, new_labels: dict[int, str], runtime: Runtime
) -> Embedded:
    dataset, features = audit.dataset, readable.features
    labels, given = dataset.labels_after(new_labels), dataset.skipped
    if (labelled := np.isin(given.rows, [*new_labels])).any():  # They had none, and were not read.
        source = (
            features.spec if isinstance(features, ImageFeatures) else audit.settings.feature_source
        )
        readable = embed(replace(dataset, skipped=given[~labelled]), source, runtime)
    samples = replace(readable.samples, labels=labels[readable.samples.rows])
    decided = replace(readable, samples=samples).without(samples.labels == "", NO_LABEL)
    return decided.after_drops(audit.decisions.dropped)


def _annotators(audit: Result) -> list[str]:
    if not isinstance(audit, Audit) or not audit.dataset.label_column.is_consensus:
        return []
    assert audit.annotators is not None
    rates = audit.annotators.dropna(subset="error_rate")[["annotator", "error_rate"]].to_numpy()
    each = ", ".join(f"{name} {rate:.1%}" for name, rate in rates)
    return [f"The labels are a consensus of the votes and the images. Error rates: {each}."]


def _named(samples: Samples) -> np.ndarray:
    """Beside a training split, rows with none are held out."""
    blank = np.where(samples.held_out, "holdout", "train").astype(object)
    return np.where(samples.splits == "", blank, samples.splits)


def _manifest(dataset: Dataset, samples: Samples) -> pd.DataFrame:
    columns = {
        "path": plan_paths(samples, multi_label=bool(dataset.label_column.findings)),
        "label": samples.labels,
        "split": samples.splits,
        "group": samples.groups,
        "id": samples.ids,
    }
    table = pd.DataFrame(columns, dtype=object)
    if findings := dataset.label_column.findings:
        states = pd.DataFrame([*map(findings.states_of, samples.labels)], columns=findings.names)
        table = table.join(states, rsuffix="_finding")
    return table.set_axis(dataset.table.index[samples.rows])


def _left_out(dataset: Dataset, skipped: Skipped) -> pd.DataFrame:
    own = dataset.samples[skipped.rows]
    columns = {"id": own.ids, "label": own.labels, "split": own.splits, "reason": skipped.reasons}
    return pd.DataFrame(columns, dtype=object).set_axis(dataset.table.index[skipped.rows])
