"""What one reader is shown, given everyone's answers."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from labelaudit.audit import Prepared
from labelaudit.core.errors import InputError
from labelaudit.data.decisions import Decisions
from labelaudit.data.decisions.matching import Reading
from labelaudit.data.decisions.readers import reader_of
from labelaudit.issues import FLAW_KINDS
from labelaudit.outputs.report.cards import MOST_CARDS, Card, Deck
from labelaudit.result import Audit
from labelaudit.review_app.images import most_similar

_LAST_DROPPED, _SIMILAR = 5, 50


class Worklist:
    """The cards come from `own`, an audit that knows no other reader's answers but final ones.

    So neither a card nor its rank shows what a colleague said. `joint` has all answers.
    """

    def __init__(self, prepared: Prepared, own: Audit, joint: Decisions, reader: str) -> None:
        self.own, self._joint, self._embedded = own, joint, prepared.embedded
        scored = set(self._embedded.samples.rows.tolist())
        self._readings = [r for r in joint.readings if r.decision and r.row in scored]
        self._mine = [each for each in self._readings if reader_of(each) == reader]
        self._answered = {each.row: each for each in self._mine if not each.answer.final}
        self._drawn = own.population.latest_sample(joint).tickets
        unread = [row for row in self._drawn if row not in self._answered]
        self.deck = Deck(own, self._embedded, prepared.groups.copy_sets, unread)

    def state(self) -> dict[str, Any]:
        queue = _unless_waiting(self._queue())
        flaws = [card for kind in FLAW_KINDS for card in self.deck.flaws(kind, self._answered)]
        rest = [*_unless_waiting(flaws), *self._disputes(), *self._earlier()]
        return {
            "cards": [*map(self._blind, self._drawn), *queue, *rest],
            "beyond": self.deck.beyond(queue, self._answered),
            "answers": self._answers(),
        }

    def similar(self) -> list[Card]:
        """The unanswered samples that look most like those dropped last."""
        dropped = [row for row, each in self._answered.items() if each.decision == "drop"]
        if not dropped:
            raise InputError("Drop a sample first: this finds more like those that you dropped.")
        examples = np.array([self._sample(row) for row in dropped[-_LAST_DROPPED:]])
        rows = self._embedded.samples.rows[most_similar(self._embedded.features.vectors, examples)]
        rows = rows[~np.isin(rows, [*self._answered])][:_SIMILAR]
        detail = "looks like those that you dropped last"
        return _unless_waiting([self.deck.card("similar", [row], detail) for row in rows])

    def _queue(self) -> list[Card]:
        """This reader's issues, and then the rest of what only others have read."""
        settled = {each.row for each in self._readings if each.answer.final}
        others = {each.row for each in self._readings} - settled - {*self._answered}
        cards = self.deck.queue(self._answered, wanted=others)
        # By sample, since the file's order would hint at what the others found.
        rows = {self._sample(row): row for row in others}
        listed = {member["sample"] for card in cards for member in card["members"]}
        detail = "another reader has answered it"
        cards += [self.deck.card("sample", [rows[s]], detail) for s in sorted(rows.keys() - listed)]
        return [c | {"second": any(m["sample"] in rows for m in c["members"])} for c in cards]

    def _disputes(self) -> list[Card]:
        """Those that this reader has answered, or has settled and may reopen."""
        rows = {*self._joint.disputed} & {*self._answered}
        rows |= {each.row for each in self._mine if each.answer.final}
        readings = defaultdict(list)
        for each in self._readings:
            readings[each.row].append(_said(each) | {"reader": each.answer.reader})
        cards = [
            self.deck.card("disputed", [r], "") | {"readings": readings[r]} for r in sorted(rows)
        ]
        return _unless_waiting(cards)

    def _earlier(self) -> list[Card]:
        rows = [row for row in reversed(self._answered) if row not in self._drawn][:MOST_CARDS]
        return _unless_waiting([self.deck.card("sample", [r], "you have read it") for r in rows])

    def _blind(self, row: int) -> Card:
        card = self.deck.blind(row)
        if not self.deck.has_images:  # The reader must look it up elsewhere.
            card["members"][0]["id"] = self.deck.member(row)["id"]
        return card

    def _answers(self) -> list[dict[str, Any]]:
        """Oldest first. A final answer that another contradicts has settled nothing."""
        disputed, answers = set(self._joint.disputed), []
        for each in self._mine:
            final, said = bool(each.answer.final), _said(each)
            blind = each.row in self._drawn and not final
            if blind and each.decision == "keep":
                said = {"decision": "relabel", "newLabel": self.deck.member(each.row)["label"]}
            if not (final and each.row in disputed):
                answers.append(
                    said | {"sample": self._sample(each.row), "final": final, "check": blind}
                )
        return answers

    def _sample(self, row: int) -> int:
        return self.deck.member(row)["sample"]


def _said(reading: Reading) -> dict[str, Any]:
    return {"decision": reading.decision, "newLabel": reading.new_label}


def _unless_waiting(cards: Sequence[Card]) -> list[Card]:
    """What would show a drawn image with its label is not even sent."""
    return [card for card in cards if not card["waits"]]
