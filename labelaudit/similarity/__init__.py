"""Which samples are copies, and which must not vouch for each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns
from labelaudit.data.samples import Samples
from labelaudit.features.values import Embeddings, Features, ImageFeatures
from labelaudit.similarity.copies import connect, near_copies


@dataclass(frozen=True)
class Groups(Columns):
    copy_sets: np.ndarray  # A number that copies and near-copies share.
    cv_groups: np.ndarray  # Left out together in cross-validation: copies, and a patient's rows.

    @property
    def has_copy(self) -> np.ndarray:
        return np.bincount(self.copy_sets)[self.copy_sets] > 1


def find_groups(samples: Samples, features: Features) -> Groups:
    if isinstance(features, ImageFeatures):
        images, thumbnails = features.vectors.rows, features.stored_thumbnails
        copy_sets = connect(len(thumbnails), near_copies(thumbnails, np.unique(images)))[images]
    else:  # Unrelated samples can have the same probabilities, but not the same embedding.
        same = features.hashes if isinstance(features, Embeddings) else samples.ids
        copy_sets = pd.factorize(same)[0]
    everyone = np.arange(len(samples))
    links = _links(everyone, copy_sets), _links(everyone[samples.groups != ""], samples.groups)
    return Groups(copy_sets, connect(len(samples), np.hstack(links)))


def _links(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Pairs each row with the first that has its key."""
    _, first, places = np.unique(pd.factorize(keys[rows])[0], True, True)
    return np.stack([rows, rows[first][places]])
