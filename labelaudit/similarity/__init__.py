"""Copies and related images, found by one neighbour search and without a look at the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns
from labelaudit.data.samples import Samples
from labelaudit.features.values import Features, ImageFeatures, Probabilities
from labelaudit.similarity.copies import copy_pairs
from labelaudit.similarity.descriptors import describe, whitened
from labelaudit.similarity.neighbours import NEIGHBOURS, nearest_neighbours
from labelaudit.similarity.related import any_related, connect, related_groups
from labelaudit.similarity.remoteness import remoteness
from labelaudit.similarity.versions import version_pairs

# Among fewer columns, chance alone puts some pairs far closer than the rest.
_FEWEST_COLUMNS = 16
_KEPT_NEIGHBOURS = 10
_ALWAYS_SEARCHED = 20_000  # With more embeddings, the search would take most of the time.


@dataclass(frozen=True)
class Groups(Columns):
    copy_sets: np.ndarray  # A number that copies and near-copies share.
    version_sets: np.ndarray  # The same, with flipped, rotated and cropped copies across splits.
    # Left out together in cross-validation: versions, and a patient's rows or else related images.
    cv_groups: np.ndarray
    neighbours: np.ndarray  # The sets of copies that are nearest to each sample, nearest first.
    remoteness: np.ndarray  # From the nearest other images. 0 where it was not measured.

    @classmethod
    def apart(cls, count: int) -> "Groups":
        rows = np.arange(count)
        return cls(rows, rows, rows, np.empty((count, 0), int), np.zeros(count, np.float32))

    @property
    def has_copy(self) -> np.ndarray:
        """Or a version in another split."""
        return np.bincount(self.version_sets)[self.version_sets] > 1


def find_groups(samples: Samples, features: Features, *, all_versions: bool = False) -> Groups:
    """Versions are sought between the held-out rows and the rest, unless `all_versions`."""
    # Unrelated samples can have the same probabilities, but not the same image or embedding.
    is_image = not isinstance(features, Probabilities)
    images = pd.factorize(features.hashes if is_image else samples.ids)[0]
    first = np.unique(images, return_index=True)[1]
    found = Groups.apart(len(first))
    if is_image and len(first) > 1 and features.vectors.shape[1] >= _FEWEST_COLUMNS:
        sides = [samples.held_out | all_versions, ~samples.held_out | all_versions]
        found = _search(features[first], np.array([_any(images, side) for side in sides]))
    found, named = found[images], samples.groups != ""
    # Where patients are named, generous links would only chain them together.
    keys = [(found.version_sets, np.ones_like(named)), (samples.groups, named)]
    return replace(found, cv_groups=joined([*keys, (found.cv_groups, ~named)]))


def joined(keys: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """A number shared by rows that have any key in common. Each key comes with where it counts."""
    links = [_links(np.flatnonzero(among), values) for values, among in keys]
    return connect(len(keys[0][0]), np.hstack(links))


def _search(features: Features, sides: np.ndarray) -> Groups:
    """Among distinct images. `sides` are two masks, between whose rows versions are sought."""
    rows = np.arange(len(features.hashes))
    if not isinstance(features, ImageFeatures):  # Without thumbnails nothing can confirm a copy.
        descriptors = describe(features.vectors, 0, None)
        found = replace(Groups.apart(len(rows)), remoteness=remoteness(descriptors, rows))
        directions = whitened(descriptors.points)
        if len(rows) > _ALWAYS_SEARCHED and not any_related(directions):
            return found
        neighbours = nearest_neighbours(directions)
        nearest = neighbours.rows[:, :_KEPT_NEIGHBOURS]
        return replace(found, cv_groups=related_groups(neighbours, rows), neighbours=nearest)
    thumbnails, kept, places = features.thumbnails, rows, rows
    descriptors = describe(features.vectors, features.spec.quadrant_columns, thumbnails.grey)
    neighbours = nearest_neighbours(whitened(descriptors.points))
    copies = connect(len(rows), copy_pairs(neighbours, thumbnails))
    # A large set of copies bends the whitening and fills the neighbour lists, so the search is
    # made again with its first row standing for it.
    first = np.unique(copies, return_index=True)[1][copies]
    stand_ins = np.where(np.bincount(copies)[copies] > NEIGHBOURS, first, rows)
    if 1 < len(fewer := np.unique(stand_ins)) < len(rows):
        kept, places = fewer, fewer.searchsorted(stand_ins)
        thumbnails = thumbnails[kept].view(np.recarray)
        neighbours = nearest_neighbours(whitened(descriptors.points[kept]))
        copies = connect(len(kept), copy_pairs(neighbours, thumbnails))
    versions = version_pairs(neighbours, thumbnails, copies, *(_any(places, s) for s in sides))
    return Groups(
        copy_sets=copies,
        version_sets=connect(copies.max() + 1, copies[versions])[copies],
        cv_groups=related_groups(neighbours, copies),
        neighbours=copies[neighbours.rows[:, :_KEPT_NEIGHBOURS]].astype(np.int32),
        remoteness=remoteness(descriptors, kept[np.unique(copies, return_index=True)[1]])[copies],
    )[places]


def _any(numbers: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each number, whether any of its rows is marked."""
    return np.bincount(numbers, marked) > 0


def _links(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Pairs each row with the first that has its key."""
    _, first, places = np.unique(pd.factorize(keys[rows])[0], True, True)
    return np.stack([rows, rows[first][places]])
