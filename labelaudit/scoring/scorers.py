"""The two sources of out-of-sample scores: the head, and the user's own probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from labelaudit.core.errors import InputError
from labelaudit.core.vectors import Vectors, chunks
from labelaudit.scoring import Partition, score
from labelaudit.scoring.head import Head
from labelaudit.scoring.label_scores import LabelScores


@dataclass(frozen=True)
class ProbeScorer:
    head: Head
    partition: Partition
    ungrouped: np.ndarray  # Rows with no named patient, whose group is of related images.

    def __call__(self, labels: np.ndarray, corrected: np.ndarray | None = None) -> LabelScores:
        fit = self.head.fit(labels if corrected is None else corrected, labels.max() + 1)
        # Related images may not vouch for a label, but they may speak against it.
        rows, objections = self.head.rows, np.zeros(len(labels))
        own = np.eye(labels.max() + 1, dtype=bool)[labels[rows]]
        rivals = [
            np.where(own, -np.inf, s).max(axis=1) for s in (fit.with_relatives, fit.predict(rows))
        ]
        objections[rows] = np.subtract(*rivals).clip(0) * self.ungrouped[rows]
        return score(fit.predict, labels, self.partition, objections)


@dataclass(frozen=True)
class ProbabilityScorer:
    log_probabilities: Vectors
    columns: np.ndarray | None  # Each class's, if their names say.
    partition: Partition

    def __call__(self, labels: np.ndarray, corrected: np.ndarray | None = None) -> LabelScores:
        columns = self._favoured_columns(labels) if self.columns is None else self.columns

        def predict(rows: np.ndarray) -> np.ndarray:
            values = self.log_probabilities[rows][:, columns]
            return values - values.mean(axis=1, keepdims=True)

        return score(predict, labels, self.partition)

    def _favoured_columns(self, labels: np.ndarray) -> np.ndarray:
        """Each class takes the column that its training rows favour."""
        values, classes = self.log_probabilities, labels.max() + 1
        if values.shape[1] < classes:
            raise InputError(f"--probs has {values.shape[1]} columns, for {classes} classes.")
        own = (np.flatnonzero(self.partition.training & (labels == c)) for c in range(classes))
        means = [sum(values[part].sum(axis=0) for part in chunks(rows)) / len(rows) for rows in own]
        return linear_sum_assignment(means, maximize=True)[1]
