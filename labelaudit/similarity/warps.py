"""Comparing small grey pictures up to a flip, a rotation and a crop."""

import numpy as np

from labelaudit.features.thumbnails import SIDE
from labelaudit.similarity.alignment import normalised, sampler
from labelaudit.similarity.descriptors import rings

_COARSE, _FINE = (2.5, 2.0, 1.5), (1.2, 0.8, 0.8)  # The blur at each step, in pixels.
_REACH, _POINTS = 10.5, 16  # The middle of a picture, which a crop or a rotation keeps.
_AXIS = np.linspace(-1, 1, _POINTS, dtype=np.float32)
_GRID = np.stack([*np.meshgrid(_AXIS, _AXIS, indexing="ij"), np.ones((_POINTS, _POINTS), "f")])
_GRID = _GRID.reshape(3, -1)
_DISC = np.hypot(_AXIS, _AXIS[:, None]) < 1.1
_BLURS = np.stack([sampler(np.arange(SIDE, dtype="f"), max(n, 1) / 20) for n in range(80)])


def warped_mismatch(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """As `detail_mismatch`, after an affine alignment from the best rotation, mirrored or not."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    count = len(first)
    pairs = np.stack([np.vstack([first, first]), np.vstack([second, second[..., ::-1]])])
    turns, motion = _best_turns(pairs), np.zeros((2 * count, 2, 3), np.float32)
    motion = _aligned(pairs, turns, motion, _COARSE)
    fit = normalised(_sampled(pairs, turns, motion, _FINE[0])).prod(axis=0).sum(axis=1)
    best = np.arange(count) + count * fit.reshape(2, -1).argmax(axis=0)
    pairs, turns = pairs[:, best], turns[best]
    motion = _aligned(pairs, turns, motion[best], _FINE)
    detail = _sampled(pairs, turns, motion, 0.8) - _sampled(pairs, turns, motion, 1.6)
    detail *= _DISC  # A rotation leaves the corners blank.
    return 1 - normalised(detail).prod(axis=0).sum(axis=1)


def _best_turns(pairs: np.ndarray) -> np.ndarray:
    """The rotation matrices under which the pictures' rings correlate best."""
    one, other = np.fft.rfft([rings(pictures) for pictures in pairs])
    radii = np.arange(1, one.shape[1] + 1)[:, None]  # Longer rings hold more of the picture.
    correlation = np.fft.irfft((one.conj() * other * radii).sum(axis=1), 72)
    angles = 2 * np.pi * correlation.argmax(axis=1) / 72
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([[cos, sin], [-sin, cos]], np.float32).transpose(2, 0, 1)


def _aligned(
    pairs: np.ndarray, turns: np.ndarray, motion: np.ndarray, blurs: tuple[float, ...]
) -> np.ndarray:
    """`motion` after a Lucas-Kanade step at each blur."""
    for blur in blurs:
        one, other = normalised(_sampled(pairs, turns, motion, blur))
        slopes = np.gradient(((one + other) / 2).reshape(-1, _POINTS, _POINTS), axis=(1, 2))
        basis = (np.stack(slopes, axis=1).reshape(len(one), 2, 1, -1) * _GRID).reshape(
            len(one), 6, -1
        )
        normal = basis @ basis.swapaxes(1, 2) + 1e-5 * np.eye(6, dtype=np.float32)
        step = np.linalg.solve(normal, basis @ (other - one)[..., None]).reshape(-1, 2, 3)
        motion = (motion + step * _REACH * (_AXIS[1] - _AXIS[0])).clip(-5, 5)
    return motion


def _sampled(pairs: np.ndarray, turns: np.ndarray, motion: np.ndarray, blur: float) -> np.ndarray:
    """Both pictures on the grid. Each moves half-way, and is blurred in step with its zoom."""
    rest = _REACH * np.eye(2, 3, dtype=np.float32)
    maps = np.stack([rest + motion / 2, turns @ (rest - motion / 2)])
    zoom = np.linalg.norm(maps[..., :2], axis=-1) / _REACH
    down, across = (_BLURS[(20 * blur * zoom[..., axis]).round().astype(int)] for axis in (0, 1))
    flat = (down @ pairs @ across.swapaxes(2, 3)).ravel()
    points = (maps @ _GRID + (SIDE - 1) / 2).clip(0, SIDE - 1.001)
    corner = points.astype(np.int32)
    y, x = np.moveaxis(points - corner.astype(np.float32), 2, 0)
    at = corner[:, :, 0] * SIDE + corner[:, :, 1]
    at += np.arange(0, flat.size, SIDE**2, dtype=np.int32).reshape(2, -1, 1)
    a, b, c, d = (flat.take(at + offset) for offset in (0, 1, SIDE, SIDE + 1))
    top, bottom = a + (b - a) * x, c + (d - c) * x
    return (top + (bottom - top) * y).reshape(2, -1, _POINTS, _POINTS)
