"""The peer's probabilities on labelaudit's own features. They take most of the benchmark's time."""

import hashlib

import numpy as np
from documents import size
from joblib import Memory
from left_out import ROOT
from peer import probabilities, tuned_strength


def _fit(key, labels, features):
    return probabilities(features, labels, tuned_strength(features, labels))


def peer_probabilities(own, labels):
    vectors = own.prepared.embedded.features.vectors[np.arange(len(labels))]
    fit = Memory(size(ROOT / "build" / "benchmarks", None), verbose=0).cache(_fit, ["features"])
    features = own.scorer.head.kernel.standardised(vectors)
    return fit(hashlib.sha256(vectors).hexdigest(), labels, features)
