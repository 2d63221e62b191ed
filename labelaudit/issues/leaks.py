"""Held-out samples that training has seen: as a copy, or as another image of the patient."""

import numpy as np

from labelaudit.data.samples import Samples, is_in
from labelaudit.issues import Issues


def has_partner(samples: Samples, version_sets: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Two masks: whether each sample has a copy `among` those, and whether its patient is."""
    same_patient = is_in(samples.groups, samples.groups[among]) & (samples.groups != "")
    return np.array([np.isin(version_sets, version_sets[among]), same_patient])


def find_leaks(samples: Samples, version_sets: np.ndarray, training: np.ndarray) -> Issues:
    """Copies come first. Keeping a sample says nothing of its leak, which only a drop ends."""
    copy, patient = has_partner(samples, version_sets, training) & ~training
    return Issues.join(
        [
            Issues.of("leak", np.flatnonzero(copy), "training has a copy of it", 1),
            Issues.of("leak", np.flatnonzero(patient & ~copy), "training has its patient", 1),
        ]
    )
