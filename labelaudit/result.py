"""An audit's result, and the tables that users see of it."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.errors import counted
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.decisions import Decisions
from labelaudit.data.decisions.answers import Answer
from labelaudit.data.samples import DROPPED, NO_LABEL, Samples, is_in
from labelaudit.features import Embedded
from labelaudit.features.encoders.defaults import is_thorough
from labelaudit.features.values import Features, ImageFeatures, Probabilities
from labelaudit.issues import LABEL_KINDS, DatasetWarning, Issues
from labelaudit.issues.conflicts import find_conflicts
from labelaudit.issues.inspection import Inspection
from labelaudit.issues.labels import find_doubtful, find_suspects
from labelaudit.issues.leaks import find_leaks
from labelaudit.issues.shift import find_shifts
from labelaudit.rate.check_sample import Measurement
from labelaudit.rate.coverage import Coverage
from labelaudit.rate.estimator import Estimator
from labelaudit.rate.interval import Rate
from labelaudit.rate.tickets import Population
from labelaudit.rate.verdict import Flags, Verdict
from labelaudit.scoring.label_scores import LabelScores
from labelaudit.similarity import Groups

COLUMNS = ["rank", "id", "label", "suggested_label", "p_wrong", "loss", "split", "group"]
_SHOWN_ROWS = 10
_UNKNOWN_P_WRONG = 0.25


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """The result of an audit.

    Tables are indexed as the dataset is: by a DataFrame's own index, and otherwise by row number.
    The fields are the stages' values, whose arrays have one entry for each of `samples`.

    Attributes:
        noise_rate: The share of wrong training labels: `estimate`, `low` and `high`.
        conclusive: Whether the audit can tell. If not, `reason` says why.
        scores: Every scored sample, worst first.
        suspects: Those of them whose label is probably wrong.
        issues: All that deserves a look, in the order of review.
        warnings: Shifts and shortcuts, each with a `kind` and a `message`.
        duplicates: Each sample that has a copy or a near-copy.
        skipped: Each sample that was not scored, and why.
        removed: The rows that a cleaned manifest lacks.
    """

    dataset: Dataset
    settings: Settings
    estimator: Estimator
    decisions: Decisions
    embedded: Embedded  # As the decisions leave it.
    given_labels: np.ndarray  # Before the decisions.
    classes: np.ndarray  # The names of the class numbers in `label_scores`.
    training: np.ndarray  # Trained from, which held-out rows are too if there are no others.
    groups: Groups
    label_scores: LabelScores
    verdict: Verdict
    inspection: Inspection
    population: Population  # That a check sample is drawn from.
    measurement: Measurement | None  # By a check sample that was answered.

    @property
    def samples(self) -> Samples:
        return self.embedded.samples

    @property
    def features(self) -> Features:
        return self.embedded.features

    @property
    def noise_rate(self) -> Rate:
        return self.verdict.noise_rate

    @property
    def split_rates(self) -> dict[str, Rate]:
        return self.verdict.split_rates

    @property
    def reason(self) -> str | None:
        if self.verdict.reason is None:
            return None
        closer = "look more closely with --effort thorough"
        if not isinstance(self.features, ImageFeatures) or self.settings.model == "network":
            closer = "try stronger features, such as the default model's with --effort thorough"
        elif is_thorough(self.features.spec):
            closer = "try --embeddings made for such images, since --effort thorough is in use"
        return (
            f"{self.verdict.reason} The model disputes {self.verdict.disputed_share:.1%} of the "
            f"training labels. Measure the rate with --check 100 (scan, review), or {closer}."
        )

    @property
    def flags(self) -> Flags:
        return self.verdict.flags

    @property
    def conclusive(self) -> bool:
        return self.reason is None

    @property
    def may_remove(self) -> bool:
        """Whether suspects may be acted on: by a verdict, or by the user's own cut."""
        return self.conclusive or self.settings.forget_rate is not None

    @cached_property
    def reviewed(self) -> np.ndarray:
        return self.decisions.reviewed(self.samples.rows)

    @cached_property
    def unsettled(self) -> np.ndarray:
        return self.decisions.unsettled(self.samples.rows)

    @property
    def unassessed(self) -> np.ndarray:
        """Judged by neither the model nor a person."""
        return ~self.label_scores.assessed & ~self.reviewed

    @property
    def removable(self) -> np.ndarray:
        """The suspects that cleaning acts on: never held-out rows, and none without a verdict."""
        return self.flags.suspect & ~self.samples.held_out & self.may_remove

    @property
    def removed_rows(self) -> list[int]:
        return sorted([*self.samples.rows[self.removable].tolist(), *self.decisions.dropped])

    @property
    def removed(self) -> list[Any]:
        return self.dataset.table.index[self.removed_rows].tolist()

    @cached_property
    def loss(self) -> np.ndarray:
        """A label that a person has settled is right."""
        loss = self.label_scores.loss
        if self.decisions.readings and self.settings.model == "probe":
            return -np.log1p(-self.flags.p_wrong.clip(max=1 - 1e-15))
        return np.where(self.reviewed, min(loss[self.training].min(), 0), loss)

    @property
    def p_wrong(self) -> np.ndarray:
        """The network's loss is no probability."""
        return self.flags.p_wrong * (1 if self.settings.model == "probe" else np.nan)

    @cached_property
    def ranking(self) -> np.ndarray:
        """Places in `samples`: the suspects first, and then by loss."""
        return np.lexsort((-self.loss, ~self.flags.suspect))

    @cached_property
    def found(self) -> Issues:
        verdict, ranking, reviewed = self.verdict, self.ranking, self.reviewed
        odd_images, by_shortcut = self.inspection.odd_images, self.inspection.by_shortcut
        return Issues.join(
            [
                find_conflicts(self.samples.labels, self.groups.copy_sets, ranking, reviewed),
                find_suspects(verdict, ranking),
                find_doubtful(verdict, ranking, reviewed, self.unsettled, by_shortcut),
                find_leaks(self.samples, self.groups.version_sets, self.training),
                odd_images[~reviewed[odd_images.places]],
            ]
        )

    def of_kind(self, *kinds: str) -> np.ndarray:
        """Marks the samples with an issue of these kinds."""
        marked = np.zeros(len(self.samples), bool)
        marked[self.found.places[is_in(self.found.kinds, kinds)]] = True
        return marked

    @cached_property
    def warnings(self) -> list[DatasetWarning]:
        if isinstance(self.features, Probabilities):
            return self.inspection.shortcuts
        parts = self.samples, self.features, self.groups.cv_groups
        shifts = find_shifts(*parts, "split", self.samples.splits, self.training)
        for column, values in self.inspection.attributes.items():
            commonest = values == pd.Series(values).mode()[0]
            if not (values == self.samples.splits).all():
                shifts += find_shifts(*parts, column, values, commonest)
        return [*shifts, *self.inspection.shortcuts]

    @cached_property
    def suggested_labels(self) -> np.ndarray:
        """Another class for a suspect or a doubtful sample, and its own label for the rest."""
        labels, listed = self.samples.labels.copy(), self.of_kind("suspect", "doubtful")
        labels[listed] = self.classes[self.label_scores.suggested[listed]]
        return labels

    @property
    def rough_p_wrong(self) -> np.ndarray:
        """Of a class that the model does not know, any label could be wrong."""
        return np.where(self.label_scores.assessed, self.flags.p_wrong, _UNKNOWN_P_WRONG)

    def draw_check(self, size: int) -> list[Answer]:
        """A random sample of the unreviewed training rows, to be answered."""
        by_row = pd.Series(self.rough_p_wrong, self.samples.rows)
        column = self.dataset.label_column.name
        return self.population.draw(column, by_row, self.decisions, size, self.settings.seed)

    @property
    def scores(self) -> pd.DataFrame:
        return self.table_of(len(self.samples))

    @property
    def suspects(self) -> pd.DataFrame:
        return self.table_of(int(self.flags.suspect.sum()))[COLUMNS]

    def table_of(self, count: int) -> pd.DataFrame:
        """The worst `count` samples."""
        places = self.ranking[:count]
        samples = self.samples[places]
        values = (
            np.arange(1, len(places) + 1),
            samples.ids,
            samples.labels,
            self.suggested_labels[places],
            self.p_wrong[places],
            self.loss[places],
            samples.splits,
            samples.groups,
            self.flags.suspect[places],
        )
        return self._table(samples.rows, dict(zip([*COLUMNS, "suspect"], values, strict=True)))

    @property
    def issues(self) -> pd.DataFrame:
        places, samples = self.found.places, self.samples[self.found.places]
        suggested, scores = self.suggested_labels[places], self.found.scores
        is_other = (suggested != samples.labels) & is_in(self.found.kinds, LABEL_KINDS)
        columns = {
            "rank": np.arange(1, len(places) + 1),
            "kind": self.found.kinds,
            "id": samples.ids,
            "label": samples.labels,
            "suggested_label": np.where(is_other, suggested, ""),
            "score": np.where(np.isnan(scores), self.flags.p_wrong[places], scores),
            "set": self.set_numbers[places],
            "split": samples.splits,
            "group": samples.groups,
            "detail": self.found.details,
        }
        table = self._table(samples.rows, columns)
        return table.assign(set=table["set"].astype("Int64").replace(0, pd.NA))

    @cached_property
    def set_numbers(self) -> np.ndarray:
        """The sets of copies, numbered from 1 as users see them. 0 is no set."""
        numbers, has_copy = np.zeros(len(self.samples), int), self.groups.has_copy
        numbers[has_copy] = pd.factorize(self.groups.version_sets[has_copy])[0] + 1
        return numbers

    @property
    def skipped(self) -> pd.DataFrame:
        skipped = self.embedded.skipped
        ids = self.dataset.samples.ids[skipped.rows]
        return self._table(skipped.rows, {"id": ids, "reason": skipped.reasons})

    @property
    def duplicates(self) -> pd.DataFrame:
        copies = self.samples[self.groups.has_copy]
        sets = self.set_numbers[self.groups.has_copy]
        columns = {
            "cluster": sets,
            "id": copies.ids,
            "label": copies.labels,
            "split": copies.splits,
        }
        return self._table(copies.rows, columns).sort_values("cluster", kind="stable")

    @property
    def coverage(self) -> Coverage:
        skipped = self.embedded.skipped
        reasons = pd.Series(skipped.reasons, dtype=object)
        blank = int(reasons.str.startswith(NO_LABEL).sum())
        unreadable = int(skipped.unreadable.sum())
        dropped = int((reasons == DROPPED).sum())
        unassessed = self.training & self.unassessed & (self.measurement is None)
        return Coverage(
            covered=int((self.training & ~unassessed).sum()),
            blank=blank,
            held_out=int((~self.training).sum()),
            unassessed=int(unassessed.sum()),
            other=len(skipped) - blank - unreadable - dropped,
            unreadable=unreadable,
        )

    def headline(self) -> list[str]:
        if self.reason:
            return ["Cannot tell how many labels are wrong.", self.reason]
        lines = [f"Noise rate: {self.noise_rate}", str(self.coverage)]
        if measured := self.measurement:
            before = f"Before the corrections: {measured.original_rate}."
            lines.insert(1, f"Measured on {counted(measured.answered, 'random sample')}. {before}")
        return lines

    def __repr__(self) -> str:
        suspects = f"{counted(int(self.flags.suspect.sum()), 'suspect')} in {len(self.samples):,}"
        return "\n".join([*self.headline(), f"{suspects} samples."])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in repr(self).split("\n"))
        return lines + self.suspects.head(_SHOWN_ROWS).to_html()

    def _table(self, rows: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        series = {name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()}
        return pd.DataFrame(series).set_axis(self.dataset.table.index[rows])
