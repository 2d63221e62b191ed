"""What a model reports of each label."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd

from labelaudit.core.columns import Columns


@dataclass(frozen=True)
class LabelScores(Columns):
    loss: np.ndarray  # Higher is likelier to be wrong. For the probe, -ln(1 - p_wrong).
    # The losses that the estimator reads: the same, unless it was fitted on a cheaper network.
    rate_loss: np.ndarray
    p_wrong: np.ndarray
    # The share of the sample's label that is wrong even if all the classes' overlap is real.
    plain_rate: np.ndarray
    predicted: np.ndarray  # The class that the image alone points to.
    disputed: np.ndarray  # Whether that is another class than the label.
    in_overlap: np.ndarray  # The label is the runner-up, of two classes that run into each other.
    suggested: np.ndarray  # The likeliest class other than the label.
    suggested_share: np.ndarray  # Its part of p_wrong.
    assessed: np.ndarray  # Whether the model can recognise the label's class at all.
    margin: np.ndarray  # The best other class's score, less the label's.
    borderline: np.ndarray  # Worth a reading, and never a suspect.
    grades_off: np.ndarray  # From the expected grade. NaN where the classes have no order.

    def on_scale_of(self, other: "LabelScores", rows: np.ndarray) -> "LabelScores":
        """These `rows` keep their order, and take the other's losses and so its rate.

        A model of corrected labels is surer of itself, and would find more errors with each answer.
        """
        loss = self.loss.copy()
        loss[rows] = np.interp(loss[rows], np.sort(loss[rows]), np.sort(other.loss[rows]))
        return replace(
            self, loss=loss, rate_loss=loss, p_wrong=-np.expm1(-loss), plain_rate=other.plain_rate
        )


class Scorer(Protocol):
    """A model of one set of samples. It holds all the work that does not depend on labels."""

    def __call__(self, labels: np.ndarray, corrected: np.ndarray | None = None) -> LabelScores:
        """Scores `labels`, which are class numbers. It may learn from `corrected` ones instead."""


def number_classes(labels: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each label's number. By first appearance, so that names do not matter."""
    classes = pd.unique(labels[training])
    return classes, pd.Index(classes).get_indexer(pd.Index(labels))
