"""Chooses what the report shows, within a size that a browser opens at once."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.audit import Audit
from labelaudit.core.errors import UnreadableError
from labelaudit.core.parallel import map_batches
from labelaudit.core.progress import Progress
from labelaudit.data.decisions import HAS_COPIES, read_decisions
from labelaudit.data.pixels import read_image
from labelaudit.outputs.report.pictures import picture

_MOST_SUSPECTS = 1_000
_PICTURE_BYTES = 13_000_000
_SUSPECT_SIDE, _EXAMPLE_SIDE = 448, 256
_EXAMPLES = 2
_CANDIDATES_PER_CLASS = 500
_CLUSTERS, _PER_CLUSTER = 12, 4


class Gallery:
    """`pictures` fills, by row number, as the other methods refer to rows."""

    def __init__(self, audit: Audit, progress: Progress) -> None:
        self._audit, self._progress = audit, progress
        self.pictures: dict[int, Any] = {}
        self._bytes = 0

    def suspects(self) -> list[dict[str, Any]]:
        samples = self._audit.samples
        copied = samples["hash"].duplicated(keep=False)
        samples = samples.assign(hash=samples["hash"].mask(copied, samples["hash"] + HAS_COPIES))
        suspects = samples[samples["suspect"]].head(_MOST_SUSPECTS)
        if self._audit.evidence.sketches is None:
            suspects = suspects.assign(hash="")  # Of a vector, which changes with its model.
        given, suggested = (self._examples(suspects, c) for c in ("label", "suggested_label"))
        cards = []
        with self._progress.task("Drawing the report", len(suspects)) as advance:
            for start in range(0, len(suspects), 50):
                if self._bytes > _PICTURE_BYTES:
                    break
                rows = suspects.index[start : start + 50]
                self._draw(rows, _SUSPECT_SIDE)
                self._draw([e for row in rows for e in given[row] + suggested[row]], _EXAMPLE_SIDE)
                cards += [
                    card | {"givenExamples": given[row], "suggestedExamples": suggested[row]}
                    for row, card in zip(rows, _cards(suspects.loc[rows]), strict=True)
                ]
                advance(len(rows))
        return cards

    def copies(self, column: str) -> list[list[dict[str, Any]]]:
        """The first few clusters of copies that differ in `column`."""
        samples = self._audit.evidence.samples
        copies = samples[samples["cluster"].duplicated(keep=False)]
        mixed = copies[copies.groupby("cluster")[column].transform("nunique") > 1]
        mixed = mixed[mixed["cluster"].isin(mixed["cluster"].unique()[:_CLUSTERS])]
        shown = mixed.drop_duplicates(["cluster", column]).groupby("cluster").head(_PER_CLUSTER)
        self._draw(shown.index, _EXAMPLE_SIDE)
        judged = self._audit.samples.loc[shown.index]
        return [_cards(rows) for _, rows in judged.groupby("cluster")]

    def earlier_decisions(self) -> list[list[str]]:
        """An export carries these on, so that it can replace the file that they came from."""
        file = self._audit.settings.decisions
        return read_decisions(Path(file)).to_numpy().tolist() if file else []

    def _examples(self, suspects: pd.DataFrame, column: str) -> dict[int, list[int]]:
        """For each suspect, the most similar trusted images of the class in `column`."""
        evidence, samples = self._audit.evidence, self._audit.samples
        examples: dict[int, list[int]] = {row: [] for row in suspects.index}
        if evidence.sketches is None:
            return examples
        trusted = samples[~samples["suspect"] & samples["training"]]
        by_label = trusted.groupby("label").indices
        for label, rows in suspects.groupby(column):
            pool = trusted.iloc[by_label.get(label, [])]
            pool = pool.tail(-(-len(pool) * 2 // 3)).drop_duplicates("cluster")
            pool = pool.sort_values("hash").head(_CANDIDATES_PER_CLASS)
            own, others = (
                evidence.features[t["vector"].to_numpy()].astype(np.float32) for t in (rows, pool)
            )
            distance = np.square(others).sum(axis=1) - 2 * own @ others.T
            distance[rows["unit"].to_numpy()[:, None] == pool["unit"].to_numpy()] = np.inf
            nearest = pool.index.to_numpy()[np.argsort(distance, axis=1)[:, :_EXAMPLES]]
            examples |= dict(zip(rows.index, nearest.tolist(), strict=True))
        return examples

    def _draw(self, rows: Sequence[int], side: int) -> None:
        if self._audit.evidence.sketches is None:
            return
        sources = self._audit.samples["source"]

        def work(batch: Sequence[tuple[int, Any]]) -> dict[int, Any]:
            drawn = {}
            for row, source in batch:
                with suppress(UnreadableError):  # Changed or gone since it was scored.
                    drawn[row] = picture(read_image(source, self._audit.settings.window), side)
            return drawn

        wanted = [*sources[[*dict.fromkeys(r for r in rows if r not in self.pictures)]].items()]
        for drawn in map_batches(work, wanted, 8, self._audit.settings.workers):
            self.pictures |= drawn
            self._bytes += sum(len(each["url"]) for each in drawn.values())


def _cards(rows: pd.DataFrame) -> list[dict[str, Any]]:
    columns = ["rank", "id", "label", "suggested_label", "p_wrong", "split", "hash"]
    table = rows[columns].astype(object).where(rows[columns].notna(), None)
    return table.reset_index(names="row").to_dict("records")
