"""report.html: the review page as one offline file, which keeps its answers in the browser."""

import hashlib
from typing import Any

from labelaudit.core.progress import Progress
from labelaudit.data.decisions.answers import COLUMNS, FORMAT, Answer
from labelaudit.data.decisions.matching import match_rows
from labelaudit.issues import FLAW_KINDS
from labelaudit.outputs.report.cards import Card, Deck
from labelaudit.outputs.report.gallery import Gallery
from labelaudit.outputs.report.page import headline, next_command, render_page
from labelaudit.outputs.report.queue import beyond, one_queue
from labelaudit.result import Audit, Result

_CHECK_SHARE, _FLAW_SHARE = 0.6, 0.1  # Of the room for pictures, at most.


def render_report(
    audit: Result, summary: dict[str, Any], check: list[Answer], progress: Progress
) -> bytes:
    dataset, tickets = audit.dataset, [_tickets(part, check) for part in audit.parts]
    unread = {row for own in tickets for row in own}
    whole, *decks = (
        Deck(each, audit.embedded, audit.groups.copy_sets, unread) for each in (audit, *audit.parts)
    )
    parts = [*zip(decks, tickets, strict=True)]
    queue = one_queue([deck.queue(answered=own) for deck, own in parts])
    flaws, warnings = [whole.flaws(kind, answered=unread) for kind in FLAW_KINDS], whole.warnings()
    blind = [_blind(deck, row, ticket) for deck, own in parts for row, ticket in own.items()]
    count = sum(map(len, (blind, queue, *flaws)))
    with progress.task("Drawing the report", count) as advance:
        gallery = Gallery(audit.embedded, count, advance)
        gallery.add_small([s for each in warnings for _, side in each["sides"] for s in side])
        cards = gallery.fit(blind, _CHECK_SHARE)
        flawed = [card for own in flaws for card in gallery.fit(own, _FLAW_SHARE)]
        cards += gallery.fit(queue)
    place = f"{(dataset.path or dataset.root).resolve()}\n{dataset.label_column.name}"
    data = {
        "storageKey": "labelaudit:" + hashlib.sha256(place.encode(errors="replace")).hexdigest(),
        "columns": COLUMNS,
        "formatVersion": FORMAT,
        "labelColumn": dataset.label_column.name,
        # An export carries these on, so that it can replace the files that they came from.
        "earlier": [answer.cells for answer in dict.fromkeys([*audit.decisions.answers, *check])],
        "command": next_command(audit, summary, ["decisions.csv"]),
        "headline": headline(audit),
        "drawn": len(check),
        "cards": cards + flawed,
        "beyond": beyond(deck.beyond(cards, own) for deck, own in parts),
        "warnings": warnings,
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
