"""Kernel ridge regression in which no row is scored with the help of its own group's labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from labelaudit.core.groups import rank_within
from labelaudit.core.parallel import map_slices, product
from labelaudit.core.vectors import Blocks, Vectors, chunks
from labelaudit.scoring.kernel import Kernel

_LANDMARKS = 1_500
_PENALTIES = np.logspace(3, -4, 15)
# Rows past these limits are scored like held-out rows, so memory stops growing with N.
FITTED_ROWS = 40_000
_FITTED_PER_GROUP = 500
_KERNEL_ROWS = 512
_TRIANGLE_COLUMNS = 256


class Fit(NamedTuple):
    # For any rows: each label's expected share, from a fit without the row's own group.
    predict: Callable[[np.ndarray], np.ndarray]
    # The same for the head's own rows, without the row alone: its group has its say.
    with_relatives: np.ndarray
    # A new sample scores kernel @ weights + offset.
    weights: np.ndarray
    offset: np.ndarray
    errors: list[float]  # Left out, at each penalty tried.


class Head:
    """Everything that does not depend on labels, so that one head can score many label sets.

    Rows with one number in `copies` weigh as one row together, and must share a group.
    """

    def __init__(
        self,
        features: Vectors,
        blocks: Blocks,
        groups: np.ndarray,
        copies: np.ndarray,
        training: np.ndarray,
        seed: int,
    ) -> None:
        self._features, self._groups = features, groups
        drawn = np.random.default_rng(seed).permutation(np.flatnonzero(training))
        # One of each set first, so that copies never crowd others out of the fit or the landmarks.
        drawn = drawn[np.argsort(rank_within(copies[drawn]), kind="stable")]
        drawn = drawn[rank_within(groups[drawn]) < _FITTED_PER_GROUP][:FITTED_ROWS]
        self.rows = np.sort(drawn)
        distinct = drawn[rank_within(copies[drawn]) == 0]
        self.kernel = Kernel.fit(features[distinct[: 4 * _LANDMARKS]], blocks, _LANDMARKS)
        # Weighted least squares is the ordinary kind, on rows times the roots of their weights.
        self._weights = (1 / np.bincount(copies[drawn])[copies[self.rows]]).astype(np.float32)
        self._roots, self._total = np.sqrt(self._weights)[:, None], len(distinct)
        self._decompose(np.searchsorted(self.rows, distinct[:_LANDMARKS]))
        self._members = _members_by_size(groups[self.rows])
        self._member = sparse.csr_array(
            (self._weights, (groups[self.rows], np.arange(len(drawn)))),
            shape=(groups.max() + 1, len(drawn)),
        )

    def _kernel(self, rows: np.ndarray) -> np.ndarray:
        kernel = np.empty((len(rows), len(self.kernel.landmarks)), np.float32)

        def fill(part: slice) -> None:
            kernel[part] = self.kernel(self._features[rows[part]])

        list(map_slices(fill, len(rows), _KERNEL_ROWS))
        return kernel

    def _decompose(self, landmarks: np.ndarray) -> None:
        """Nystroem features, rotated to an orthonormal basis with known eigenvalues.

        One array holds the kernel, then its whitened form, and then the basis.
        """
        table = self._kernel(self.rows)
        among = table[landmarks].astype(np.float64) + 1e-3 * np.eye(len(landmarks))
        root = linalg.cholesky(among, check_finite=False).astype(np.float32)
        self._whitening = whitening = linalg.lapack.strtri(root)[0]
        self._kernel_mean = self._weights @ table / self._total

        def whiten(part: slice) -> np.ndarray:
            rows = (table[part] - self._kernel_mean) * self._roots[part]
            for start in range(0, len(whitening), _TRIANGLE_COLUMNS):  # Half of it is zeros.
                end = start + _TRIANGLE_COLUMNS
                table[part, start:end] = rows[:, :end] @ whitening[:end, start:end]
            return table[part].T @ table[part]

        step = int(np.clip(len(table) // 4, _KERNEL_ROWS, 4 * _KERNEL_ROWS))
        gram = sum(map_slices(whiten, len(table), step))
        values, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
        kept = values > max(1e-4, 1e-6 * values[-1])
        self._rotation = vectors[:, kept] / np.sqrt(values[kept])
        self._basis = table[:, : kept.sum()]
        # Plain ridge has the power 1. A higher one damps the weak directions more sharply.
        power = values[kept] ** 1.5
        self._shrinkages = np.array([power / (power + each) for each in _PENALTIES], np.float32)

        def rotate(part: slice) -> np.ndarray:
            self._basis[part] = rows = table[part] @ self._rotation
            return self._shrinkages @ np.square(rows).T

        self._leverages = np.hstack([*map_slices(rotate, len(table), step)])

    def fit(self, labels: np.ndarray, classes: int) -> Fit:
        return self.fit_shares(np.eye(classes, dtype=np.float32)[labels[self.rows]])

    def fit_shares(self, shares: np.ndarray) -> Fit:
        """To each class's share in each of `rows`, which are those that the head learns from."""
        frequencies = self._weights @ shares / self._total
        targets = shares - frequencies
        scaled = self._roots * targets
        projection = product(self._basis.T, scaled)
        shrinkage, residuals, single, errors = self._best_fit(scaled, projection)
        weights = self._from_basis(shrinkage[:, None] * projection)
        left = np.maximum(self._total - self._member.sum(axis=1), 1)

        def predict(rows: np.ndarray) -> np.ndarray:
            places = np.searchsorted(self.rows, rows).clip(max=len(targets) - 1)
            values = targets[places] - residuals[places] / self._roots[places]
            for part in chunks(np.flatnonzero(self.rows[places] != rows)):
                kernel = self._kernel(rows[part]) - self._kernel_mean
                lent = self._from_relatives(rows[part], kernel, shrinkage, residuals)
                values[part] = product(kernel, weights) - lent
            # Leaving a group out shifts the class frequencies away from its labels. Undo that.
            own = self._groups[rows]
            values += self._member[own] @ targets / left[own, None]
            return values + frequencies

        return Fit(
            predict,
            shares - single / self._roots,
            weights,
            frequencies - self._kernel_mean @ weights,
            errors,
        )

    def _from_basis(self, weights: np.ndarray) -> np.ndarray:
        """Weights on the basis, as weights on the centred kernel."""
        return product(self._whitening, product(self._rotation, weights))

    def _best_fit(
        self, targets: np.ndarray, projection: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[float]]:
        """Weakens the penalty until the left-out error has clearly passed its minimum."""
        errors: list[float] = []
        for shrinkage, leverage in zip(self._shrinkages, self._leverages, strict=True):
            fitted = product(self._basis, shrinkage[:, None] * projection)
            residuals = self._left_out(targets - fitted, shrinkage, leverage)
            errors.append(float(np.square(residuals).mean(dtype=np.float64)))
            if errors[-1] == min(errors):
                best = shrinkage, residuals, self._left_out_singly(targets - fitted, leverage)
            elif errors[-1] > 1.01 * min(errors):
                break
        return *best, errors

    def _left_out_singly(self, residuals: np.ndarray, leverage: np.ndarray) -> np.ndarray:
        return residuals / np.maximum(1 - leverage - self._weights / self._total, 1e-6)[:, None]

    def _left_out(
        self, residuals: np.ndarray, shrinkage: np.ndarray, leverage: np.ndarray
    ) -> np.ndarray:
        """The residuals of a fit without each group: (I - H_gg)^-1 r_g, with H the hat matrix."""
        left_out = self._left_out_singly(residuals, leverage)
        for members in self._members:
            basis, roots = self._basis[members], self._roots[members]
            hat = (basis * shrinkage) @ basis.swapaxes(1, 2) + roots * roots.swapaxes(
                1, 2
            ) / self._total
            identity = (1 + 1e-6) * np.eye(members.shape[1])
            left_out[members] = np.linalg.solve(identity - hat, residuals[members])
        return left_out

    def _from_relatives(
        self, rows: np.ndarray, kernel: np.ndarray, shrinkage: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        """What fitted rows of their own group put into unfitted rows' scores."""
        groups, member = self._groups[rows], self._member
        lent = np.zeros((len(rows), residuals.shape[1]), np.float32)
        related = np.flatnonzero(member.indptr[groups + 1] > member.indptr[groups])
        shrunk = kernel[related] @ self._whitening @ self._rotation * shrinkage
        for group in np.unique(groups[related]):
            relatives = member.indices[member.indptr[group] : member.indptr[group + 1]]
            own = groups[related] == group
            hat = shrunk[own] @ self._basis[relatives].T + self._roots[relatives].T / self._total
            lent[related[own]] = hat @ residuals[relatives]
        return lent


class SharedHead:
    """A head as some of its samples see it. It learns the others as the mean label."""

    def __init__(self, head: Head, places: np.ndarray, unlearnt: np.ndarray | tuple = ()) -> None:
        """`places` are those samples, in order, and `unlearnt` any of them to count as others."""
        self._head, self._places, self.kernel = head, places, head.kernel
        self._own = np.isin(head.rows, np.setdiff1d(places, unlearnt))
        self.rows = places.searchsorted(head.rows[self._own])

    def fit(self, labels: np.ndarray, classes: int) -> Fit:
        return self.fit_shares(np.eye(classes, dtype=np.float32)[labels[self.rows]])

    def fit_shares(self, shares: np.ndarray) -> Fit:
        filled = np.tile(shares.mean(axis=0), (len(self._own), 1))
        filled[self._own] = shares
        fit = self._head.fit_shares(filled)
        return fit._replace(
            predict=lambda rows: fit.predict(self._places[rows]),
            with_relatives=fit.with_relatives[self._own],
        )


def _members_by_size(groups: np.ndarray) -> list[np.ndarray]:
    """For each group size above one, a table with one group's row numbers on each line."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]
