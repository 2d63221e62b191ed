"""The consensus of several annotators, and what it says of each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelaudit.scoring import Partition
from labelaudit.scoring.consensus import Consensus, VoteScorer

_CONFUSIONS = 5
_MOST_CLASS_COLUMNS = 50


@dataclass(frozen=True)
class Votes:
    rows: np.ndarray  # Of the dataset, in the order of the consensus's.
    classes: pd.Index
    annotators: pd.Index
    consensus: Consensus

    def posterior(self, rows: np.ndarray) -> np.ndarray:
        return self.consensus.posterior[pd.Index(self.rows).get_indexer(pd.Index(rows))]

    def scorer(self, rows: np.ndarray, classes: np.ndarray, partition: Partition) -> VoteScorer:
        """For these rows, with class numbers in the order of `classes`."""
        order, places = self.classes.get_indexer(pd.Index(classes)), pd.Index(self.rows)
        by_image = self.consensus.by_image[places.get_indexer(pd.Index(rows))]
        return VoteScorer(
            self.posterior(rows)[:, order], by_image[:, order].argmax(axis=1), partition
        )

    @property
    def table(self) -> pd.DataFrame:
        """A row for each annotator."""
        counts = self.consensus.confusions
        right, seen = np.einsum("akk->ak", counts), counts.sum(axis=2)
        columns = {
            "annotator": self.annotators,
            "votes": seen.sum(axis=1).round().astype(int),
            "error_rate": 1 - _share(right.sum(axis=1), seen.sum(axis=1)),
            "confusions": [*map(self._confusions, counts)],
        }
        missed = dict(zip("error_rate_" + self.classes, 1 - _share(right, seen).T, strict=True))
        shown = sorted(missed.items()) if len(missed) <= _MOST_CLASS_COLUMNS else []
        return pd.DataFrame(columns | dict(shown)).round(4)

    def _confusions(self, counts: np.ndarray) -> str:
        """The most frequent, each as a share of its true class."""
        errors = counts - np.diag(np.diag(counts))
        worst = np.unravel_index(np.argsort(-errors, axis=None)[:_CONFUSIONS], errors.shape)
        shares = _share(errors, counts.sum(axis=1, keepdims=True))
        return "; ".join(
            f"{self.classes[true]} as {self.classes[given]}: {shares[true, given]:.0%}"
            for true, given in zip(*worst, strict=True)
            if errors[true, given] >= 1
        )


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole < 0.5, np.nan, whole)
