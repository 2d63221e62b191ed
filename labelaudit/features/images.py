"""From images to their features, decoding and encoding only what the cache lacks."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.options import EncoderOptions, Runtime
from labelaudit.core.vectors import Selection, VectorFile
from labelaudit.data.samples import Samples
from labelaudit.features.cache import Store, make_cache, writing_in
from labelaudit.features.encoders.backbones import find_backbone
from labelaudit.features.encoders.defaults import are_volumes, choose_networks
from labelaudit.features.encoders.spec import RESNET, EncoderSpec
from labelaudit.features.encoders.weights import weights_file
from labelaudit.features.execution.batch import BatchEncoder, Encoded, Job, Workers
from labelaudit.features.thumbnails import RECORD, SIDE, as_thumbnails, blank_thumbnails
from labelaudit.features.values import ImageFeatures

_SAMPLED_IMAGES = 64
_LOOKUPS = 900
_SAVING_SECONDS = 0.5  # A killed run loses no more than this.
_HALF = np.dtype(np.float16)


def require_weights(encoder: EncoderOptions | EncoderSpec, cache: Path) -> None:
    """So that a lack of weights shows before any image is read. Every default has ResNet-18."""
    make_cache(cache)
    if isinstance(encoder, EncoderOptions) and encoder.pretrained:
        weights_file(encoder.name or RESNET, cache)


def encode_images(
    samples: Samples,
    hashes: np.ndarray,
    encoder: EncoderOptions | EncoderSpec,
    workers: Workers,
    runtime: Runtime,
) -> tuple[ImageFeatures, np.ndarray]:
    """Also why each sample cannot be decoded, or blank. Such a sample's vector means nothing."""
    # Training rows first, since the first images decide the encoder.
    order = np.argsort(samples.held_out, kind="stable")
    distinct = order[~pd.Index(hashes[order]).duplicated()]
    jobs = [*zip(map(bytes.fromhex, hashes[distinct]), samples.sources[distinct], strict=True)]
    if isinstance(encoder, EncoderOptions):
        encoder = _choose_encoder(encoder, jobs, workers, runtime)
    spec = encoder.on(workers.device)
    thumbnails, problems = blank_thumbnails(len(jobs)), np.full(len(jobs), "", object)
    raw = np.frombuffer(thumbnails.data, np.uint8).reshape(len(jobs), thumbnails.itemsize)
    with writing_in(runtime.cache):
        # The run's own copy, so that clearing or repairing the cache cannot harm it.
        shape = (len(jobs), sum(width for width, _ in spec.blocks))
        vectors = VectorFile.temporary(runtime.cache, _HALF, shape)
    for place, values in _encode(jobs, spec, workers, runtime, "Encoding images"):
        if isinstance(values, str):
            problems[place] = values
            continue
        raw[place] = np.frombuffer(values[0], np.uint8)
        with writing_in(runtime.cache):
            vectors.write(place, b"".join(values[1:]))
    places = pd.Index(hashes[distinct]).get_indexer(pd.Index(hashes))
    stored = vectors if spec.backbones else thumbnails.grey.reshape(len(jobs), SIDE**2)
    blocks = spec.blocks or [(SIDE**2, 1.0)]
    return (
        ImageFeatures(Selection(stored, places), blocks, hashes, spec, workers.device, thumbnails),
        problems[places],
    )


def _choose_encoder(
    options: EncoderOptions, jobs: Sequence[Job], workers: Workers, runtime: Runtime
) -> EncoderSpec:
    pixels, found = EncoderSpec(window=options.window), []
    for start in range(0, len(jobs) if options.pretrained else 0, _SAMPLED_IMAGES):
        part = _encode(jobs[start : start + _SAMPLED_IMAGES], pixels, workers, runtime, "Sampling")
        found += [values[0] for _, values in part if not isinstance(values, str)]
        if len(found) >= _SAMPLED_IMAGES / 2:
            break
    if not found:
        return pixels
    sample = as_thumbnails(b"".join(found))
    choices = choose_networks(sample, options, len(jobs), workers.device)
    backbones = tuple(find_backbone(choice, runtime.cache) for choice in choices)
    return replace(pixels, backbones=backbones, volumes=are_volumes(sample))


def _encode(
    jobs: Sequence[Job], spec: EncoderSpec, workers: Workers, runtime: Runtime, description: str
) -> Iterator[tuple[int, Encoded]]:
    """Each job's place and values: first those in the cache, then the rest as they finish."""
    keys = [spec.keys[0] + str(RECORD), *spec.keys[1:]]
    stores, missing = [Store(runtime.cache, key) for key in keys], []
    for start in range(0, len(jobs), _LOOKUPS):
        digests = [digest for digest, _ in jobs[start : start + _LOOKUPS]]
        cached = [store.read(digests) for store in stores]
        for place, digest in enumerate(digests, start):
            values = [each[digest] for each in cached if digest in each]
            if len(values) == len(stores):
                yield place, values
            else:
                missing.append(place)
    if not missing:
        return
    places, encoder = iter(missing), BatchEncoder(spec, workers.device, runtime.cache)
    encoder.prepare(runtime.progress)
    unsaved: dict[bytes, list[bytes]] = {}

    def save() -> float:
        for part, store in enumerate(stores):
            store.write({digest: values[part] for digest, values in unsaved.items()})
        unsaved.clear()
        return time.monotonic()

    with runtime.progress.task(description, len(missing)) as advance, ExitStack() as at_end:
        at_end.callback(save)
        saved = -_SAVING_SECONDS
        for batch in workers.encode(encoder, [jobs[place] for place in missing]):
            fresh = [(next(places), values) for values in batch]
            unsaved.update(
                {jobs[p][0]: values for p, values in fresh if not isinstance(values, str)}
            )
            saved = save() if time.monotonic() > saved + _SAVING_SECONDS else saved
            yield from fresh
            advance(len(batch))
