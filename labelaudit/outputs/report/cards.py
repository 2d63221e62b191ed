"""Cards: what the page shows for one decision, in the report and in the app alike."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.data.decisions.answers import HAS_COPIES
from labelaudit.features import Embedded
from labelaudit.features.values import ImageFeatures
from labelaudit.issues import Issues
from labelaudit.outputs.report.examples import similar_examples
from labelaudit.result import Audit, Result

Card = dict[str, Any]
MOST_CARDS = 1_000
_MOST_FLAWS = 200  # Of each kind.
_MOST_WARNINGS, _EXAMPLES = 12, 3


class Deck:
    """Makes cards from rows of the dataset.

    The page knows a row as `sample`, its place in `embedded`. That order is by content hash, so
    unlike a row number it gives no label away. `unread` rows are still to be read blind: they and
    their copies are never examples, and a card that shows one `waits` for its answer.
    """

    def __init__(
        self, audit: Result, embedded: Embedded, copy_sets: np.ndarray, unread: Collection[int]
    ) -> None:
        self._audit, self._given = audit, audit.dataset.samples
        self.has_images = isinstance(embedded.features, ImageFeatures)
        rows, count = embedded.samples.rows, len(self._given)
        self._sample, self._place, self._set = (np.full(count, -1) for _ in range(3))
        self._sample[rows], self._set[rows] = np.arange(len(rows)), copy_sets
        self._place[audit.samples.rows] = np.arange(len(audit.samples))
        self._hashes = embedded.image_hashes(count)
        self._hashes[pd.Index(self._hashes).duplicated(False) & (self._hashes != "")] += HAS_COPIES
        is_finding = isinstance(audit, Audit) and audit.is_finding
        self._column = {"column": audit.dataset.label_column.name} if is_finding else {}
        self._waits: dict[int, list[int]] = defaultdict(list)
        for row in unread:
            self._waits[self._set[row]].append(int(self._sample[row]))
        self._open = ~np.isin(self._set[audit.samples.rows], [*self._waits])

    def member(self, row: int) -> dict[str, Any]:
        return {
            "sample": int(self._sample[row]),
            "id": self._given.ids[row],
            "label": self._given.labels[row],
            "split": self._given.splits[row],
            "hash": self._hashes[row],
            **self._column,
        }

    def blind(self, row: int) -> Card:
        return {"kind": "check", "members": [{"sample": int(self._sample[row]), **self._column}]}

    def card(self, kind: str, rows: Sequence[int], detail: str) -> Card:
        waits = self._waits.get(self._set[rows[0]], [])
        return {
            "kind": kind,
            "members": [*map(self.member, rows)],
            "detail": detail,
            "waits": waits,
        }

    def queue(self, answered: Collection[int], wanted: Collection[int] = ()) -> list[Card]:
        """The worst label issues with a row not `answered`, and also those with a `wanted` row."""
        if not isinstance(audit := self._audit, Audit):
            return []
        cards: list[Card] = []
        for kind, detail, rows in self._issues(audit.label_issues):
            is_open = any(row not in answered for row in rows)
            if is_open and (len(cards) < MOST_CARDS or any(row in wanted for row in rows)):
                cards.append(self.card(kind, rows, detail) | {"rows": rows})
        p_wrong, expected = audit.p_wrong, audit.flags.expected_wrong
        for card in cards:
            places = self._place[np.array(card["rows"])]
            card["loss"] = round(float(audit.loss[places[0]]), 4)
            if audit.conclusive:
                card["expected"] = round(float(expected[places].sum()), 4)
            if card["kind"] != "conflict":
                suggested = audit.suggested_labels[places[0]]
                card["suggested"] = "" if suggested == card["members"][0]["label"] else suggested
                if audit.conclusive and np.isfinite(p_wrong[places[0]]):
                    card["pWrong"] = round(float(p_wrong[places[0]]), 4)
        self._add_examples(audit, [card for card in cards if card["kind"] != "conflict"])
        return [*map(_without_rows, cards)]

    def flaws(self, kind: str, answered: Collection[int]) -> list[Card]:
        """The worst leaks, outliers or images of low quality that are not `answered`."""
        flaws = self._audit.flaws
        issues = [
            each for each in self._issues(flaws[flaws.kinds == kind]) if each[2][0] not in answered
        ]
        cards = [
            self.card(k, rows, text) | {"rows": rows} for k, text, rows in issues[:_MOST_FLAWS]
        ]
        if kind == "leak":
            self._add_partners(cards)
        elif isinstance(self._audit, Audit):
            self._add_examples(self._audit, cards)
        return [*map(_without_rows, cards)]

    def beyond(self, cards: Iterable[Card], answered: Collection[int]) -> tuple[int, float | None]:
        """How many labels are listed and not among `cards`, and the errors expected of them."""
        if not isinstance(audit := self._audit, Audit):
            return 0, None
        places, column = np.unique(audit.label_issues.places), self._column.get("column")
        rows = audit.samples.rows[places]
        shown = [
            m["sample"] for card in cards for m in card["members"] if m.get("column") == column
        ]
        rest = places[~np.isin(self._sample[rows], shown) & ~np.isin(rows, [*answered])]
        return len(rest), float(
            audit.flags.expected_wrong[rest].sum()
        ) if audit.conclusive else None

    def warnings(self) -> list[dict[str, Any]]:
        """Each with its examples, by caption."""

        def shown(rows: list[int]) -> list[int]:
            left = [r for r in rows if self._place[r] >= 0 and self._open[self._place[r]]]
            return self._sample[left[:_EXAMPLES]].tolist() if self.has_images else []

        return [
            {"message": w.message, "sides": [(c, shown(rows)) for c, rows in w.examples.items()]}
            for w in self._audit.warnings[:_MOST_WARNINGS]
        ]

    def _issues(self, found: Issues) -> list[tuple[str, str, list[int]]]:
        """Each row once, and the copies in a conflict together."""
        seen = set()
        issues: dict[tuple[str, int], tuple[str, str, list[int]]] = {}
        rows = self._audit.samples.rows[found.places].tolist()
        for row, kind, detail in zip(rows, found.kinds, found.details, strict=True):
            if row not in seen:
                seen.add(row)
                key = kind, self._set[row] if kind == "conflict" else row
                issues.setdefault(key, (kind, detail, []))[2].append(row)
        return [*issues.values()]

    def _add_partners(self, cards: list[Card]) -> None:
        """The training samples that a held-out one leaks through."""
        samples, sets = self._audit.samples, self._audit.groups.version_sets
        training = np.flatnonzero(self._audit.training & self._open) if cards else np.arange(0)
        rows = pd.Series(samples.rows[training])
        by_set, by_patient = (rows.groupby(key[training]).indices for key in (sets, samples.groups))
        for card in cards:
            place = self._place[card["rows"][0]]
            patient = by_patient.get(samples.groups[place] or None, [])
            partners = rows.iloc[by_set.get(sets[place], patient)[:2]]
            card["partners"] = [*map(self.member, partners)]

    def _add_examples(self, audit: Audit, cards: list[Card]) -> None:
        if not (self.has_images and cards):
            return
        places = self._place[[card["rows"][0] for card in cards]]
        given = [card["members"][0]["label"] for card in cards]
        labels = np.array(given + [card.get("suggested", "") for card in cards], object)
        found = similar_examples(audit, np.tile(places, 2), labels, self._open)
        samples = [self._sample[self._audit.samples.rows[own]].tolist() for own in found]
        for number, card in enumerate(cards):
            card["examples"] = [samples[number], samples[len(cards) + number]]


def _without_rows(card: Card) -> Card:
    return {key: value for key, value in card.items() if key != "rows"}
