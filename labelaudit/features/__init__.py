"""From samples to features: the encoders, their cache, and the threads or cluster that run them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelaudit.core.options import EncoderOptions, Runtime, SuppliedVectors
from labelaudit.data import Dataset
from labelaudit.data.contents import content_order, read_contents, skip_unreadable, with_patients
from labelaudit.data.samples import DROPPED, Samples, Skipped
from labelaudit.features.encoders.spec import EncoderSpec
from labelaudit.features.execution import open_workers
from labelaudit.features.images import encode_images, require_weights
from labelaudit.features.supplied import read_supplied
from labelaudit.features.values import Features, ImageFeatures

FeatureSource = EncoderOptions | EncoderSpec | SuppliedVectors


@dataclass(frozen=True)
class Embedded:
    """Every row of a dataset is in `samples` or in `skipped`."""

    samples: Samples  # In the order of their content hashes.
    features: Features
    skipped: Skipped

    def without(self, unwanted: np.ndarray, reason: np.ndarray | str) -> "Embedded":
        if not unwanted.any():
            return self
        skipped = self.skipped.plus(self.samples.rows[unwanted], reason)
        return Embedded(self.samples[~unwanted], self.features[~unwanted], skipped)

    def after_drops(self, rows: Sequence[int]) -> "Embedded":
        """Even a row that was skipped for another reason now counts as dropped."""
        kept = self.without(np.isin(self.samples.rows, rows), DROPPED)
        return replace(kept, skipped=kept.skipped.plus(np.array(rows), DROPPED))

    def image_hashes(self, rows: int) -> np.ndarray:
        """By row, or blank. A supplied vector's hash changes with its model, so it is no use."""
        hashes = np.full(rows, "", object)
        if isinstance(self.features, ImageFeatures):
            hashes[self.samples.rows] = self.features.hashes
        return hashes


def embed(dataset: Dataset, source: FeatureSource, runtime: Runtime) -> Embedded:
    if isinstance(source, SuppliedVectors):
        return _from_vectors(dataset, source, runtime)
    return _from_images(dataset, source, runtime)


def _from_vectors(dataset: Dataset, source: SuppliedVectors, runtime: Runtime) -> Embedded:
    samples = dataset.labelled
    features, contents = read_supplied(dataset, samples, source, runtime)
    skipped = skip_unreadable(dataset, dataset.skipped, samples, contents.problems)
    order = content_order(samples, contents)
    samples = with_patients(dataset, samples, contents, runtime)
    return Embedded(samples[order], features[order], skipped)


def _from_images(
    dataset: Dataset, encoder: EncoderOptions | EncoderSpec, runtime: Runtime
) -> Embedded:
    require_weights(encoder, runtime.cache)
    with open_workers(runtime) as workers:
        samples = dataset.labelled
        contents = read_contents(samples.sources, runtime)
        skipped = skip_unreadable(dataset, dataset.skipped, samples, contents.problems)
        order = content_order(samples, contents)
        samples = with_patients(dataset, samples, contents, runtime)[order]
        features, problems = encode_images(
            samples, contents.hashes[order], encoder, workers, runtime
        )
    skipped = skip_unreadable(dataset, skipped, samples, problems)
    return Embedded(samples[problems == ""], features[problems == ""], skipped)
