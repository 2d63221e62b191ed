"""What a worker does with a batch of images, in this process or on a cluster."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from labelaudit.core.errors import InputError, UnreadableError
from labelaudit.core.progress import Progress
from labelaudit.data.pixels import Image, Source, read_image
from labelaudit.data.pixels.image import Traits
from labelaudit.data.pixels.sources import load_source
from labelaudit.data.pixels.traits import read_traits
from labelaudit.features.cache import make_cache
from labelaudit.features.encoders.runners import Runner, load_runner, prepare_runner
from labelaudit.features.encoders.spec import EncoderSpec
from labelaudit.features.encoders.views import augmentations, pool, squares, views
from labelaudit.features.thumbnails import thumbnails_of

Job = tuple[bytes, Source]  # An image's content hash, and where it lies.
# An image's thumbnail and then each backbone's features, or the reason why it cannot be read.
Encoded = list[bytes] | str

_SMALL = 3 * 128**2
_loading = threading.Lock()


class _Shrunk(NamedTuple):
    """Images of one shape."""

    places: Sequence[int]  # In their batch.
    thumbnails: np.ndarray  # A row of bytes each.
    pictures: list[np.ndarray]  # For each backbone.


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
        results: dict[int, Encoded] = {}
        parts, small = [], defaultdict(list)
        for place, source in enumerate(sources):
            try:
                image = read_image(source := load_source(source), self.spec.window)
            except UnreadableError as error:
                results[place] = str(error)
                continue
            read = place, image, read_traits(source, image)
            # Small pictures of one shape are scaled together, which spares most of Python's time.
            # Others are shrunk at once, so that a batch never holds full-sized images.
            if image.is_volume or image.pixels.size > _SMALL:
                parts.append(self._shrunk([read]))
            else:
                small[image.pixels.shape].append(read)
        parts += map(self._shrunk, small.values())
        encoded = (
            [self._features(number, parts) for number in range(len(self.spec.backbones))]
            if parts
            else []
        )
        thumbnails = [record.tobytes() for part in parts for record in part.thumbnails]
        places = [place for part in parts for place in part.places]
        for place, *values in zip(places, thumbnails, *encoded, strict=True):
            results[place] = values
        return [results[place] for place in range(len(sources))]

    def _shrunk(self, read: Sequence[tuple[int, Image, Traits]]) -> _Shrunk:
        places, images, traits = zip(*read, strict=True)
        pictures = [self._pictures(images, backbone.side) for backbone in self.spec.backbones]
        return _Shrunk(
            places,
            thumbnails_of(images, traits).view(np.uint8, np.ndarray).reshape(len(places), -1),
            pictures,
        )

    def _pictures(self, images: Sequence[Image], side: int) -> np.ndarray:
        """Images x copies x views x side x side x 3."""
        volumes = self.spec.volumes
        copies = [augmentations(i, volumes=volumes) if self.spec.augmented else [i] for i in images]
        if volumes or images[0].is_volume:
            return np.array(
                [[views(copy, side, volumes=volumes) for copy in own] for own in copies]
            )
        stacks = (
            np.concatenate([copy.pixels for copy in own]) for own in zip(*copies, strict=True)
        )
        return np.stack([squares(stack, side) for stack in stacks], axis=1)[:, :, None]

    def _features(self, backbone: int, parts: Sequence[_Shrunk]) -> list[bytes]:
        with _loading:
            run = _runners(self)[backbone]
        stacks = [part.pictures[backbone] for part in parts]
        flat = [stack.reshape(-1, *stack.shape[3:]) for stack in stacks]
        features = np.split(run(np.concatenate(flat)), np.cumsum([*map(len, flat)])[:-1])
        shaped = (own.reshape(*s.shape[:3], -1) for own, s in zip(features, stacks, strict=True))
        pooled = np.concatenate([pool(own, volumes=self.spec.volumes) for own in shaped])
        if not np.abs(pooled).max() <= np.finfo(np.float16).max:
            remedy = "Choose another --encoder" if self.device == "cpu" else "Pass --device cpu"
            raise InputError(f"The features of {self.spec} overflow on {self.device}. {remedy}.")
        return [vector.tobytes() for vector in pooled.astype(np.float16)]


class Workers(Protocol):
    device: str

    def encode(self, encoder: BatchEncoder, jobs: Sequence[Job]) -> Iterator[list[Encoded]]:
        """A batch at a time, in order."""


@lru_cache(maxsize=1)
def _runners(encoder: BatchEncoder) -> list[Runner]:
    """Kept by the process, since a cluster's worker gets a new copy of `encoder` each batch."""
    make_cache(encoder.cache)
    return [load_runner(b, encoder.device, encoder.cache) for b in encoder.spec.backbones]
