"""Solving with a Hessian that may be singular, or too ill-conditioned to have survived rounding."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ogive.engine.compilation import Array, ordered_kernel

# All thresholds are for the matrix scaled to a unit diagonal, so that units do not matter.
_WEAK = 1e-9  # curvature below this has lost too many digits in the Gram matrix
_NULL = 1e-20  # columns that agree to ten digits are collinear
_EMPTY = 1e-290  # an unscaled diagonal entry that has underflowed


class Factor:
    """A generalised inverse of a positive semi-definite matrix.

    Forming Z'WZ squares the condition number. Where that leaves weak directions, their curvature is
    measured again through `product`, which multiplies by the same matrix but goes through the rows.
    `noise` is, for each coordinate, the root of the curvature that rounding of the data alone would give.
    """

    def __init__(
        self, matrix: Array, product: Callable[[Array], Array] | None = None, noise: Array | None = None
    ) -> None:
        self._scale, scaled = np.empty(len(matrix)), np.empty(matrix.shape)
        self.is_finite = _to_unit_diagonal(np.ascontiguousarray(matrix), self._scale, scaled)
        self.empty = self._scale == 0
        self._cholesky, failed = lapack.dpotrf(scaled.T, lower=True, clean=False)
        self.is_weak = bool(failed) or not min(self._cholesky.diagonal().tolist()) ** 2 > 10 * _WEAK
        self._basis = self._whiten(scaled, product, noise) if self.is_weak and self.is_finite else None

    def least_curvature(self) -> float:
        """About the least eigenvalue at a unit diagonal, and no more than it."""
        return 0.0 if self.is_weak or not self.is_finite else lapack.dpocon(self._cholesky, 1.0, "L")[0]

    def solve(self, vector: Array) -> Array:
        if not self.is_finite:
            return np.full(len(vector), np.nan)
        if self._basis is not None:
            return self._basis @ (vector @ self._basis)
        return self._scale * lapack.dpotrs(self._cholesky, self._scale * vector, lower=True)[0]

    def _whiten(self, scaled: Array, product: Callable[[Array], Array] | None, noise: Array | None) -> Array:
        """B with B' H B = I, which spans every direction that has curvature."""
        values, vectors = np.linalg.eigh(scaled)
        vectors *= self._scale[:, None]
        is_strong = values > _WEAK
        basis, weak = vectors[:, is_strong] / np.sqrt(values[is_strong]), vectors[:, ~is_strong]
        if product is None or not weak.size:
            return basis
        images = np.column_stack([product(vector) for vector in weak.T])
        overlap = basis.T @ images
        values, rotation = np.linalg.eigh(weak.T @ images - overlap.T @ overlap)
        weak = (weak - basis @ overlap) @ rotation
        floor = _NULL if noise is None else _NULL + np.square(noise) @ np.square(weak)
        is_real = values > floor + 1e-14 * values[-1]
        return np.hstack((basis, weak[:, is_real] / np.sqrt(values[is_real])))


@ordered_kernel
def _to_unit_diagonal(matrix: Array, scale: Array, out: Array) -> bool:
    """Fill `scale` and `out`, and say whether the diagonal is finite. An empty row gets a scale of zero."""
    is_finite = True
    for a in range(len(matrix)):
        is_finite &= matrix[a, a] < np.inf
        scale[a] = 1 / np.sqrt(matrix[a, a]) if matrix[a, a] > _EMPTY else 0.0
    for a in range(len(matrix)):
        for b in range(len(matrix)):
            out[a, b] = matrix[a, b] * scale[a] * scale[b]
        out[a, a] = 1.0
    return is_finite
