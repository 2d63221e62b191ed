"""Everything that a model needs to know of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.dataset import learnt_from
from labelaudit.data.decisions import Decisions
from labelaudit.data.roster import Roster
from labelaudit.features.duplicates import connect, near_copies
from labelaudit.features.encoders import EncoderSpec
from labelaudit.features.extract import Extracted, extract
from labelaudit.features.sketch import Sketches
from labelaudit.features.supplied import identify_vectors
from labelaudit.features.vectors import Vectors


@dataclass(frozen=True)
class Evidence:
    """`samples` are the rows to score, by content hash, with the roster's columns and these:

    - `vector`: the row of `features` and of `sketches`;
    - `cluster`: shared by copies;
    - `unit`: shared by rows that must not vouch for each other: copies, and one group's rows;
    - `training`: learnt from, which held-out rows are too if there are no others;
    - `held_out`: in a split that is never cleaned.
    """

    samples: pd.DataFrame
    skipped: pd.DataFrame
    decisions: Decisions
    features: Vectors
    blocks: Sequence[tuple[int, float]]
    # Without images: no sketches, and in place of an encoder, a word for what was supplied.
    sketches: Sketches | None
    encoder: EncoderSpec | str
    device: str = "cpu"
    columns: Sequence[str] = ()  # Of a supplied table.

    def subset(self, rows: np.ndarray) -> "Evidence":
        """With the features in memory."""
        samples = self.samples.iloc[rows]
        vectors = samples["vector"].to_numpy()
        return replace(
            self,
            samples=samples.assign(vector=np.arange(len(rows))),
            features=self.features[vectors],
            sketches=None if self.sketches is None else self.sketches[vectors].view(np.recarray),
        )


def gather_evidence(dataset: Dataset, settings: Settings, progress: Progress) -> Evidence:
    roster = Roster(dataset, settings, progress)
    roster.training_classes()
    if settings.needs_images:
        return _from_images(roster, extract(roster, settings, progress))
    return _from_vectors(roster, *identify_vectors(dataset, roster, settings), settings)


def _from_images(roster: Roster, images: Extracted) -> Evidence:
    roster.skip_unknown_classes()
    samples = roster.usable()
    samples["vector"] = images.rows
    copies = near_copies(images.sketches, np.unique(samples["vector"]))
    clusters = connect(len(images.sketches), copies)[samples["vector"]]
    return Evidence(
        _with_units(samples.assign(cluster=clusters), roster),
        roster.skipped(),
        roster.decisions,
        images.features,
        images.blocks,
        images.sketches,
        images.encoder,
        images.device,
    )


def _from_vectors(
    roster: Roster, vectors: Vectors, columns: list[str], settings: Settings
) -> Evidence:
    roster.apply_decisions()
    roster.skip_unknown_classes()
    samples = roster.usable()
    # Unrelated samples can have the same probabilities, but not the same embedding.
    clusters = pd.factorize(samples["hash" if settings.embeddings else "id"])[0]
    return Evidence(
        _with_units(samples.assign(vector=samples.index, cluster=clusters), roster),
        roster.skipped(),
        roster.decisions,
        vectors,
        [(vectors.shape[1], 1.0)],
        None,
        "embeddings" if settings.embeddings else "probabilities",
        columns=columns,
    )


def _with_units(samples: pd.DataFrame, roster: Roster) -> pd.DataFrame:
    rows = pd.Series(np.arange(len(samples)), samples.index)
    links = [
        np.stack([part, part.groupby(samples[key]).transform("min")])
        for key, part in (("cluster", rows), ("group", rows[samples["group"] != ""]))
    ]
    return samples.drop(columns=["skip", "unreadable"]).assign(
        unit=connect(len(rows), np.hstack(links).astype(int)),
        held_out=~samples["training"],
        training=learnt_from(roster.samples),
    )
