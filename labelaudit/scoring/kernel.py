"""How alike samples are to a fixed set of landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

_WIDTH = 0.4
_FEW = 16


@dataclass(frozen=True)
class Kernel:
    """An RBF kernel on standardised features, each block of columns scaled to its share."""

    mean: np.ndarray
    spread: np.ndarray
    edges: np.ndarray
    shares: np.ndarray
    landmarks: np.ndarray

    @classmethod
    def fit(
        cls, sample: np.ndarray, blocks: Sequence[tuple[int, float]], landmarks: int
    ) -> "Kernel":
        """The first rows of `sample` become the landmarks."""
        sample = sample.astype(np.float32)
        widths, shares = map(np.array, zip(*blocks, strict=True))
        edges, spread = np.cumsum(widths)[:-1], sample.std(axis=0)
        # The floor keeps a nearly dead unit from being blown up into noise.
        floors = [0.05 * part.mean() + 1e-12 for part in np.split(spread, edges)]
        spread += np.repeat(floors, widths)
        kernel = cls(sample.mean(axis=0), spread, edges, shares, sample[:0])
        return replace(kernel, landmarks=kernel.standardised(sample[:landmarks]))

    def standardised(self, features: np.ndarray) -> np.ndarray:
        values = features.astype(np.float32)
        values -= self.mean
        values /= self.spread
        for part, share in zip(np.split(values, self.edges, axis=1), self.shares, strict=True):
            # Of a few features, a vector's length says as much as its direction.
            size = _squared_lengths(part)[:, None] if part.shape[1] >= _FEW else part.shape[1]
            part /= np.sqrt(size / float(share) + 1e-12)
        return values

    def __call__(self, features: np.ndarray) -> np.ndarray:
        values = self.standardised(features)
        exponent = values @ self.landmarks.T
        exponent -= _squared_lengths(values)[:, None] / 2
        exponent -= _squared_lengths(self.landmarks) / 2
        exponent *= 2 * _WIDTH
        return np.exp(exponent, out=exponent)


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
