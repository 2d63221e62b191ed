"""What one reader is shown, given everyone's answers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from labelaudit.audit import Prepared
from labelaudit.core.errors import InputError
from labelaudit.data.decisions import Decisions
from labelaudit.data.decisions.matching import Reading
from labelaudit.data.decisions.readers import reader_of
from labelaudit.issues import FLAW_KINDS
from labelaudit.outputs.report.cards import MOST_CARDS, Card, Deck
from labelaudit.outputs.report.queue import beyond, one_queue
from labelaudit.result import Audit, MultiLabelAudit, Result
from labelaudit.review_app.images import most_similar

_LAST_DROPPED, _SIMILAR = 5, 50


class Worklists:
    """One for whole rows, by the column "", and one for each finding of a multi-label dataset."""

    def __init__(self, prepared: Prepared, own: Result, joint: Decisions, reader: str) -> None:
        self.own, self.by_column = own, {"": Worklist(prepared, own, joint, reader)}
        for name, part in own.findings.items() if isinstance(own, MultiLabelAudit) else ():
            readings = [r for r in joint.by_finding[name].readings if r.answer.label_column == name]
            own_joint = replace(joint.by_finding[name], readings=readings)
            self.by_column[name] = Worklist(prepared, part, own_joint, reader)
        # An image's other findings would hint at the one that is to be read blind.
        unread = {row for each in self.by_column.values() for row in each.unread}
        for each in self.by_column.values():
            each.unread = unread

    def state(self) -> dict[str, Any]:
        lists, whole = [*self.by_column.values()], self.by_column[""]
        queue = _unless_waiting(one_queue([each.queue() for each in [*lists[1:], whole]]))
        flaws = [card for kind in FLAW_KINDS for card in whole.deck.flaws(kind, whole.answered)]
        blind = [card for each in lists for card in each.blind()]
        rest = [card for each in lists for card in (*each.disputes(), *each.earlier())]
        return {
            "cards": [*blind, *queue, *_unless_waiting([*flaws, *rest])],
            "beyond": beyond(each.deck.beyond(queue, each.answered) for each in lists),
            "answers": [
                answer | {"column": name}
                for name, each in self.by_column.items()
                for answer in each.answers()
            ],
        }

    def similar(self) -> list[Card]:
        """The unanswered samples that look most like those dropped last."""
        answered = [item for each in self.by_column.values() for item in each.answered.items()]
        answered.sort(key=lambda item: item[1].answer.number)
        if not (dropped := [row for row, each in answered if each.decision == "drop"]):
            raise InputError("Drop a sample first: this finds more like those that you dropped.")
        return self.by_column[""].similar(dropped[-_LAST_DROPPED:], [row for row, _ in answered])


def tickets_of(audit: Result, decisions: Decisions) -> dict[int, str]:
    """Of the latest check sample, by row. Those are drawn for each finding, not for whole rows."""
    return audit.population.latest_sample(decisions).tickets if isinstance(audit, Audit) else {}


class Worklist:
    """The cards come from `own`, an audit that knows no other reader's answers but final ones.

    So neither a card nor its rank shows what a colleague said. `joint` has all answers.
    """

    def __init__(self, prepared: Prepared, own: Result, joint: Decisions, reader: str) -> None:
        self.own, self._joint, self._prepared = own, joint, prepared
        self._embedded = prepared.embedded
        scored = set(self._embedded.samples.rows.tolist())
        self._readings = [r for r in joint.readings if r.decision and r.row in scored]
        self._mine = [each for each in self._readings if reader_of(each) == reader]
        self.answered = {each.row: each for each in self._mine if not each.answer.final}
        self._drawn = tickets_of(own, joint)
        self.unread = {row for row in self._drawn if row not in self.answered}

    @cached_property
    def deck(self) -> Deck:
        return Deck(self.own, self._embedded, self._prepared.groups.copy_sets, self.unread)

    def similar(self, dropped: Sequence[int], answered: Sequence[int]) -> list[Card]:
        examples = np.array([*map(self._sample, dropped)])
        rows = self._embedded.samples.rows[most_similar(self._embedded.features.vectors, examples)]
        rows = rows[~np.isin(rows, answered)][:_SIMILAR]
        detail = "looks like those that you dropped last"
        return _unless_waiting([self.deck.card("similar", [row], detail) for row in rows])

    def blind(self) -> list[Card]:
        return [*map(self._blind, self._drawn)]

    def queue(self) -> list[Card]:
        """This reader's issues, and then the rest of what only others have read."""
        settled = {each.row for each in self._readings if each.answer.final}
        others = {each.row for each in self._readings} - settled - {*self.answered}
        cards = self.deck.queue(self.answered, wanted=others)
        # By sample, since the file's order would hint at what the others found.
        rows = {self._sample(row): row for row in others}
        listed = {member["sample"] for card in cards for member in card["members"]}
        detail = "another reader has answered it"
        cards += [self.deck.card("sample", [rows[s]], detail) for s in sorted(rows.keys() - listed)]
        return [c | {"second": any(m["sample"] in rows for m in c["members"])} for c in cards]

    def disputes(self) -> list[Card]:
        """Those that this reader has answered, or has settled and may reopen."""
        rows = {*self._joint.disputed} & {*self.answered}
        rows |= {each.row for each in self._mine if each.answer.final}
        readings = defaultdict(list)
        for each in self._readings:
            readings[each.row].append(_said(each) | {"reader": each.answer.reader})
        cards = [
            self.deck.card("disputed", [r], "") | {"readings": readings[r]} for r in sorted(rows)
        ]
        return cards

    def earlier(self) -> list[Card]:
        rows = [row for row in reversed(self.answered) if row not in self._drawn][:MOST_CARDS]
        return [self.deck.card("sample", [r], "you have read it") for r in rows]

    def _blind(self, row: int) -> Card:
        card = self.deck.blind(row)
        if not self.deck.has_images:  # The reader must look it up elsewhere.
            card["members"][0]["id"] = self.deck.member(row)["id"]
        return card

    def answers(self) -> list[dict[str, Any]]:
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
