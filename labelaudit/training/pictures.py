"""Images as one array of bytes, decoded once."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labelaudit.core.parallel import map_batches
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data.pixels import Image, Source, read_image
from labelaudit.features.views import slabs

_IN_MEMORY_BYTES = 2 * 2**30


def picture(image: Image, side: int, *, volumes: bool) -> np.ndarray:
    """side x side x 3, or for volumes side x side x side x 1."""
    if volumes:
        return slabs(image, 0, side, side)[..., 1:2]
    return slabs(image, 0, 1, side)[0]


def load_pictures(
    sources: Sequence[Source], side: int, volumes: bool, settings: Settings, progress: Progress
) -> np.ndarray:
    """Held in memory or, past 2 GB, streamed from a temporary file in the cache folder."""
    shape = (len(sources), side, side, *((side, 1) if volumes else (3,)))
    pictures = (
        np.empty(shape, np.uint8)
        if math.prod(shape) <= _IN_MEMORY_BYTES
        else _on_disk(shape, settings.cache_folder)
    )

    def work(rows: Sequence[int]) -> int:
        for row in rows:
            pictures[row] = picture(read_image(sources[row]), side, volumes=volumes)
        return len(rows)

    with progress.task("Loading images", len(sources)) as advance:
        for count in map_batches(work, range(len(sources)), 32, settings.workers):
            advance(count)
    return pictures


def _on_disk(shape: tuple[int, ...], folder: Path) -> np.ndarray:
    with tempfile.TemporaryFile(dir=folder) as file:  # The mapping outlives the handle.
        return np.memmap(file, np.uint8, "w+", shape=shape)
