"""Copies and related images, found by one neighbour search and without a look at the labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns
from labelaudit.data.samples import Samples
from labelaudit.features.thumbnails import Thumbnails
from labelaudit.features.values import Features, ImageFeatures, Probabilities
from labelaudit.similarity.copies import copy_pairs
from labelaudit.similarity.descriptors import describe, whitened
from labelaudit.similarity.neighbours import NEIGHBOURS, nearest_neighbours
from labelaudit.similarity.related import any_related, connect, related_groups

# Among fewer columns, chance alone puts some pairs far closer than the rest.
_FEWEST_COLUMNS = 16
_KEPT_NEIGHBOURS = 10
_ALWAYS_SEARCHED = 20_000  # With more embeddings, the search would take most of the time.


@dataclass(frozen=True)
class Groups(Columns):
    copy_sets: np.ndarray  # A number that copies and near-copies share.
    # Left out together in cross-validation: copies, and a patient's rows or else related images.
    cv_groups: np.ndarray
    neighbours: np.ndarray  # The sets of copies that are nearest to each sample, nearest first.

    @property
    def has_copy(self) -> np.ndarray:
        return np.bincount(self.copy_sets)[self.copy_sets] > 1


def find_groups(samples: Samples, features: Features) -> Groups:
    # Unrelated samples can have the same probabilities, but not the same image or embedding.
    is_image = not isinstance(features, Probabilities)
    images = pd.factorize(features.hashes if is_image else samples.ids)[0]
    first = np.unique(images, return_index=True)[1]
    found = Groups(np.arange(len(first)), np.arange(len(first)), np.empty((len(first), 0), int))
    if is_image and len(first) > 1 and features.vectors.shape[1] >= _FEWEST_COLUMNS:
        found = _search(features[first])
    found, named = found[images], samples.groups != ""
    # Where patients are named, generous links would only chain them together.
    keys = (
        (found.copy_sets, np.ones_like(named)),
        (samples.groups, named),
        (found.cv_groups, ~named),
    )
    links = np.hstack([_links(np.flatnonzero(among), values) for values, among in keys])
    return Groups(found.copy_sets, connect(len(samples), links), found.neighbours)


def _search(features: Features) -> Groups:
    """Among distinct images. Without thumbnails nothing can confirm a copy."""
    thumbnails: Thumbnails | None = None
    quadrant_columns, rows = 0, np.arange(len(features.hashes))
    if isinstance(features, ImageFeatures):
        thumbnails, quadrant_columns = features.thumbnails, features.spec.quadrant_columns
    grey = None if thumbnails is None else thumbnails.grey
    points = describe(features.vectors, quadrant_columns, grey)
    directions = whitened(points)
    if thumbnails is None and len(rows) > _ALWAYS_SEARCHED and not any_related(directions):
        return Groups(rows, rows, np.empty((len(rows), 0), int))
    neighbours, copies, places = nearest_neighbours(directions), rows, rows
    if thumbnails is not None:
        copies = connect(len(rows), copy_pairs(neighbours, thumbnails))
        # A large set of copies bends the whitening and fills the neighbour lists, so the search
        # is made again with its first row standing for it.
        first = np.unique(copies, return_index=True)[1][copies]
        stand_ins = np.where(np.bincount(copies)[copies] > NEIGHBOURS, first, rows)
        if 1 < len(kept := np.unique(stand_ins)) < len(rows):
            places, neighbours = (
                kept.searchsorted(stand_ins),
                nearest_neighbours(whitened(points[kept])),
            )
            copies = connect(len(kept), copy_pairs(neighbours, thumbnails[kept].view(np.recarray)))
    nearest = copies[neighbours.rows[:, :_KEPT_NEIGHBOURS]].astype(np.int32)
    return Groups(copies, related_groups(neighbours, copies), nearest)[places]


def _links(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Pairs each row with the first that has its key."""
    _, first, places = np.unique(pd.factorize(keys[rows])[0], True, True)
    return np.stack([rows, rows[first][places]])
