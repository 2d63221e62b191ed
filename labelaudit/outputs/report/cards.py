"""Cards: what the page shows for one decision, in the report and in the app alike."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.data.decisions.answers import HAS_COPIES
from labelaudit.features import Embedded
from labelaudit.features.values import ImageFeatures
from labelaudit.outputs.report.examples import similar_examples
from labelaudit.result import Audit

Card = dict[str, Any]
MOST_CARDS = 1_000
_COPY_SETS, _PER_COPY_SET = 12, 4


class Deck:
    """Makes cards from rows of the dataset.

    The page knows a row as `sample`, its place in `embedded`. That order is by content hash, so
    unlike a row number it gives no label away. `unread` rows are still to be read blind: they and
    their copies are never examples, and a card that shows one `waits` for its answer.
    """

    def __init__(
        self, audit: Audit, embedded: Embedded, copy_sets: np.ndarray, unread: Collection[int]
    ) -> None:
        self._audit, self._given = audit, audit.dataset.samples
        self.has_images = isinstance(embedded.features, ImageFeatures)
        rows, count = embedded.samples.rows, len(self._given)
        self._sample, self._place, self._set = (np.full(count, -1) for _ in range(3))
        self._sample[rows], self._set[rows] = np.arange(len(rows)), copy_sets
        self._place[audit.samples.rows] = np.arange(len(audit.samples))
        self._hashes = embedded.image_hashes(count)
        self._hashes[pd.Index(self._hashes).duplicated(False) & (self._hashes != "")] += HAS_COPIES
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
        }

    def blind(self, row: int) -> Card:
        return {"kind": "check", "members": [{"sample": int(self._sample[row])}]}

    def card(self, kind: str, rows: Sequence[int], detail: str) -> Card:
        waits = self._waits.get(self._set[rows[0]], [])
        return {
            "kind": kind,
            "members": [*map(self.member, rows)],
            "detail": detail,
            "waits": waits,
        }

    def queue(self, answered: Collection[int], wanted: Collection[int] = ()) -> list[Card]:
        """The worst issues that have a row not `answered`, and also those with a `wanted` row."""
        audit = self._audit
        cards: list[Card] = []
        for kind, detail, rows in self._issues():
            is_open = any(row not in answered for row in rows)
            if is_open and (len(cards) < MOST_CARDS or any(row in wanted for row in rows)):
                cards.append(self.card(kind, rows, detail) | {"rows": rows})
        p_wrong, expected = audit.p_wrong, audit.flags.expected_wrong
        for card in cards:
            places = self._place[np.array(card["rows"])]
            if audit.conclusive:
                card["expected"] = round(float(expected[places].sum()), 4)
            if card["kind"] != "conflict":
                suggested = audit.suggested_labels[places[0]]
                card["suggested"] = "" if suggested == card["members"][0]["label"] else suggested
                if audit.conclusive and np.isfinite(p_wrong[places[0]]):
                    card["pWrong"] = round(float(p_wrong[places[0]]), 4)
        self._add_examples([card for card in cards if card["kind"] != "conflict"])
        return [{key: value for key, value in card.items() if key != "rows"} for card in cards]

    def beyond(self, cards: Iterable[Card], answered: Collection[int]) -> dict[str, Any]:
        """How many samples are listed and not among `cards`, and the errors expected of them."""
        places = np.unique(self._audit.found.places)
        rows = self._audit.samples.rows[places]
        shown = [member["sample"] for card in cards for member in card["members"]]
        rest = places[~np.isin(self._sample[rows], shown) & ~np.isin(rows, [*answered])]
        expected = float(self._audit.flags.expected_wrong[rest].sum())
        return {"samples": len(rest), "expected": expected if self._audit.conclusive else None}

    def leaks(self) -> list[list[dict[str, Any]]]:
        """The first few sets of copies that span splits."""
        rows = self._audit.samples.rows[self._audit.groups.has_copy & self._open]
        copies = pd.DataFrame(
            {"row": rows, "split": self._given.splits[rows], "set": self._set[rows]}
        )
        mixed = copies[copies.groupby("set")["split"].transform("nunique") > 1]
        mixed = mixed[mixed["set"].isin(mixed["set"].unique()[:_COPY_SETS])]
        shown = mixed.drop_duplicates(["set", "split"]).groupby("set").head(_PER_COPY_SET)
        return [[*map(self.member, own)] for _, own in shown.groupby("set")["row"]]

    def _issues(self) -> list[tuple[str, str, list[int]]]:
        """Each row once, and the copies in a conflict together."""
        found, seen = self._audit.found, set()
        issues: dict[tuple[str, int], tuple[str, str, list[int]]] = {}
        rows = self._audit.samples.rows[found.places].tolist()
        for row, kind, detail in zip(rows, found.kinds, found.details, strict=True):
            if row not in seen:
                seen.add(row)
                key = kind, self._set[row] if kind == "conflict" else row
                issues.setdefault(key, (kind, detail, []))[2].append(row)
        return [*issues.values()]

    def _add_examples(self, cards: list[Card]) -> None:
        if not (self.has_images and cards):
            return
        places = self._place[[card["rows"][0] for card in cards]]
        given = [card["members"][0]["label"] for card in cards]
        labels = np.array(given + [card["suggested"] for card in cards], object)
        found = similar_examples(self._audit, np.tile(places, 2), labels, self._open)
        samples = [self._sample[self._audit.samples.rows[own]].tolist() for own in found]
        for number, card in enumerate(cards):
            card["examples"] = [samples[number], samples[len(cards) + number]]
