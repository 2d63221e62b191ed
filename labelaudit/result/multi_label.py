"""The result for a dataset with several findings an image."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from labelaudit.core.errors import counted, some
from labelaudit.data.decisions.answers import Answer
from labelaudit.data.manifests.findings import UNKNOWN
from labelaudit.issues import FLAW_KINDS, KINDS
from labelaudit.rate.coverage import Coverage
from labelaudit.rate.interval import Rate
from labelaudit.result.base import BaseAudit
from labelaudit.result.single import Audit


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MultiLabelAudit(BaseAudit):
    """As `Audit`. Its tables have a row for each sample and finding, named in `label_column`.

    Attributes:
        findings: Each finding's own `Audit`, with its rate and its verdict.
        noise_rate: The share of wrong cells, over all findings.
        conclusive: Whether the audit can tell for every finding.
        removed: The rows that a review dropped. No wrong finding costs a row.
    """

    findings: Mapping[str, Audit]

    @property
    def parts(self) -> Sequence[Audit]:
        return [*self.findings.values()]

    @property
    def noise_rate(self) -> Rate:
        rates = [astuple(part.noise_rate) for part in self.parts]
        return Rate.of(*np.average(rates, 0, [part.training.sum() for part in self.parts]))

    @property
    def coverage(self) -> Coverage:
        """In cells."""
        return Coverage(*np.sum([astuple(part.coverage) for part in self.parts], axis=0).tolist())

    @property
    def reason(self) -> str | None:
        silent = [name for name, part in self.findings.items() if not part.conclusive]
        if not silent:
            return None
        return (
            f"The images show {some(silent, 20)} too weakly to tell wrong labels from hard images. "
            "Measure their rates with --check 100 (scan, review)."
        )

    @property
    def conclusive(self) -> bool:
        return self.reason is None

    @property
    def may_remove(self) -> bool:
        return any(part.may_remove for part in self.parts)

    @property
    def removed_rows(self) -> list[int]:
        return [*self.decisions.dropped]

    def corrections(self, *, relabel: bool = False, held_out: bool = False) -> dict[int, str]:
        """Rows' new lists of findings. A suspect becomes unknown, unless it is relabelled."""
        findings = self.dataset.label_column.findings
        assert findings is not None
        states = findings.states.copy()
        for place, name in enumerate(findings.names):
            new_labels = self.decisions.by_finding[name].relabelled
            if part := self.findings.get(name):
                states[part.suspect_rows(held_out=held_out), place] = UNKNOWN
                new_labels = part.corrections(relabel=relabel)
            for row, label in new_labels.items():
                states[row, place] = findings.classes[place].index(label)
        rows = np.flatnonzero((states != findings.states).any(axis=1))
        return {row: findings.label(states[row]) for row in rows.tolist()}

    def draw_check(self, size: int) -> list[Answer]:
        """That many for each finding."""
        return [answer for part in self.parts for answer in part.draw_check(size)]

    @property
    def scores(self) -> pd.DataFrame:
        return self._ranked([part.scores for part in self.parts], ["suspect", "loss"])

    @property
    def suspects(self) -> pd.DataFrame:
        return self._ranked([part.suspects for part in self.parts], ["loss"])

    def worst(self, count: int) -> pd.DataFrame:
        return self.scores.head(count).drop(columns="suspect")

    def headline(self) -> list[str]:
        lines = []
        for name, part in self.findings.items():
            lines.append(f"{name}: {part.noise_rate if part.conclusive else 'cannot tell'}")
        told = sum(part.conclusive for part in self.parts)
        first = f"Wrong labels, for {told} of {counted(len(lines), 'finding')}:"
        return [first, *lines, *filter(None, [self.reason])]

    def _ranked(self, tables: list[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
        table = self._named(tables).sort_values(keys, ascending=False, kind="stable")
        return table.assign(rank=np.arange(1, len(table) + 1))

    def _joined(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """Conflicts and flaws keep their order, and the rest go by their scores."""
        table = self._named(tables)
        scores = table["score"].mask(table["kind"].isin(["conflict", *FLAW_KINDS]), 0)
        return table.iloc[np.lexsort((-scores, pd.Index(KINDS).get_indexer(table["kind"])))]

    def _named(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """A table after those of the findings is of whole rows."""
        pairs = zip([*self.findings, ""], tables, strict=False)
        return pd.concat([table.assign(label_column=name) for name, table in pairs])
