"""How a baseline recognises a sample without naming it."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from labelaudit.core.vectors import Vectors, chunks
from labelaudit.data.samples import Samples, objects
from labelaudit.features.values import Embeddings, Features, Probabilities

Identity = Literal["content", "projection", "id"]

_DIRECTIONS = 4
# Of the projections' spread: above rounding on another device, and far below any neighbour.
_TOLERANCE = 3e-3


def identity_for(features: Features) -> Identity:
    """An embedding differs a little each time that it is made, and a probability a lot."""
    if isinstance(features, Embeddings):
        return "projection"
    return "id" if isinstance(features, Probabilities) else "content"


def fingerprints(identity: Identity, samples: Samples, features: Features) -> np.ndarray:
    if identity == "projection":
        return objects([point.tobytes().hex() for point in _project(features.vectors)])
    if identity == "id":
        return objects([hashlib.sha256(id_.encode()).hexdigest()[:32] for id_ in samples.ids])
    return features.hashes


def is_recorded(
    recorded: Mapping[str, Sequence[str]], identity: Identity, samples: Samples, features: Features
) -> np.ndarray:
    """Whether each sample is among the fingerprints that were recorded for its label."""
    found, projected = np.zeros(len(samples), bool), identity == "projection"
    own = _project(features.vectors) if projected else fingerprints(identity, samples, features)
    for label, rows in pd.Series(samples.labels).groupby(samples.labels).indices.items():
        if not (earlier := recorded.get(str(label))):
            continue
        if projected:
            points = np.frombuffer(bytes.fromhex("".join(earlier)), "<f4").reshape(-1, _DIRECTIONS)
            reach = _TOLERANCE * own[:10_000].std(axis=0).mean()
            found[rows] = (
                KDTree(points).query(own[rows], distance_upper_bound=2 * reach)[0] <= reach
            )
        else:
            found[rows] = pd.Index(own[rows]).isin(earlier)
    return found


def _project(vectors: Vectors) -> np.ndarray:
    # RandomState, since NumPy promises that its stream never changes.
    directions = np.random.RandomState(0).normal(size=(vectors.shape[1], _DIRECTIONS))
    parts = chunks(np.arange(vectors.shape[0]))
    return np.concatenate([vectors[part] @ directions for part in parts]).astype("<f4")
