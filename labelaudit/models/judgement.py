"""What every model reports."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Judgement:
    """One entry a sample, in the order of the evidence."""

    loss: np.ndarray
    # The losses that the estimator reads: the same, unless it was fitted on a cheaper network.
    rate_loss: np.ndarray
    p_wrong: np.ndarray
    # The chance that the image alone points to another class than its true one.
    overlap: np.ndarray
    suggested: np.ndarray
    # Whether the model can recognise the sample's class at all.
    assessed: np.ndarray
    # Whether the evidence is good enough to call the label wrong, should the cut reach it.
    doubted: np.ndarray


class Model(Protocol):
    def judge(self, labels: np.ndarray) -> Judgement:
        """`labels` has one for each sample of the evidence that the model was built on."""

    def cut(self, rate: float, rows: int) -> int:
        """How many of the worst rows to call suspect at this noise rate."""


def number_classes(labels: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By first appearance in the training rows, so that names do not matter."""
    classes = pd.unique(labels[training])
    return classes, pd.Index(classes).get_indexer(pd.Index(labels))
