"""One queue from the queues of several findings."""

from collections.abc import Iterable, Sequence
from typing import Any

from labelaudit.issues import KINDS
from labelaudit.outputs.report.cards import MOST_CARDS, Card

_OF_FINDING = ("suggested", "pWrong", "kind")


def one_queue(queues: Sequence[list[Card]]) -> list[Card]:
    """An image's disputed findings share a card, at the place of its worst one."""
    cards = [card for queue in queues for card in queue]
    if not any("column" in card["members"][0] for card in cards[:1]):
        return cards
    by_image: dict[int, list[Card]] = {}
    disputed = (card for card in cards if "suggested" in card)
    for card in sorted(disputed, key=lambda card: (KINDS.index(card["kind"]), -card["loss"])):
        by_image.setdefault(card["members"][0]["sample"], []).append(card)
    conflicts, others = ([c for c in cards if c["kind"] == kind] for kind in ("conflict", "sample"))
    merged = [*conflicts, *map(_merged, by_image.values()), *others]
    return [card for place, card in enumerate(merged) if place < MOST_CARDS or card.get("second")]


def _merged(cards: list[Card]) -> Card:
    members = [card["members"][0] | {key: card.get(key) for key in _OF_FINDING} for card in cards]
    return cards[0] | {
        "members": members,
        "ofFindings": True,
        "expected": sum(card.get("expected", 0) for card in cards),
        "second": any(card.get("second") for card in cards),
    }


def beyond(counts: Iterable[tuple[int, float | None]]) -> dict[str, Any]:
    """Of each deck's `beyond`. Errors are expected only where there is a verdict."""
    samples, expected = zip(*counts, strict=True)
    known = [each for each in expected if each is not None]
    return {"samples": sum(samples), "expected": sum(known) if known else None}
