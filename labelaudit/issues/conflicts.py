"""Copies of one image that carry different labels."""

import numpy as np
import pandas as pd

from labelaudit.issues import Issues


def find_conflicts(
    labels: np.ndarray, copy_sets: np.ndarray, ranking: np.ndarray, reviewed: np.ndarray
) -> Issues:
    """A set's members stand together. It is settled once a person has decided on each."""
    places = ranking[np.bincount(copy_sets)[copy_sets[ranking]] > 1]
    copies = pd.DataFrame({"label": labels[places], "reviewed": reviewed[places]})
    sets = copies.groupby(copy_sets[places], sort=False)
    is_open = (sets["label"].transform("nunique") > 1) & ~sets["reviewed"].transform("all")
    order = sets.ngroup()[is_open].sort_values(kind="stable").index
    details = (
        sets["label"].transform("size")[order].map("one of {} copies whose labels differ".format)
    )
    return Issues.of("conflict", places[order], details.to_numpy())
