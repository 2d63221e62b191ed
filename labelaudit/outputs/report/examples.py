"""The images that a card's own is compared with."""

import numpy as np
import pandas as pd

from labelaudit.result import Audit

_EXAMPLES = 2
_CANDIDATES_PER_CLASS = 500


def similar_examples(
    audit: Audit, places: np.ndarray, labels: np.ndarray, allowed: np.ndarray
) -> list[np.ndarray]:
    """For each place and label, the places of that class's most similar trusted images."""
    cv_groups, copy_sets = audit.groups.cv_groups, audit.groups.copy_sets
    trusted = audit.ranking[(audit.training & ~audit.flags.suspect & allowed)[audit.ranking]]
    by_label = pd.Series(trusted).groupby(audit.samples.labels[trusted]).indices
    examples = [np.empty(0, int)] * len(places)
    for label, own in pd.Series(places).groupby(labels).indices.items():
        if label not in by_label:
            continue
        pool = trusted[by_label[label]]
        pool = pool[len(pool) // 3 :]  # The least doubtful two thirds.
        pool = np.sort(pool[~pd.Index(copy_sets[pool]).duplicated()])[:_CANDIDATES_PER_CLASS]
        shown, others = (
            audit.features.vectors[part].astype(np.float32) for part in (places[own], pool)
        )
        distance = np.square(others).sum(axis=1) - 2 * shown @ others.T
        distance[cv_groups[places[own], None] == cv_groups[pool]] = np.inf
        for number, nearest in zip(own, np.argsort(distance)[:, :_EXAMPLES], strict=True):
            examples[number] = pool[nearest]
    return examples
