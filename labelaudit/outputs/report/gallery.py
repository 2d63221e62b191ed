"""Draws the report's pictures, within a size that a browser opens at once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from labelaudit.core.errors import UnreadableError
from labelaudit.core.parallel import map_batches
from labelaudit.data.pixels import read_image
from labelaudit.features import Embedded
from labelaudit.features.values import ImageFeatures
from labelaudit.outputs.report.cards import Card
from labelaudit.outputs.report.pictures import picture

_PICTURE_BYTES = 13_000_000
_BYTES_PER_PIXEL, _BYTES_PER_SLICE = 0.3, 10_000  # Roughly, as JPEG in base64.
_EXAMPLE_SIDE, _EXAMPLE_SLICES = 256, 12
_BATCH = 100
_TINY_SIDE = 96


class Gallery:
    """`pictures` fills, by sample, as cards refer to them."""

    def __init__(self, embedded: Embedded, cards: int, advance: Callable[[int], None]) -> None:
        self._embedded, self._advance = embedded, advance
        self.pictures: dict[int, Any] = {}
        self._large: set[int] = set()
        self._bytes = 0
        # The fewer the cards, the more detail each can have. Examples take the other half.
        share = _PICTURE_BYTES / 2 / max(cards, 1)
        self._side = int(np.clip(np.sqrt(share / _BYTES_PER_PIXEL), 448, 1600))
        self._slices = int(np.clip(share / _BYTES_PER_SLICE, _EXAMPLE_SLICES, 64))

    def fit(self, cards: list[Card], share: float = 1) -> list[Card]:
        """Draws the leading cards until they take `share` of the room, and returns those."""
        done, size, before = 0, 1, self._bytes
        limit = min(before + share * _PICTURE_BYTES, _PICTURE_BYTES)
        while size and (batch := cards[done : done + size]):
            self._draw([m["sample"] for card in batch for m in card["members"]], full=True)
            self.add_small([s for c in batch for side in c.get("examples", ()) for s in side])
            self.add_small([m["sample"] for card in batch for m in card.get("partners", ())])
            done += len(batch)
            self._advance(len(batch))
            fitting = max(limit - self._bytes, 0) * done / max(self._bytes - before, 1)
            size = int(min(_BATCH, 8 * done, fitting / 2))
        return cards[:done]

    def add_small(self, samples: Sequence[int]) -> None:
        self._draw([sample for sample in samples if sample not in self.pictures], full=False)

    def _draw(self, samples: Sequence[int], *, full: bool) -> None:
        features, sources = self._embedded.features, self._embedded.samples.sources
        if not isinstance(features, ImageFeatures):
            return
        detail = (self._side, self._slices) if full else (_EXAMPLE_SIDE, _EXAMPLE_SLICES)

        # Tiny images are all Python's work, and threads would only wait for each other.
        is_tiny = features.stored_thumbnails.side.max() <= _TINY_SIDE and not features.spec.volumes
        side = self._side if full else None

        def work(batch: Sequence[int]) -> dict[int, Any]:
            drawn = {}
            for sample in batch:
                with suppress(UnreadableError):  # Changed or gone since it was scored.
                    image = read_image(sources[sample], features.spec.window, full=full, side=side)
                    drawn[sample] = picture(image, *detail)
            return drawn

        wanted = [s for s in dict.fromkeys(samples) if s not in self._large]
        self._large.update(wanted if full else ())
        for drawn in map_batches(work, wanted, 16, 1 if is_tiny else None):
            self.pictures |= drawn
            self._bytes += sum(len(each["url"]) for each in drawn.values())
