"""The two sources of out-of-sample scores: the head, and the user's own probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from labelaudit.core.errors import InputError
from labelaudit.core.vectors import Vectors, chunks
from labelaudit.scoring import Partition, score
from labelaudit.scoring.head import Head, SharedHead
from labelaudit.scoring.label_scores import LabelScores


@dataclass(frozen=True)
class ProbeScorer:
    head: Head | SharedHead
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

    def predict(self, shares: np.ndarray) -> np.ndarray:
        """Out-of-sample scores for all rows, from each row's share in each class."""
        fit = self.head.fit_shares(shares[self.head.rows].astype(np.float32))
        return fit.predict(np.arange(len(shares)))

    def expect(self, grades: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self.predict(grades[labels, None])[:, 0]


@dataclass(frozen=True)
class ProbabilityScorer:
    log_probabilities: Vectors
    columns: np.ndarray | None  # Each class's, if their names say.
    partition: Partition

    def __call__(self, labels: np.ndarray, corrected: np.ndarray | None = None) -> LabelScores:
        columns = self._columns(labels)

        def predict(rows: np.ndarray) -> np.ndarray:
            values = self.log_probabilities[rows][:, columns]
            return values - values.mean(axis=1, keepdims=True)

        return score(predict, labels, self.partition)

    def predict(self, shares: np.ndarray) -> np.ndarray:
        columns = self._columns(shares.argmax(axis=1))
        return self.log_probabilities[np.arange(len(shares))][:, columns]

    def expect(self, grades: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.exp(self.predict(np.eye(len(grades))[labels])) @ grades

    def _columns(self, labels: np.ndarray) -> np.ndarray:
        """Without names, each class takes the column that its training rows favour."""
        if self.columns is not None:
            return self.columns
        values, classes = self.log_probabilities, labels.max() + 1
        if values.shape[1] < classes:
            raise InputError(f"--probs has {values.shape[1]} columns, for {classes} classes.")
        own = (np.flatnonzero(self.partition.training & (labels == c)) for c in range(classes))
        means = [sum(values[part].sum(axis=0) for part in chunks(rows)) / len(rows) for rows in own]
        return linear_sum_assignment(means, maximize=True)[1]
