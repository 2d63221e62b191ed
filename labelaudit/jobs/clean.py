"""The manifest without its suspects, or with them corrected."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from labelaudit.audit import run_audit
from labelaudit.core.errors import CannotTellError, counted
from labelaudit.core.options import PathLike, PathOrData
from labelaudit.core.parallel import with_threads
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.data import load_dataset
from labelaudit.data.decisions import decision_sources
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.tables import spreadsheet_csv
from labelaudit.result import Audit, Result


@dataclass(frozen=True, repr=False)
class Cleaning:
    """Rows go by the dataset's index. The first of `files` is the cleaned manifest."""

    audit: Result
    files: list[Path]
    _removed_rows: list[int]
    _new_labels: dict[int, str]

    @property
    def kept(self) -> int:
        return len(self.audit.dataset.samples) - len(self._removed_rows)

    @property
    def removed(self) -> list[Any]:
        return self.audit.dataset.table.index[self._removed_rows].tolist()

    @property
    def relabelled(self) -> dict[Any, str]:
        index = self.audit.dataset.table.index[[*self._new_labels]].tolist()
        return dict(zip(index, self._new_labels.values(), strict=True))

    @cached_property
    def cleaned(self) -> pd.DataFrame:
        dataset = self.audit.dataset
        rows = dataset.rows_without(self._removed_rows)
        frame = dataset.frame(rows, self._new_labels)
        if dataset.label_column.is_consensus:
            return frame.assign(consensus=dataset.labels_after(self._new_labels)[rows])
        return frame

    def __repr__(self) -> str:
        changes = f"removed {len(self._removed_rows):,} and relabelled {len(self._new_labels):,}"
        return "\n".join([*self.audit.headline(), f"Kept {counted(self.kept, 'row')}; {changes}."])

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(line)}</p>" for line in repr(self).split("\n"))


@with_threads
def clean(
    dataset: PathOrData,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike | None = None,
    relabel: bool = False,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Cleaning:
    """Removes the training rows' suspects, and applies the decisions.

    Of several findings, a suspect one is marked as unknown, and its row stays.

    Args:
        dataset: A folder, a manifest or an .npz; or a DataFrame, or a torch or Hugging Face
            dataset.
        settings: The shared options.
        output: The cleaned manifest. By default NAME.cleaned.csv beside the dataset, and no file
            for data in memory.
        relabel: Corrects a suspect instead, if another class is more likely right than not.
        overwrite: Replaces files that are not this dataset's own unchanged results.
        progress: Hears what the run finds and how far it is.

    Raises:
        CannotTellError: There is no ground to change any row. Nothing is written.

    Example:
        >>> frame = pandas.read_csv("labels.csv", index_col="path").assign(file=lambda f: f.index)
        >>> result = labelaudit.clean(frame)
        >>> result.cleaned.equals(frame.drop(result.removed))
        True
    """
    loaded = load_dataset(dataset, settings.layout)
    sources = decision_sources(loaded, settings.decision_sources)
    files = _files(
        loaded.output(output, "cleaned"), relabel or bool(sources or loaded.label_column.findings)
    )
    if by_votes := loaded.label_column.is_consensus and bool(files):
        stem = files[0].stem.removesuffix(".cleaned")
        files = [*files[:2], files[0].with_name(f"{stem}.consensus.csv")]
    destination = Destination(files, [loaded], settings.input_files, overwrite)
    audit = run_audit(loaded, settings, progress)
    if not audit.may_remove and not sources:
        hint = " A scan writes consensus.csv all the same." * loaded.label_column.is_consensus
        raise CannotTellError(f"{audit.reason} Nothing was written.{hint}")
    new_labels = audit.corrections(relabel=relabel)
    removed = [row for row in audit.removed_rows if row not in new_labels]
    parts = [(loaded.rows_without(removed), new_labels), (removed, {}), (sorted(new_labels), {})]
    contents = [loaded.manifest(*part) for part in parts[: len(files) - by_votes]]
    if by_votes:
        assert isinstance(audit, Audit)
        contents.append(spreadsheet_csv(audit.consensus_without(removed)))
    destination.write(contents)
    return Cleaning(audit, files, removed, new_labels)


def _files(cleaned: Path | None, relabels: bool) -> list[Path]:
    if cleaned is None:
        return []
    stem = cleaned.stem.removesuffix(".cleaned")
    removed, old = (
        cleaned.parent / f"{stem}.{n}{cleaned.suffix}" for n in ("removed", "relabelled")
    )
    # Relabelled rows are saved as they were, and an earlier list of them must not go stale.
    return [cleaned, removed, old] if relabels or old.exists() else [cleaned, removed]
