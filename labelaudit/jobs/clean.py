"""The manifest without its suspects, or with them corrected."""

from dataclasses import dataclass
from pathlib import Path

from labelaudit.audit import Audit, run_audit
from labelaudit.core.errors import CannotTellError
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, PathLike, Settings
from labelaudit.data import load_dataset
from labelaudit.outputs.destination import Destination
from labelaudit.outputs.tables import cleaned_manifest


@dataclass(frozen=True)
class Cleaning:
    """Rows are numbered as in the manifest, from 0. The first of `files` is the cleaned one."""

    audit: Audit
    kept: int
    removed: list[int]
    relabelled: dict[int, str]
    files: list[Path]


def clean(
    dataset: PathLike,
    settings: Settings = DEFAULTS,
    *,
    output: PathLike | None = None,
    relabel: bool = False,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Cleaning:
    """Raises CannotTellError, and writes nothing, when there is no ground to change any row."""
    loaded = load_dataset(dataset, settings)
    cleaned = Path(output) if output else loaded.beside("cleaned")
    loaded.check_suffix(cleaned)
    # Relabelled rows are saved as they were, and an earlier list of them must not go stale.
    stem = cleaned.stem.removesuffix(".cleaned")
    files = [
        cleaned,
        *(cleaned.parent / f"{stem}.{n}{cleaned.suffix}" for n in ("removed", "relabelled")),
    ]
    if not (relabel or settings.decisions or files[2].exists()):
        files.pop()
    destination = Destination(files, [loaded], settings, overwrite)
    audit = run_audit(loaded, settings, progress)
    if not audit.decided and settings.decisions is None:
        raise CannotTellError(f"{audit.reason} Nothing was written.")
    removed, relabelled = audit.removed, dict(audit.evidence.decisions.relabelled)
    if relabel:
        changed = audit.condemned.query("label != suggested_label")
        relabelled |= changed["suggested_label"].to_dict()
        removed = sorted(audit.evidence.decisions.dropped)
    originals = [loaded.manifest(removed), loaded.manifest(sorted(relabelled))]
    destination.write([cleaned_manifest(audit, removed, relabelled), *originals[: len(files) - 1]])
    return Cleaning(audit, len(loaded.samples) - len(removed), removed, relabelled, files)
