"""What people decided about samples, which always beats the model."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from labelaudit.core.options import PathOrData, is_path
from labelaudit.data.dataset import Dataset
from labelaudit.data.decisions.answers import Answer
from labelaudit.data.decisions.findings import sort_answers
from labelaudit.data.decisions.matching import Reading, match_rows
from labelaudit.data.decisions.readers import outcome_of, reader_of
from labelaudit.data.label_kinds import by_finding


@dataclass(frozen=True)
class Decisions:
    """Answers, and what they come to for each row of the dataset."""

    answers: Sequence[Answer] = ()
    readings: Sequence[Reading] = ()
    kept: Sequence[int] = ()
    dropped: Sequence[int] = ()
    relabelled: Mapping[int, str] = field(default_factory=dict)
    unsure: Sequence[int] = ()
    disputed: Sequence[int] = ()  # Between readers.
    # The labels as they were, of rows whose correction the manifest already holds.
    replaced_labels: Mapping[int, str] = field(default_factory=dict)
    lapsed: Mapping[str, str] = field(default_factory=dict)  # Why an id's answer was not used.
    by_finding: Mapping[str, "Decisions"] = field(default_factory=dict)  # Of a multi-label dataset.

    def reviewed(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(rows, [*self.kept, *self.relabelled, *self.dropped])

    def found_wrong(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(rows, [*self.relabelled, *self.replaced_labels, *self.dropped])

    def unsettled(self, rows: np.ndarray) -> np.ndarray:
        """Read without a result. Such a row is never changed."""
        return np.isin(rows, [*self.unsure, *self.disputed])

    def describe(self) -> list[str]:
        if self.by_finding:
            own = {name: each for name, each in self.by_finding.items() if each.answers}
            lines = [f"{name}: {line}" for name, each in own.items() for line in each.describe()]
            first = f"Decisions: {len(self.kept):,} rows stay, {len(self.dropped):,} dropped."
            return [first, *replace(self, by_finding={}).describe()[1:], *lines]
        counts = {"kept": self.kept, "relabelled": self.relabelled, "dropped": self.dropped}
        open_rows = {"unsure": self.unsure, "disputed between readers": self.disputed}
        counts |= {word: rows for word, rows in open_rows.items() if rows}
        made = ", ".join(f"{len(rows):,} {word}" for word, rows in counts.items())
        lapsed = Counter(self.lapsed.values()).most_common()
        return [f"Decisions: {made}.", *(f"Lapsed decisions: {n:,} ({why})." for why, n in lapsed)]


def default_file(dataset: Dataset) -> Path | None:
    """Where the review app saves: NAME.decisions.csv beside the dataset.

    NAME.cleaned.csv shares it, unless its ids are row numbers, which cleaning has shifted.
    """
    file, ids = dataset.output(None, "decisions", ".csv"), dataset.samples.ids
    if file is None or ids[-1] == str(len(ids) - 1):
        return file
    return file.with_name(file.name.replace(".cleaned.decisions.", ".decisions."))


def decision_sources(dataset: Dataset, given: Sequence[PathOrData]) -> list[PathOrData]:
    """Those given, and the default file unless one of them is ""."""
    sources = [source for source in given if not (isinstance(source, str) and not source)]
    default = default_file(dataset)
    if default is None or len(sources) < len(given) or not default.is_file():
        return sources
    named = {Path(source).resolve() for source in sources if is_path(source)}
    return sources if default.resolve() in named else [default, *sources]


def decide(answers: Sequence[Answer], dataset: Dataset, hashes: np.ndarray) -> Decisions:
    """`hashes` has each row's content hash, blank where it is not known."""
    if dataset.label_column.findings:
        return _decide_findings(answers, dataset, hashes)
    return _decide(answers, dataset, hashes)


def _decide_findings(answers: Sequence[Answer], dataset: Dataset, hashes: np.ndarray) -> Decisions:
    """A reader's drop holds for all findings, and their answer on a row for those without one."""
    own, datasets = sort_answers(answers, dataset), by_finding(dataset)
    rows = _decide(own[None], dataset, hashes)
    parts = {name: _decide(own[name], part, hashes) for name, part in datasets.items()}
    drops = [r for each in (rows, *parts.values()) for r in each.readings if r.decision == "drop"]

    def by_reader(readings: Sequence[Reading]) -> dict[tuple[int, str, str], Reading]:
        return {(r.row, reader_of(r), r.answer.final): r for r in readings if r.decision}

    for name, part in parts.items():
        counted = [*by_reader([*rows.readings, *part.readings, *drops]).values()]
        settled = _settle(part.answers, counted, part.lapsed, datasets[name])
        parts[name] = replace(settled, readings=[*dict.fromkeys([*part.readings, *counted])])
    asked = {reading.row for reading in drops}
    dropped = asked.intersection(*(part.dropped for part in parts.values()))
    parts = {
        name: replace(
            part,
            dropped=sorted(dropped),
            disputed=sorted({*part.disputed, *part.dropped} - dropped),
        )
        for name, part in parts.items()
    }
    seen = {row for part in parts.values() for row in (*part.kept, *part.relabelled)}
    return replace(
        rows, answers=answers, kept=sorted(seen), dropped=sorted(dropped), by_finding=parts
    )


def _decide(answers: Sequence[Answer], dataset: Dataset, hashes: np.ndarray) -> Decisions:
    if not answers:
        return Decisions()
    readings, lapsed = match_rows(answers, dataset, hashes)
    reasons = {answer.id: reason for answer, reason in lapsed.items() if answer.decision}
    return _settle(answers, readings, reasons, dataset)


def _settle(
    answers: Sequence[Answer],
    readings: Sequence[Reading],
    lapsed: Mapping[str, str],
    dataset: Dataset,
) -> Decisions:
    by_row = defaultdict(list)
    for reading in readings:
        if reading.decision:
            by_row[reading.row].append(reading)
    outcomes = {row: outcome_of(own) for row, own in sorted(by_row.items())}

    def rows(word: str) -> list[int]:
        return [row for row, (decision, _) in outcomes.items() if decision == word]

    labels, earlier = (
        dataset.samples.labels,
        {r.row: r.earlier_label for r in readings if r.earlier_label},
    )
    return Decisions(
        answers=answers,
        readings=readings,
        kept=rows("keep"),
        dropped=rows("drop"),
        relabelled={row: outcomes[row][1] for row in rows("relabel")},
        unsure=rows("unsure"),
        disputed=rows("disputed"),
        replaced_labels={
            r: earlier[r] for r in rows("keep") if earlier.get(r, labels[r]) != labels[r]
        },
        lapsed=lapsed,
    )
