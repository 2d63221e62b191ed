"""Chooses what the report shows, within a size that a browser opens at once."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.errors import UnreadableError
from labelaudit.core.options import Runtime
from labelaudit.core.parallel import map_batches
from labelaudit.data.decisions.answers import HAS_COPIES
from labelaudit.data.pixels import read_image
from labelaudit.features.values import ImageFeatures
from labelaudit.outputs.report.pictures import picture
from labelaudit.result import Audit

_MOST_CARDS = 1_000
_PICTURE_BYTES = 13_000_000
_CARD_SIDE, _EXAMPLE_SIDE = 448, 256
_EXAMPLES = 2
_CANDIDATES_PER_CLASS = 500
_COPY_SETS, _PER_COPY_SET = 12, 4


class Gallery:
    """Samples go by their place in the audit. `pictures` fills as cards refer to them."""

    def __init__(self, audit: Audit, runtime: Runtime) -> None:
        self._audit, self._runtime = audit, runtime
        self._window = None  # Without images there is nothing to draw.
        if isinstance(audit.features, ImageFeatures):
            self._window = audit.features.spec.window
        self.pictures: dict[int, Any] = {}
        self._bytes = 0

    def cards(self) -> list[dict[str, Any]]:
        audit = self._audit
        shown = np.flatnonzero(audit.found.kinds != "conflict")[:_MOST_CARDS]
        places, table = audit.found.places[shown], audit.issues.iloc[shown]
        table = table[["kind", "id", "label", "suggested_label", "split"]].assign(
            rank=range(1, len(shown) + 1),
            p_wrong=audit.p_wrong[places],
            row=places,
            hash=self._hashes(places),
        )
        table["givenExamples"] = self._examples(places, audit.samples.labels)
        table["suggestedExamples"] = self._examples(places, audit.suggested_labels)
        cards: list[Any] = table.astype(object).where(table.notna(), None).to_dict("records")
        with self._runtime.progress.task("Drawing the report", len(cards)) as advance:
            for start in range(0, len(cards), 50):
                if self._bytes > _PICTURE_BYTES:
                    return cards[:start]
                batch = cards[start : start + 50]
                examples = [e for c in batch for e in c["givenExamples"] + c["suggestedExamples"]]
                self._draw([card["row"] for card in batch], _CARD_SIDE)
                self._draw(examples, _EXAMPLE_SIDE)
                advance(len(batch))
        return cards

    def copies(self, column: str) -> list[list[dict[Any, Any]]]:
        """The first few sets of copies that differ in `column`: their label, or their split."""
        places = np.flatnonzero(self._audit.groups.has_copy)
        samples, sets = self._audit.samples[places], self._audit.groups.copy_sets[places]
        columns = {"row": places, "id": samples.ids, "label": samples.labels}
        copies = pd.DataFrame(columns | {"split": samples.splits, "set": sets})
        mixed = copies[copies.groupby("set")[column].transform("nunique") > 1]
        mixed = mixed[mixed["set"].isin(mixed["set"].unique()[:_COPY_SETS])]
        shown = mixed.drop_duplicates(["set", column]).groupby("set").head(_PER_COPY_SET)
        self._draw(shown["row"].tolist(), _EXAMPLE_SIDE)
        return [rows.to_dict("records") for _, rows in shown.groupby("set")]

    def _hashes(self, places: np.ndarray) -> np.ndarray | str:
        if self._window is None:  # A supplied vector changes with its model.
            return ""
        hashes = self._audit.features.hashes
        copied = pd.Index(hashes).duplicated(keep=False)[places]
        return np.where(copied, hashes[places] + HAS_COPIES, hashes[places])

    def _examples(self, places: np.ndarray, labels: np.ndarray) -> list[list[int]]:
        """For each place, the most similar trusted images of its class in `labels`."""
        audit, examples = self._audit, {place: [] for place in places}  # type: ignore[var-annotated]
        if self._window is None:
            return [*examples.values()]
        cv_groups, copy_sets = audit.groups.cv_groups, audit.groups.copy_sets
        trusted = audit.ranking[(audit.training & ~audit.flags.suspect)[audit.ranking]]
        by_label = pd.Series(trusted).groupby(audit.samples.labels[trusted]).indices
        for label, own in pd.Series(places).groupby(labels[places]):
            pool, rows = trusted[by_label.get(label, [])], own.to_numpy()
            pool = pool[len(pool) // 3 :]  # The least doubtful two thirds.
            pool = np.sort(pool[~pd.Index(copy_sets[pool]).duplicated()])[:_CANDIDATES_PER_CLASS]
            shown, others = (
                audit.features.vectors[part].astype(np.float32) for part in (rows, pool)
            )
            distance = np.square(others).sum(axis=1) - 2 * shown @ others.T
            distance[cv_groups[rows, None] == cv_groups[pool]] = np.inf
            nearest = pool[np.argsort(distance, axis=1)[:, :_EXAMPLES]]
            examples |= dict(zip(rows, nearest.tolist(), strict=True))
        return [*examples.values()]

    def _draw(self, places: Sequence[int], side: int) -> None:
        if (window := self._window) is None:
            return

        def work(batch: Sequence[int]) -> dict[int, Any]:
            drawn = {}
            for place in batch:
                with suppress(UnreadableError):  # Changed or gone since it was scored.
                    image = read_image(self._audit.samples.sources[place], window)
                    drawn[place] = picture(image, side)
            return drawn

        wanted = [*dict.fromkeys(place for place in places if place not in self.pictures)]
        for drawn in map_batches(work, wanted, 8, self._runtime.workers):
            self.pictures |= drawn
            self._bytes += sum(len(each["url"]) for each in drawn.values())
