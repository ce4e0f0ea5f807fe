"""A cheap stand-in for the Hessian, which conjugate gradients solve with at every product.

It centres each column, scales it by its curvature, and for the stiffest columns also undoes their
correlations. That block is shared by the classes, and is built only once it has been missed.
"""

import numpy as np
from scipy.linalg import lapack

from ogive.engine.compilation import Array, kernel
from ogive.engine.designs.coarse import Coarse
from ogive.engine.likelihoods import Curvature
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.quasi_newton import pass_cost

_LARGEST_BLOCK = 2500
# Among sparse columns, only those with this much more curvature than ridge can slow the solver much.
_STIFF = 300.0
_MILD = 1e4


class Preconditioner:
    def __init__(self, loss: Loss) -> None:
        self._loss = loss
        self._is_dense = loss.design.row_cost > loss.design.n_columns / 4
        self._block: tuple[Array, Array] | None = None  # rows, and their inverse correlations
        self._uses = 0
        self._anchor: tuple[Point, Penalty] | None = None

    def update(self, point: Point, curvature: Curvature, penalty: Penalty, coarse: Coarse | None) -> None:
        if (
            self._anchor
            and penalty is self._anchor[1]
            and self._loss.largest_move(self._anchor[0], point) < 0.5
        ):
            return
        self._anchor, self._l2 = (point, penalty), penalty.l2
        design, weights = self._loss.design, curvature.diagonal
        totals = np.ones(len(weights)) @ weights
        row_weights = weights @ np.ones((len(totals), 1))
        # Sparse columns say too little about each class, so the classes share one estimate.
        self._shares = np.ones(len(totals)) if self._is_dense else totals / totals.sum()
        weights = weights if self._is_dense else row_weights
        sums, squares = (
            coarse.moments(weights[:, 0]) if coarse else (design.transposed(weights), design.squares(weights))
        )
        # Single precision halves the traffic, and is safe where the ridge bounds the condition number.
        is_mild = (
            squares[0].max() < 1e20
            and (squares[1:] < _MILD * penalty.l2[1:]).all()
            and penalty.l2[1:].min() > 1e-20
        )
        self.precision = np.float32 if is_mild and len(totals) > 1 else np.float64
        self._means = sums / np.where(sums[0] > 0, sums[0], np.inf)
        self._means[0] = 0.0
        self._diagonal = np.maximum(squares - self._means * sums, 1e-14 * squares)
        stiffness = np.nan_to_num(self._diagonal.sum(axis=1) / len(totals) / penalty.l2[:, 0], posinf=np.inf)[
            1:
        ]
        least = 0.3 if self._is_dense else _STIFF
        if design.n_columns > design.n_rows:
            # Most directions then have the ridge alone: one eigenvalue, which scaling would spread out.
            ranked = -np.partition(-stiffness, ranks := [design.n_rows // 20, design.n_rows])[ranks]
            level = min(ranked[0], 100 * ranked[1])
            if np.isfinite(level):
                self._diagonal = np.maximum(self._diagonal, level * penalty.l2 / self._shares.mean())
                least = max(least, level)
        inverse = self._diagonal * self._shares + penalty.l2
        self._inverse = np.reciprocal(inverse, where=inverse > 0, out=inverse).astype(
            self.precision, copy=False
        )
        self._update_block(row_weights, stiffness, least)

    def _update_block(self, row_weights: Array, stiffness: Array, least: float) -> None:
        design, columns = self._loss.design, np.flatnonzero(stiffness > least)
        if len(columns) > _LARGEST_BLOCK:
            columns = np.sort(np.argpartition(-stiffness, _LARGEST_BLOCK)[:_LARGEST_BLOCK])
        cost = (
            design.n_rows * design.gram_cost * (len(columns) / design.n_columns if self._is_dense else 1)
            + len(columns) ** 3 / 4
        )
        if len(columns) < 2 or self._uses * pass_cost(self._loss) < cost * (
            5 if self._block else 1 / len(self._shares)
        ):
            return
        part = design if self._is_dense and len(columns) > design.n_columns / 2 else design.select(columns)
        row_weights = row_weights.astype(self.precision if self._is_dense else np.float64, copy=False)
        gram = part.grams(lambda rows: row_weights[rows], 1)[:, :, 0] / len(self._shares)
        if gram[0, 0] > 0:
            gram -= np.outer(gram[0], gram[0] / gram[0, 0])
        inside = columns + 1 if part is design else np.arange(1, len(gram))
        gram = gram[inside][:, inside]
        scale = np.maximum(gram.diagonal() + self._l2[columns + 1, 0], 1e-300) ** -0.5
        gram *= np.outer(scale, scale)
        gram.flat[:: len(gram) + 1] = 1 + (1e-10 if row_weights.dtype == np.float64 else 1e-5)
        factor, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
        self._block, self._uses = (
            None if failed else (columns + 1, lapack.dtrtri(factor, lower=True)[0].astype(self.precision)),
            0,
        )

    def apply(self, residual: Array) -> Array:
        self._uses += 1
        out = np.empty_like(residual)
        _scale(residual, self._means, self._inverse, out)
        if self._block:
            rows, root = self._block
            scale = np.sqrt(self._inverse[rows])
            out[rows] = root.T @ (root @ (out[rows] / scale)) * scale
        _uncentre(self._means, out)
        return out

    def ridge_bound(self, residual: Array) -> float:
        """A bound on the gain that this residual leaves: the Hessian is at least the ridge."""
        centred = residual[1:] - self._means[1:] * residual[0]
        intercepts = np.square(residual[0]) @ self._inverse[0]
        return 0.5 * float(np.vdot(centred / self._l2[1:], centred) + intercepts)


@kernel
def _scale(residual: Array, means: Array, inverse: Array, out: Array) -> None:
    """`means` has a column for each class, or one for all."""
    first = residual[0].copy()
    for j in range(len(residual)):
        if means.shape[1] == 1:
            for k in range(len(first)):
                out[j, k] = (residual[j, k] - means[j, 0] * first[k]) * inverse[j, k]
        else:
            for k in range(len(first)):
                out[j, k] = (residual[j, k] - means[j, k] * first[k]) * inverse[j, k]


def _uncentre(means: Array, out: Array) -> None:
    """Give the intercepts their part, and take out the shift of all classes, which a softmax cannot feel."""
    out[0] -= (
        means[:, 0].astype(out.dtype) @ out if means.shape[1] == 1 else np.einsum("jk,jk->k", means, out)
    )
    if out.shape[1] > 1:
        out -= out @ np.full((out.shape[1], 1), 1 / out.shape[1], out.dtype)
