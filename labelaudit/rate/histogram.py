"""The loss histogram that the regression reads."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Binning:
    """Equal bins from 0 to `top`; the last takes any overflow."""

    bins: int = 1000
    top: float = 10.0

    def counts(self, losses: np.ndarray) -> np.ndarray:
        return np.histogram(losses.clip(0, self.top), self.bins, (0, self.top))[0]

    def p_wrong(self) -> np.ndarray:
        """At each bin's lower edge, since most losses of the first bin are all but zero."""
        return -np.expm1(-np.linspace(0, self.top, self.bins, endpoint=False))
