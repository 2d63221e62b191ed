"""The result for one label an image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from labelaudit.core.errors import counted
from labelaudit.data.decisions.answers import Answer
from labelaudit.data.samples import DROPPED, NO_LABEL, is_in
from labelaudit.features.encoders.defaults import is_thorough
from labelaudit.features.values import ImageFeatures
from labelaudit.issues import LABEL_KINDS, Issues
from labelaudit.issues.conflicts import find_conflicts
from labelaudit.issues.labels import find_doubtful, find_suspects, with_grades, with_votes
from labelaudit.issues.shortcuts import Shortcuts
from labelaudit.rate.check_sample import Measurement
from labelaudit.rate.coverage import Coverage
from labelaudit.rate.estimator import Estimator
from labelaudit.rate.interval import Rate
from labelaudit.rate.tickets import Population
from labelaudit.rate.verdict import Flags, Verdict
from labelaudit.result.base import BaseAudit
from labelaudit.result.votes import Votes
from labelaudit.scoring.label_scores import LabelScores

COLUMNS = ["rank", "id", "label", "suggested_label", "p_wrong", "loss", "split", "group"]
_UNKNOWN_P_WRONG = 0.25


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Audit(BaseAudit):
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
        consensus, annotators: With several annotators, each row's label, and each one's errors.
        removed: The rows that a cleaned manifest lacks.
    """

    estimator: Estimator
    given_labels: np.ndarray  # Before the decisions.
    classes: np.ndarray  # The names of the class numbers in `label_scores`.
    label_scores: LabelScores
    verdict: Verdict
    shortcuts: Shortcuts
    population: Population  # That a check sample is drawn from.
    measurement: Measurement | None  # By a check sample that was answered.
    votes: Votes | None

    @property
    def parts(self) -> Sequence["Audit"]:
        return [self]

    @property
    def is_finding(self) -> bool:
        return self.dataset.label_column.is_finding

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
        if self.votes and self.label_scores.assessed.all():
            return (
                f"The votes and the images leave {self.verdict.disputed_share:.1%} of the training "
                "labels open. Have those read once more, or measure the rate with --check 100."
            )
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

    def suspect_rows(self, *, held_out: bool) -> np.ndarray:
        """Of the `removable` suspects and, if asked, their like in the held-out splits."""
        wanted = self.flags.suspect & self.may_remove if held_out else self.removable
        return self.samples.rows[wanted]

    @property
    def removed_rows(self) -> list[int]:
        return sorted([*self.samples.rows[self.removable].tolist(), *self.decisions.dropped])

    def corrections(self, *, relabel: bool = False) -> dict[int, str]:
        """Rows' new labels: the decisions', and with `relabel` those more likely right than not."""
        sure = self.removable & (self.flags.p_wrong * self.label_scores.suggested_share > 0.5)
        rows, labels = self.samples.rows[sure & relabel], self.suggested_labels[sure & relabel]
        return dict(self.decisions.relabelled) | dict(
            sorted(zip(rows.tolist(), labels, strict=True))
        )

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
    def label_issues(self) -> Issues:
        ranking, reviewed, scores = self.ranking, self.reviewed, self.label_scores
        doubts = reviewed, self.unsettled, self.shortcuts.explained
        found = Issues.join(
            [
                find_conflicts(self.samples.labels, self.groups.copy_sets, ranking, reviewed),
                find_suspects(self.verdict, ranking),
                find_doubtful(self.verdict, ranking, *doubts, fewest=0 if self.is_finding else 10),
            ]
        )
        found = replace(found, scores=self.flags.p_wrong[found.places])
        if self.votes:
            votes = self.dataset.label_column.votes
            assert votes is not None
            return with_votes(found, votes.to_numpy()[self.samples.rows[found.places]])
        return with_grades(found, scores.grades_off) if self.settings.grades else found

    @cached_property
    def suggested_labels(self) -> np.ndarray:
        """Another class for a suspect or a doubtful sample, and its own label for the rest."""
        labels, found = self.samples.labels.copy(), self.label_issues
        listed = found.places[found.kinds != "conflict"]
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
        return self.worst(int(self.flags.suspect.sum()))

    def worst(self, count: int) -> pd.DataFrame:
        return self.table_of(count)[COLUMNS]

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

    def listed(self, found: Issues) -> pd.DataFrame:
        suggested, labels = self.suggested_labels[found.places], self.samples.labels[found.places]
        is_other = (suggested != labels) & is_in(found.kinds, LABEL_KINDS)
        table = super().listed(found)
        return table.assign(suggested_label=table["suggested_label"].mask(is_other, suggested))

    @property
    def consensus(self) -> pd.DataFrame | None:
        return self.consensus_without([]) if self.votes else None

    def consensus_without(self, removed: Sequence[int]) -> pd.DataFrame:
        """In the dataset's order. A reviewer's decision beats the votes."""
        assert self.votes is not None
        given, posterior = self.dataset.samples, self.votes.posterior(self.samples.rows)
        labels, confidence = np.full(len(given), "", object), np.zeros(len(given))
        labels[self.samples.rows] = self.votes.classes[posterior.argmax(axis=1)]
        confidence[self.samples.rows] = posterior.max(axis=1)
        decided = [*self.decisions.kept, *self.decisions.relabelled]
        labels[decided] = self.dataset.labels_after(self.decisions.relabelled)[decided]
        labels[[*removed]] = ""
        confidence[decided], rows = 1, np.flatnonzero(labels != "")
        columns = {"id": given.ids, "label": labels, "confidence": confidence}
        return self._table(rows, {name: values[rows] for name, values in columns.items()})

    @property
    def annotators(self) -> pd.DataFrame | None:
        return self.votes.table if self.votes else None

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
        if self.settings.grades and not self.measurement:
            lines.append("Only errors of two grades or more are counted.")
        if measured := self.measurement:
            before = f"Before the corrections: {measured.original_rate}."
            lines.insert(1, f"Measured on {counted(measured.answered, 'random sample')}. {before}")
        return lines
