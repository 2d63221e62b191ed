"""Comparing small grey pictures up to a shift and a zoom."""

import numpy as np

from labelaudit.features.thumbnails import SIDE

_STEPS = (2.0, 1.2, 0.8, 0.8)  # The blur at each step of an alignment, in pixels.
_GRID = np.arange(SIDE, dtype=np.float32)


def normalised(pictures: np.ndarray) -> np.ndarray:
    """Flattened, with zero mean and unit length."""
    flat = pictures.reshape(*pictures.shape[:-2], -1)
    flat = flat - flat.mean(axis=-1, keepdims=True)
    return flat / (np.linalg.norm(flat, axis=-1, keepdims=True) + 1e-6)


def detail_mismatch(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Aligns each pair (Lucas-Kanade), and gives one minus the correlation of its fine detail."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    points = np.linspace(3, SIDE - 4, 20, dtype=np.float32)
    ramp = np.linspace(-1, 1, len(points), dtype=np.float32)
    motion = np.zeros((len(first), 4), np.float32)

    def sampled(blur: float) -> tuple[np.ndarray, np.ndarray]:
        # Each picture moves half-way, so neither is favoured.
        rows, columns = (motion[:, [a]] + motion[:, [a + 2]] * ramp for a in (0, 1))
        one, other = (
            sampler(points + sign * rows, blur)
            @ pictures
            @ sampler(points + sign * columns, blur).swapaxes(1, 2)
            for sign, pictures in ((0.5, first), (-0.5, second))
        )
        return one, other

    for blur in _STEPS:
        one, other = (normalised(p).reshape(p.shape) for p in sampled(blur))
        basis = _motions((one + other) / 2).reshape(4, len(first), -1).swapaxes(0, 1)
        normal = basis @ basis.swapaxes(1, 2) + 1e-5 * np.eye(4, dtype=np.float32)
        step = np.linalg.solve(normal, basis @ (other - one).reshape(len(first), -1, 1))[..., 0]
        motion = (motion + step * (points[1] - points[0])).clip(-3, 3)
    detail = np.subtract(sampled(0.8), sampled(1.6))
    return 1 - normalised(detail).prod(axis=0).sum(axis=1)


def sampler(points: np.ndarray, blur: float) -> np.ndarray:
    """The matrix that blurs one axis and reads it at `points`."""
    weights = np.exp(np.maximum(-0.5 * np.square((points[..., None] - _GRID) / blur), -30))
    return weights / weights.sum(axis=-1, keepdims=True)


def _motions(pictures: np.ndarray) -> np.ndarray:
    """The pictures' change under a shift down and across, and a zoom of each axis."""
    down, across = np.gradient(pictures, axis=(1, 2))
    ramp = np.linspace(-1, 1, pictures.shape[1], dtype=np.float32)
    return np.stack([down, across, down * ramp[:, None], across * ramp])
