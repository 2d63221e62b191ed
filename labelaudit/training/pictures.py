"""Images as one array of bytes, decoded once."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from labelaudit.core.options import Runtime
from labelaudit.core.parallel import map_batches
from labelaudit.data.pixels import Image, Source, read_image
from labelaudit.features.cache import writing_in
from labelaudit.features.encoders.views import slabs

_IN_MEMORY_BYTES = 2 * 2**30


def picture(image: Image, side: int, *, volumes: bool) -> np.ndarray:
    """side x side x 3, or for volumes side x side x side x 1."""
    if volumes:
        return slabs(image, 0, side, side)[..., 1:2]
    return slabs(image, 0, 1, side)[0]


def load_pictures(
    sources: Sequence[Source], side: int, volumes: bool, window: str, runtime: Runtime
) -> np.ndarray:
    """Held in memory or, past 2 GB, streamed from a temporary file in the cache folder."""
    shape = (len(sources), side, side, *((side, 1) if volumes else (3,)))

    def work(batch: Sequence[Source]) -> np.ndarray:
        images = (read_image(source, window) for source in batch)
        return np.stack([picture(image, side, volumes=volumes) for image in images])

    def batches() -> Iterator[np.ndarray]:
        with runtime.progress.task("Loading images", len(sources)) as advance:
            for batch in map_batches(work, sources, 32):
                yield batch
                advance(len(batch))

    if math.prod(shape) <= _IN_MEMORY_BYTES:
        return np.fromiter(chain.from_iterable(batches()), (np.uint8, shape[1:]), len(sources))
    # Written before it is mapped, since a write to a mapping on a full disk kills the process.
    with (
        writing_in(runtime.cache),
        tempfile.TemporaryFile(dir=runtime.cache) as file,
    ):
        file.writelines(batch.tobytes() for batch in batches())
        file.flush()
        return np.memmap(file, np.uint8, "r+", shape=shape)  # The mapping outlives the handle.
