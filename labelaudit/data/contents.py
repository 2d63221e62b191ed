"""What each sample holds, known by its hash, and which samples cannot be read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns
from labelaudit.core.errors import InputError, UnreadableError
from labelaudit.core.options import Runtime
from labelaudit.core.parallel import map_batches
from labelaudit.data.dataset import Dataset
from labelaudit.data.pixels import Source, identify, number_patients
from labelaudit.data.samples import Samples, Skipped, objects

Content = tuple[str, str, str]  # One entry of Contents.


@dataclass(frozen=True)
class Contents(Columns):
    hashes: np.ndarray
    patients: np.ndarray  # From DICOM headers, or blank.
    problems: np.ndarray  # Why the sample cannot be read, or blank.


def _file_contents(sources: Sequence[Source]) -> list[Content]:
    found = []
    for source in sources:
        try:
            identity = identify(source)
            found.append((identity.digest.hex(), identity.patient, ""))
        except UnreadableError as error:
            found.append(("", "", str(error)))
    return found


def read_contents(
    sources: np.ndarray,
    runtime: Runtime,
    read: Callable[[Sequence], list[Content]] = _file_contents,
) -> Contents:
    found: list[Content] = []
    with runtime.progress.task("Reading files", len(sources)) as advance:
        for batch in map_batches(read, sources.tolist(), 256):
            found += batch
            advance(len(batch))
    return Contents(*(objects([entry[field] for entry in found]) for field in range(3)))


def content_order(samples: Samples, contents: Contents) -> np.ndarray:
    """The readable samples, in an order that neither labels nor the manifest's order affect."""
    keys = pd.DataFrame({"hash": contents.hashes, "id": samples.ids}, dtype=object)
    return keys[contents.problems == ""].sort_values(["hash", "id"]).index.to_numpy()


def with_patients(
    dataset: Dataset, samples: Samples, contents: Contents, runtime: Runtime
) -> Samples:
    """With groups from DICOM headers, if the dataset names none."""
    groups = samples.groups.copy()
    named = pd.Series(contents.hashes)[contents.patients != ""].sort_values().index.to_numpy()
    ungrouped = (groups == "").all()
    # Headers know better than folders' names, unless some are blank or all say the same.
    better = len(named) == len(samples) and len({*contents.patients}) > 1
    free = ungrouped or (dataset.groups_are_guessed and better)
    if len(named) and not dataset.has_patient_column and free:
        numbers = number_patients(pd.Series(contents.patients[named], dtype=object))
        groups[named] = numbers.astype(str).tolist()
        runtime.progress.note(f"{numbers.max():,} groups from DICOM's PatientID.")
    given = groups[groups != ""]
    if len(given) > len(groups) / 2 and (given == given[0]).all():
        groups[:] = ""  # One id for everybody is a placeholder.
    return replace(samples, groups=groups)


def skip_unreadable(
    dataset: Dataset, skipped: Skipped, samples: Samples, problems: np.ndarray
) -> Skipped:
    """Adds the samples that have a problem. It is an error if most rows end up unreadable."""
    bad = problems != ""
    skipped = skipped.plus(samples.rows[bad], problems[bad], unreadable=True)
    reasons = pd.Series(skipped.reasons[skipped.unreadable])
    if len(reasons) > (~bad).sum():
        reason = reasons.mode()[0]
        hint = f" Paths were looked up under {dataset.root}; see --root."
        raise InputError(
            f"{dataset.name}: {len(reasons):,} of {len(dataset.samples):,} samples cannot be used. "
            f"The commonest reason: {reason}.{hint if 'not found' in reason else ''}"
        )
    return skipped
