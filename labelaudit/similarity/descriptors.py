"""A short vector for each image, which changes little when the image is flipped or rotated."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import linalg

from labelaudit.core.parallel import map_slices, product
from labelaudit.core.vectors import Vectors
from labelaudit.similarity.neighbours import evenly_spaced, unit_length

_COMPONENTS = 128
_SAMPLE, _BATCH = 4_000, 1_024
_RINGS, _ANGLES, _FREQUENCIES = 8, 32, 8


class Descriptors(NamedTuple):
    points: np.ndarray
    # Of the features alone, since a foreign image may well have a usual outline.
    components: np.ndarray
    squares: np.ndarray  # Their squared length, before it was cut to those.


def describe(features: Vectors, quadrant_columns: int, grey: np.ndarray | None) -> Descriptors:
    """The leading principal components of the features and, where given, the thumbnails' spectra.

    The last `quadrant_columns` of the features hold each channel's four quadrants in turn.
    """
    count, width = features.shape
    plain = width - quadrant_columns

    def read(rows: np.ndarray) -> list[np.ndarray]:
        values = features[rows].astype(np.float32)
        pooled = np.sum([values[:, plain + quadrant :: 4] for quadrant in range(4)], axis=0)
        parts = [values[:, :plain], pooled, *([] if grey is None else [ring_spectra(grey[rows])])]
        return [part for part in parts if part.size]

    sample = read(evenly_spaced(count, _SAMPLE))
    # Every column of a part has the same say, and so has every part.
    spreads = [part.std(axis=0) for part in sample]
    scale = np.hstack([(s + 0.05 * s.mean() + 1e-12) * len(s) ** 0.5 for s in spreads])
    mean = np.hstack([part.mean(axis=0) for part in sample])
    axes = _principal_axes((np.hstack(sample) - mean) / scale)
    own = len(axes) - (0 if grey is None else _RINGS * _FREQUENCIES)
    own_axes = axes if grey is None else linalg.qr(axes[:own], mode="economic")[0]
    points, squares = np.empty((count, axes.shape[1]), np.float32), np.empty(count, np.float32)
    components = points if grey is None else np.empty((count, own_axes.shape[1]), np.float32)

    def project(part: slice) -> None:
        values = np.hstack(read(np.arange(part.start, part.stop)))
        values -= mean
        values /= scale
        points[part], squares[part] = values @ axes, np.vecdot(values[:, :own], values[:, :own])
        if grey is not None:
            components[part] = values[:, :own] @ own_axes

    list(map_slices(project, count, _BATCH))
    return Descriptors(points, components, squares)


def whitened(points: np.ndarray) -> np.ndarray:
    """With equal variance in every direction, and then of unit length.

    Classes differ in a few strong directions, and whitening leaves those little say: what then
    makes two rows close is that they agree in everything.
    """
    sample = points[evenly_spaced(len(points), _SAMPLE)]
    mean = sample.mean(axis=0)
    variances, axes = linalg.eigh((sample - mean).T @ (sample - mean))
    # With as many directions as rows, whitening would put all rows equally far apart.
    floor = max(variances[-max(len(sample) // 4, 1) :][0], 1e-5 * variances[-1], 1e-12)
    return unit_length(product(points - mean, axes / np.sqrt(variances.clip(floor))))


def ring_spectra(grey: np.ndarray) -> np.ndarray:
    """Fourier magnitudes along the rings, which no flip or rotation changes."""
    spectra = np.fft.rfft(rings(grey))[..., :_FREQUENCIES]
    return np.sqrt(np.abs(spectra)).reshape(len(grey), -1).astype(np.float32)


def rings(grey: np.ndarray) -> np.ndarray:
    """Pictures x rings about the centre x angles."""
    flat = grey.reshape(len(grey), -1).astype(np.float32)
    return (flat @ _ring_weights(grey.shape[1])).reshape(-1, _RINGS, _ANGLES)


@cache
def _ring_weights(side: int) -> np.ndarray:
    radii = np.linspace(1, side / 2 - 2, _RINGS)[:, None]
    points = (radii * np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)).ravel()
    axis = np.arange(side) - (side - 1) / 2
    pixels = (axis + 1j * axis[:, None]).ravel()
    weights = np.exp(-0.5 * np.abs(pixels[:, None] - points).clip(max=8) ** 2).astype(np.float32)
    return weights / weights.sum(axis=0)


def _principal_axes(centred: np.ndarray) -> np.ndarray:
    """Columns x components, by subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    shape = centred.shape[1], min(_COMPONENTS, *centred.shape)
    axes = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(3):
        axes = linalg.qr(product(centred.T, product(centred, axes)), mode="economic")[0]
    return axes
