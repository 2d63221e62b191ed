"""What every model reports."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns


@dataclass(frozen=True)
class LabelScores(Columns):
    loss: np.ndarray  # Higher is likelier to be wrong.
    # The losses that the estimator reads: the same, unless it was fitted on a cheaper network.
    rate_loss: np.ndarray
    p_wrong: np.ndarray  # NaN where the model gives no probability.
    overlap: np.ndarray  # The chance that the image alone points to another class than its own.
    predicted: np.ndarray  # The class that the image alone points to.
    suggested: np.ndarray
    p_suggested: np.ndarray  # That the suggested class is the true one.
    assessed: np.ndarray  # Whether the model can recognise the sample's class at all.
    accusable: np.ndarray  # Whether the label may be called wrong, should the cut reach it.


# Takes class numbers. It holds all the work that does not depend on them.
Scorer = Callable[[np.ndarray], LabelScores]


def number_classes(labels: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each label's number. By first appearance, so that names do not matter."""
    classes = pd.unique(labels[training])
    return classes, pd.Index(classes).get_indexer(pd.Index(labels))
