"""What a worker does with a batch of images, in this process or on a cluster."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from labelaudit.core.errors import InputError, UnreadableError
from labelaudit.core.progress import Progress
from labelaudit.data.pixels import Image, Source, read_image
from labelaudit.data.pixels.sources import load_source
from labelaudit.data.pixels.traits import read_traits
from labelaudit.features.cache import make_cache
from labelaudit.features.encoders.runners import Runner, load_runner, prepare_runner
from labelaudit.features.encoders.spec import EncoderSpec
from labelaudit.features.encoders.views import augmentations, pool, views
from labelaudit.features.thumbnails import thumbnail

Job = tuple[bytes, Source]  # An image's content hash, and where it lies.
# An image's thumbnail and then each backbone's features, or the reason why it cannot be read.
Encoded = list[bytes] | str

_loading = threading.Lock()


@dataclass(frozen=True)
class BatchEncoder:
    spec: EncoderSpec  # In the device's precision.
    device: str
    cache: Path

    @property
    def batch(self) -> int:
        """A GPU needs large batches, whereas a CPU's small ones lose little when interrupted."""
        return (4 if self.spec.volumes else 32) * (1 if self.device == "cpu" else 4)

    def prepare(self, progress: Progress) -> None:
        """Fills the cache with what workers would otherwise each fetch or build."""
        for backbone in self.spec.backbones:
            prepare_runner(backbone, self.cache, progress)

    def __call__(self, sources: Sequence[Source]) -> list[Encoded]:
        results: list[Encoded] = []
        pictures: list[list[np.ndarray]] = []
        for source in sources:
            try:
                source = load_source(source)
                image = read_image(source, self.spec.window)
            except UnreadableError as error:
                results.append(str(error))
                continue
            # Shrunk at once, so that a batch never holds full-sized images.
            results.append([thumbnail(image, read_traits(source, image)).tobytes()])
            pictures.append([self._pictures(image, b.side) for b in self.spec.backbones])
        with _loading:
            runners = _runners(self) if self.spec.backbones else []
        readable = [result for result in results if isinstance(result, list)]
        for run, stacks in zip(runners, zip(*pictures, strict=True), strict=False):
            flat = [stack.reshape(-1, *stack.shape[2:]) for stack in stacks]
            features = np.split(run(np.concatenate(flat)), np.cumsum([*map(len, flat)])[:-1])
            for result, stack, own in zip(readable, stacks, features, strict=True):
                pooled = pool(own.reshape(*stack.shape[:2], -1), volumes=self.spec.volumes)
                if not np.abs(pooled).max() <= np.finfo(np.float16).max:
                    raise InputError(f"The features of {self.spec} overflow on {self.device}.")
                result.append(pooled.astype(np.float16).tobytes())
        return results

    def _pictures(self, image: Image, side: int) -> np.ndarray:
        """Copies x views x side x side x 3."""
        volumes = self.spec.volumes
        copies = augmentations(image, volumes=volumes) if self.spec.augmented else [image]
        return np.stack([views(copy, side, volumes=volumes) for copy in copies])


class Workers(Protocol):
    device: str

    def encode(self, encoder: BatchEncoder, jobs: Sequence[Job]) -> Iterator[list[Encoded]]:
        """A batch at a time, in order."""


@lru_cache(maxsize=1)
def _runners(encoder: BatchEncoder) -> list[Runner]:
    """Kept by the process, since a cluster's worker gets a new copy of `encoder` each batch."""
    make_cache(encoder.cache)
    return [load_runner(b, encoder.device, encoder.cache) for b in encoder.spec.backbones]
