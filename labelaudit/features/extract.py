"""From a dataset's images to their features, decoding and encoding only what the cache lacks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from labelaudit.core.errors import UnreadableError
from labelaudit.core.parallel import map_batches
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data.pixels import Image, Source, read_image
from labelaudit.data.roster import Roster
from labelaudit.features.cache import Store, make_cache
from labelaudit.features.encoders import RESNET, Backbone, Encoder, choose_encoder
from labelaudit.features.runners import FEATURES_VERSION, choose_device, load_runner, precision
from labelaudit.features.sketch import SIDE, Sketches, as_sketches, sketch
from labelaudit.features.views import pool, views
from labelaudit.features.weights import fingerprint, weights_file

_SAMPLED_IMAGES = 64


@dataclass(frozen=True)
class _Step:
    """`prepare` shrinks one image at once, so that a batch never holds full-sized images."""

    prepare: Callable[[Image], np.ndarray]
    finish: Callable[[list[np.ndarray]], list[bytes]]


@dataclass(frozen=True)
class Extracted:
    """`features` and `sketches` have a row for each readable image."""

    encoder: Encoder
    rows_by_hash: dict[str, int]
    features: np.ndarray
    blocks: list[tuple[int, float]]
    sketches: Sketches


class Extractor:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self._cache = settings.cache_folder
        self._requested = None if settings.encoder is None else str(settings.encoder)
        self.device = choose_device(settings.device)
        self._unreadable: dict[bytes, str] = {}
        make_cache(self._cache)
        # Every default includes ResNet-18, so a lack of weights shows before any image is read.
        if settings.model == "probe":
            weights_file(self._requested or RESNET, self._cache)
        self._sketches = Store(self._cache, f"sketch {FEATURES_VERSION}")

    def _choose(self, sources: Mapping[bytes, Source]) -> Encoder | None:
        digests, found = list(sources), b""
        for start in range(0, len(digests), _SAMPLED_IMAGES):
            part = digests[start : start + _SAMPLED_IMAGES]
            values = self._values(
                {d: sources[d] for d in part}, {self._sketches: _sketching}, "Sampling"
            )
            found += b"".join(values[0].values())
            if len(as_sketches(found)) >= _SAMPLED_IMAGES / 2:
                break
        if not found:
            return None
        if self._settings.model == "network":
            return Encoder([], volumes=False)
        return choose_encoder(as_sketches(found), self._requested)

    def extract(self, roster: Roster, encoder: Encoder | None = None) -> Extracted:
        """Of the roster's usable rows. Those that prove unreadable are skipped in it."""
        # Training rows first, since the first images decide the encoder.
        rows = roster.usable().sort_values("training", ascending=False, kind="stable")
        digests = rows["hash"].map(bytes.fromhex)
        sources = dict(zip(digests, rows["source"], strict=True))
        encoder = encoder or self._choose(sources) or Encoder([], volumes=False)
        steps: dict[Store, Callable[[], _Step]] = {self._sketches: _sketching}
        for backbone in encoder.backbones:
            weights = fingerprint(backbone.name, self._cache)
            key = (weights, backbone.side, precision(backbone, self.device), encoder.volumes)
            store = Store(self._cache, f"{key} {FEATURES_VERSION}")
            steps[store] = partial(self._encoding, backbone, encoder.volumes)
        sketches, *parts = self._values(sources, steps, "Encoding images", encoder.volumes)
        roster.skip_unreadable(digests.map(lambda digest: self._unreadable.get(digest, "")))
        readable = [digest for digest in sources if digest not in self._unreadable]
        drawn = as_sketches(b"".join(sketches[digest] for digest in readable))
        features, blocks = drawn.grey.reshape(len(drawn), -1), [(SIDE**2, 1.0)]
        if parts:
            blocks = encoder.blocks([len(part[readable[0]]) // 2 for part in parts])
            values = bytearray()
            for digest in readable:  # Moved and not copied, so that memory holds them once.
                values += b"".join(part.pop(digest) for part in parts)
            features = np.frombuffer(values, np.float16).reshape(len(readable), -1)
        rows_by_hash = {digest.hex(): row for row, digest in enumerate(readable)}
        return Extracted(encoder, rows_by_hash, features, blocks, drawn)

    def _encoding(self, backbone: Backbone, volumes: bool) -> _Step:
        run = load_runner(backbone, self.device, self._cache, self._progress)

        def finish(pictures: list[np.ndarray]) -> list[bytes]:
            ends = np.cumsum([len(each) for each in pictures])
            parts = np.split(run(np.concatenate(pictures)), ends[:-1])
            return [pool(part, volumes=volumes).astype(np.float16).tobytes() for part in parts]

        return _Step(partial(views, side=backbone.side, volumes=volumes), finish)

    def _values(
        self,
        sources: Mapping[bytes, Source],
        steps: Mapping[Store, Callable[[], _Step]],
        description: str,
        volumes: bool = True,
    ) -> list[dict[bytes, bytes]]:
        """Each store's value for every readable image. Each batch is stored as it finishes."""
        digests = [digest for digest in sources if digest not in self._unreadable]
        known = {store: dict(store.read(digests)) for store in steps}
        todo = [d for d in digests if any(d not in values for values in known.values())]
        needed = {
            store: make() for store, make in steps.items() if len(known[store]) < len(digests)
        }

        def work(batch: Sequence[bytes]) -> int:
            prepared: dict[Store, dict[bytes, np.ndarray]] = {store: {} for store in needed}
            for digest in batch:
                try:
                    image = read_image(sources[digest])
                except UnreadableError as error:
                    self._unreadable[digest] = str(error)
                    continue
                for store, step in needed.items():
                    if digest not in known[store]:
                        prepared[store][digest] = step.prepare(image)
            for store, items in prepared.items():
                if items:
                    fresh = dict(zip(items, needed[store].finish([*items.values()]), strict=True))
                    store.write(fresh)
                    known[store].update(fresh)
            return len(batch)

        if todo:
            with self._progress.task(description, len(todo)) as advance:
                for count in map_batches(work, todo, 4 if volumes else 32, self._settings.workers):
                    advance(count)
        return list(known.values())


def _sketching() -> _Step:
    return _Step(sketch, lambda sketches: [each.tobytes() for each in sketches])
