"""The loss histogram that the regression reads."""

from dataclasses import dataclass

import numpy as np

from labelaudit.scoring.label_scores import LabelScores

MOST_UNASSESSED = 0.2


@dataclass(frozen=True)
class Binning:
    """Equal bins from 0 to `top`, the last taking any overflow.

    Without a top they are Li and Tarroni's: from the lowest loss to the highest, less the top
    thousandth of the samples.
    """

    bins: int = 1000
    top: float | None = 10.0

    def counts(self, losses: np.ndarray) -> np.ndarray:
        if self.top:
            return np.histogram(losses.clip(0, self.top), self.bins, (0, self.top))[0]
        kept = np.sort(losses - losses.min())[: max(1, len(losses) * 999 // 1000)]
        return np.histogram(kept, self.bins, (0, kept[-1] or 1))[0]

    def p_wrong(self) -> np.ndarray:
        """At each bin's lower edge, since most losses of the first bin are all but zero.

        Bins without a top have no such meaning, and their position stands in for it.
        """
        position = np.linspace(0, 1, self.bins, endpoint=False)
        return -np.expm1(-self.top * position) if self.top else position


BINNINGS = {"probe": Binning(), "network": Binning(top=None)}


@dataclass(frozen=True)
class LossHistogram:
    """All that an estimator reads of a run."""

    samples: int
    classes: int
    recognised: bool  # Enough rows are assessed. The other fields are then of those alone.
    counts: np.ndarray


def histogram_of(scores: LabelScores, classes: int, binning: Binning) -> LossHistogram:
    recognised = bool(scores.assessed.mean() > 1 - MOST_UNASSESSED)
    losses = scores.rate_loss[scores.assessed | (not recognised)]
    return LossHistogram(len(losses), classes, recognised, binning.counts(losses))
