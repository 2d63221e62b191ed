"""Accounts for each row: its content hash, a decision on it, or why it is skipped."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from labelaudit.core import limits
from labelaudit.core.errors import InputError, UnreadableError, some
from labelaudit.core.parallel import map_batches
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data.dataset import Dataset, learnt_from
from labelaudit.data.decisions import Decisions, match_decisions
from labelaudit.data.pixels import Source, identify, number_patients

DROPPED = "dropped in review"

Identities = list[tuple[str, str, str]]  # A hash, a patient, and the reason if it is unreadable.


def _identities(sources: Sequence[Source]) -> Identities:
    found = []
    for source in sources:
        try:
            identity = identify(source)
            found.append((identity.digest.hex(), identity.patient, ""))
        except UnreadableError as error:
            found.append(("", "", str(error)))
    return found


class Roster:
    """`samples` are the dataset's, plus `hash`, `reviewed` and `unreadable`."""

    def __init__(self, dataset: Dataset, settings: Settings, progress: Progress) -> None:
        self._dataset, self._settings, self._progress = dataset, settings, progress
        self.samples = dataset.samples.assign(hash="", reviewed=False, unreadable=False)
        self.decisions = Decisions()

    def usable(self) -> pd.DataFrame:
        """The rows not skipped, in an order that content alone decides."""
        return self.samples[self.samples["skip"] == ""].sort_values(["hash", "id"])

    def skipped(self) -> pd.DataFrame:
        rows = self.samples[self.samples["skip"] != ""].rename(columns={"skip": "reason"})
        return rows[["id", "reason", "unreadable", "split", "group"]]

    def identify(
        self, sources: pd.Series, read: Callable[[Sequence], Identities] = _identities
    ) -> None:
        """Hashes the content, and takes groups from DICOM headers if the dataset has none."""
        samples, found = self.samples, []
        sources = sources[samples.index[samples["skip"] == ""]]
        with self._progress.task("Reading files", len(sources)) as advance:
            for batch in map_batches(read, sources.tolist(), 256, self._settings.workers):
                found += batch
                advance(len(batch))
        table = pd.DataFrame(found, sources.index, ["hash", "patient", "problem"], dtype=object)
        samples["hash"] = table["hash"].reindex(samples.index, fill_value="")
        self.skip_unreadable(table["problem"])
        if self._settings.group_column is None and (samples["group"] == "").all():
            # Serial numbers, so that no header value reaches an output.
            patients = table[table["patient"] != ""].sort_values("hash")["patient"]
            if len(patients):
                numbers = number_patients(patients)
                samples.loc[patients.index, "group"] = numbers.astype(str)
                self._progress.note(f"{numbers.max():,} groups from DICOM's PatientID.")
        named = samples["group"][samples["group"] != ""]
        if named.nunique() == 1 and len(named) > len(samples) / 2:
            samples["group"] = ""  # One id for everybody is a placeholder.

    def skip_unreadable(self, reasons: pd.Series) -> None:
        """A blank reason is none. It is an error if most rows end up unreadable."""
        samples = self.samples
        rows = reasons.index[(reasons != "") & (samples["skip"][reasons.index] == "")]
        samples.loc[rows, "skip"] = reasons[rows]
        samples.loc[rows, "unreadable"] = True
        bad = samples["skip"][samples["unreadable"]]
        if len(bad) > (samples["skip"] == "").sum():
            reason = bad.mode()[0]
            hint = f" Paths were looked up under {self._dataset.root}; see --root."
            raise InputError(
                f"{self._dataset.path}: {len(bad):,} of {len(samples):,} samples cannot be used. "
                f"The commonest reason: {reason}.{hint if 'not found' in reason else ''}"
            )

    def apply_decisions(self) -> None:
        if self._settings.decisions is None:
            return
        samples = self.samples
        # A vector's hash changes with its model, and says nothing of the image.
        hashes = samples["hash"].where(pd.Series(self._settings.needs_images, samples.index), "")
        made = self.decisions = match_decisions(
            Path(self._settings.decisions), self._dataset, hashes
        )
        samples.loc[list(made.relabelled), "label"] = list(made.relabelled.values())
        samples.loc[sorted(made.dropped), ["skip", "unreadable"]] = [DROPPED, False]
        samples["reviewed"] = samples.index.isin(made.reviewed)
        self._progress.note(
            f"Decisions: {len(made.kept):,} kept, {len(made.relabelled):,} relabelled, "
            f"{len(made.dropped):,} dropped."
        )
        for reason, count in pd.Series(made.lapsed, dtype=object).value_counts().items():
            self._progress.note(f"Lapsed decisions: {count:,} ({reason}).")

    def training_classes(self) -> list[str]:
        """Refuses a count of classes that cannot be audited."""
        samples, path = self.samples, self._dataset.path
        classes = sorted(samples["label"][(samples["skip"] == "") & learnt_from(samples)].unique())
        if len(classes) < 2:
            found = f"only one class, {some(classes)}," if classes else "no labelled samples"
            raise InputError(
                f"{path} has {found} in its usable training rows, and an audit needs two classes. "
                "For a manifest, check --label-column, and --blank-label if blank means negative."
            )
        if len(classes) > limits.CLASSES:
            raise InputError(
                f"{path} has {len(classes):,} classes, over the limit of {limits.CLASSES:,}. "
                "Check --label-column."
            )
        return classes

    def skip_unknown_classes(self) -> None:
        unknown = (self.samples["skip"] == "") & ~self.samples["label"].isin(
            self.training_classes()
        )
        self.samples.loc[unknown, "skip"] = "its class is not in the training rows"
