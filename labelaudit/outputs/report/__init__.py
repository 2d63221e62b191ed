"""report.html: the review page as one offline file, which keeps its answers in the browser."""

import hashlib
from typing import Any

from labelaudit.core.options import Runtime
from labelaudit.data.decisions.answers import COLUMNS, FORMAT, Answer
from labelaudit.data.decisions.matching import match_rows
from labelaudit.outputs.report.cards import Card, Deck
from labelaudit.outputs.report.gallery import Gallery
from labelaudit.outputs.report.page import headline, next_command, render_page
from labelaudit.result import Audit

_CHECK_SHARE = 0.7  # Of the room for pictures, at most.


def render_report(
    audit: Audit, summary: dict[str, Any], check: list[Answer], runtime: Runtime
) -> bytes:
    dataset, tickets = audit.dataset, _tickets(audit, check)
    deck = Deck(audit, audit.embedded, audit.groups.copy_sets, tickets)
    queue, leaks = deck.queue(answered=tickets), deck.leaks()
    gallery = Gallery(audit.embedded, len(tickets) + len(queue), runtime)
    gallery.add_small([member["sample"] for copies in leaks for member in copies])
    blind = [_blind(deck, row, ticket) for row, ticket in tickets.items()]
    cards = (gallery.fit(blind, _CHECK_SHARE) if blind else []) + gallery.fit(queue)
    place = f"{(dataset.path or dataset.root).resolve()}\n{dataset.label_column.name}"
    data = {
        "storageKey": "labelaudit:" + hashlib.sha256(place.encode(errors="replace")).hexdigest(),
        "columns": COLUMNS,
        "formatVersion": FORMAT,
        "labelColumn": dataset.label_column.name,
        # An export carries these on, so that it can replace the files that they came from.
        "earlier": [answer.cells for answer in dict.fromkeys([*audit.decisions.answers, *check])],
        "command": next_command(audit, summary, ["decisions.csv"]),
        "headline": headline(audit, summary["review"]),
        "drawn": len(check),
        "cards": cards,
        "beyond": deck.beyond(cards, tickets),
        "leaks": leaks,
        "pictures": gallery.pictures,
    }
    return render_page(audit, summary, data)


def _tickets(audit: Audit, check: list[Answer]) -> dict[int, str]:
    """By row, in the order of reading."""
    if not check:
        return {}
    hashes = audit.embedded.image_hashes(len(audit.dataset.samples))
    scored, readings = set(audit.samples.rows), match_rows(check, audit.dataset, hashes)[0]
    return {each.row: each.answer.check for each in readings if each.row in scored}


def _blind(deck: Deck, row: int, ticket: str) -> Card:
    """An export needs the id, so the file holds it. The page never shows it."""
    member = deck.member(row) | {"label": "", "split": "", "check": ticket}
    return deck.blind(row) | {"members": [member]}
