"""From a dataset's images to their features, decoding and encoding only what the cache lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.errors import InputError
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data.roster import Roster
from labelaudit.features.backbones import find_backbone
from labelaudit.features.cache import Store, make_cache, writing_in
from labelaudit.features.encoders import RESNET, EncoderSpec, choose_networks
from labelaudit.features.encoding import Encoded, Encoding, Job
from labelaudit.features.sketch import SIDE, Sketches, as_sketches, blank_sketches
from labelaudit.features.vectors import VectorFile, Vectors
from labelaudit.features.weights import weights_file
from labelaudit.features.workers import Workers, hire_workers

_SAMPLED_IMAGES = 64
_LOOKUPS = 900
_HALF = np.dtype(np.float16)


@dataclass(frozen=True)
class Extracted:
    """`features` and `sketches` have a row for each image; an unreadable one's means nothing."""

    encoder: EncoderSpec
    device: str
    rows: pd.Series  # Each sample's.
    reasons: pd.Series  # Why a sample cannot be read, or blank.
    features: Vectors
    blocks: list[tuple[int, float]]
    sketches: Sketches


def extract(
    roster: Roster, settings: Settings, progress: Progress, encoder: EncoderSpec | None = None
) -> Extracted:
    """Of the roster's usable rows. Those that prove unreadable are skipped in it."""
    make_cache(settings.cache_folder)
    # Every default includes ResNet-18, so a lack of weights shows before any image is read.
    if settings.model == "probe":
        weights_file(str(settings.encoder or RESNET), settings.cache_folder)
    with hire_workers(settings, progress) as workers:
        roster.identify(roster.samples["source"])
        roster.apply_decisions()
        # Training rows first, since the first images decide the encoder.
        rows = roster.usable().sort_values("training", ascending=False, kind="stable")
        images = _Extractor(settings, workers, progress).extract(rows, encoder)
    roster.skip_unreadable(images.reasons)
    return images


def extract_again(
    samples: pd.DataFrame, encoder: EncoderSpec, settings: Settings, progress: Progress
) -> Extracted:
    """Of samples that have been read before."""
    with hire_workers(settings, progress) as workers:
        images = _Extractor(settings, workers, progress).extract(samples, encoder)
    if changed := (images.reasons != "").sum():
        raise InputError(f"{changed:,} images became unreadable during the run. Run it again.")
    return images


class _Extractor:
    def __init__(self, settings: Settings, workers: Workers, progress: Progress) -> None:
        self._settings, self._workers, self._progress = settings, workers, progress
        self._cache = settings.cache_folder.absolute()

    def extract(self, samples: pd.DataFrame, encoder: EncoderSpec | None) -> Extracted:
        rows = pd.Series(pd.factorize(samples["hash"])[0], samples.index)
        distinct = samples[~rows.duplicated()]
        jobs = [*zip(map(bytes.fromhex, distinct["hash"]), distinct["source"], strict=True)]
        encoder = (encoder or self._choose(jobs)).on(self._workers.device)
        sketches, reasons = blank_sketches(len(jobs)), np.full(len(jobs), "", object)
        raw = np.frombuffer(sketches.data, np.uint8).reshape(len(jobs), sketches.itemsize)
        copy: VectorFile | None = None
        shape = (len(jobs), sum(width for width, _ in encoder.blocks))
        for row, values in self._values(jobs, encoder, "Encoding images"):
            if isinstance(values, str):
                reasons[row] = values
                continue
            raw[row] = np.frombuffer(values[0], np.uint8)
            if encoder.backbones:
                # The run's own copy, so that clearing or repairing the cache cannot harm it.
                with writing_in(self._cache):
                    copy = copy or VectorFile.temporary(self._cache, _HALF, shape)
                    copy.write(row, b"".join(values[1:]))
        return Extracted(
            encoder,
            self._workers.device,
            rows,
            pd.Series(reasons[rows], rows.index),
            copy or sketches.grey.reshape(len(jobs), SIDE**2),
            encoder.blocks or [(SIDE**2, 1.0)],
            sketches,
        )

    def _choose(self, jobs: Sequence[Job]) -> EncoderSpec:
        pixels, found = EncoderSpec(window=self._settings.window), []
        if self._settings.model == "network":
            return pixels
        for start in range(0, len(jobs), _SAMPLED_IMAGES):
            sample = self._values(jobs[start : start + _SAMPLED_IMAGES], pixels, "Sampling")
            found += [values[0] for _, values in sample if not isinstance(values, str)]
            if len(found) >= _SAMPLED_IMAGES / 2:
                break
        if not found:
            return pixels
        sketches = as_sketches(b"".join(found))
        volumes = bool(sketches.is_volume.mean() > 0.5)
        requested = str(self._settings.encoder) if self._settings.encoder else None
        sides = choose_networks(sketches, requested, volumes=volumes)
        backbones = tuple(find_backbone(name, side, self._cache) for name, side in sides.items())
        return replace(pixels, backbones=backbones, volumes=volumes)

    def _values(
        self, jobs: Sequence[Job], encoder: EncoderSpec, description: str
    ) -> Iterator[tuple[int, Encoded]]:
        """Each job's place and values: first those in the cache, then the rest as they finish."""
        encoding = Encoding(encoder, self._workers.device, self._cache)
        stores, missing = [Store(self._cache, key) for key in encoder.keys], []
        for start in range(0, len(jobs), _LOOKUPS):
            digests = [digest for digest, _ in jobs[start : start + _LOOKUPS]]
            cached = [store.read(digests) for store in stores]
            for row, digest in enumerate(digests, start):
                values = [each[digest] for each in cached if digest in each]
                if len(values) == len(stores):
                    yield row, values
                else:
                    missing.append(row)
        if not missing:
            return
        rows = iter(missing)
        encoding.prepare(self._progress)
        with self._progress.task(description, len(missing)) as advance:
            for batch in self._workers.encode(encoding, [jobs[row] for row in missing]):
                fresh = [(next(rows), values) for values in batch]
                for part, store in enumerate(stores):
                    store.write({jobs[r][0]: v[part] for r, v in fresh if not isinstance(v, str)})
                yield from fresh
                advance(len(batch))
