"""Dense columns followed by sparse ones: a frame with categories, or a sparse matrix alone."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array
from ogive.engine.designs.base import BLOCK_ENTRIES, Design
from ogive.engine.designs.dense import Dense
from ogive.engine.designs.sparse import SparseRows
from ogive.engine.threads import run_tasks, split_rows

# An indexed multiply-add takes about as long as this many contiguous ones.
_INDEXED_COST = 3


class Stacked(Design):
    """The dense part carries the intercept, and may have no other column."""

    def __init__(self, dense: Dense, sparse: SparseRows) -> None:
        self.dense, self.sparse = dense, sparse
        self.n_rows = dense.n_rows
        self.n_columns = dense.n_columns + sparse.shape[1]
        self.has_intercept = dense.has_intercept
        self.centre = np.concatenate((dense.centre, np.zeros(sparse.shape[1])))
        entries = len(sparse.columns) / max(1, self.n_rows)
        self.row_cost = dense.row_cost + _INDEXED_COST * entries
        self.gram_cost = dense.gram_cost + entries * (_INDEXED_COST * (1 + entries / 2) + dense.row_cost)

    @classmethod
    def from_sparse(
        cls, matrix: scipy.sparse.sparray | scipy.sparse.spmatrix, has_intercept: bool = True
    ) -> "Stacked":
        return cls(Dense(np.empty((matrix.shape[0], 0)), has_intercept), SparseRows(matrix))

    def block(self, rows: slice) -> "StackedBlock":
        return StackedBlock(self, rows)

    def _overflows_cache(self, n_outputs: int) -> bool:
        """Adding to such coefficients at random is slow, so their sums are taken column by column."""
        return n_outputs > 1 and self.n_columns * n_outputs > BLOCK_ENTRIES

    def block_height(self, n_outputs: int) -> int:
        """Such coefficients push a block out of the cache anyway, and fewer blocks mean fewer calls."""
        return super().block_height(n_outputs) * (16 if self._overflows_cache(n_outputs) else 1)

    def transposed(self, residual: Array) -> Array:
        n_outputs, border = residual.shape[1], self.dense.n_columns + 1
        if not self._overflows_cache(n_outputs):
            return super().transposed(residual)
        out, transpose = np.zeros((self.n_columns + 1, n_outputs), residual.dtype), self.sparse.transpose
        out[:border] = self.dense.transposed(residual)
        residual = np.ascontiguousarray(residual)
        parts = split_rows(transpose.shape[0], self.n_rows * self.row_cost * n_outputs)
        run_tasks(lambda columns: transpose.add_scores(columns, residual, out[border:][columns]), parts)
        return out

    def sweep(self, coef: Array, scores: Array, respond: Callable[[slice, Array], Array]) -> Array:
        if not self._overflows_cache(coef.shape[1]):
            return super().sweep(coef, scores, respond)
        residual = np.empty_like(scores)

        def visit(rows: slice, _: Array) -> None:
            self.block(rows).scores(coef, scores[rows])
            residual[rows] = respond(rows, scores[rows])

        self.for_blocks(visit, coef.shape[1])
        return self.transposed(residual)

    def take(self, rows: Array) -> "Stacked":
        return Stacked(self.dense.take(rows), self.sparse.take(rows))

    def select(self, columns: Array) -> Design:
        border = np.searchsorted(columns, self.dense.n_columns)
        dense = self.dense.select(columns[:border])
        if border == len(columns):
            return dense
        return Stacked(dense, self.sparse.select(columns[border:] - self.dense.n_columns))

    def divided(self, scale: Array) -> "Stacked":
        border = self.dense.n_columns
        matrix = self.sparse.matrix.astype(np.float64)
        matrix.data /= scale[border:][matrix.indices]
        return Stacked(self.dense.divided(scale[:border]), SparseRows(matrix))

    def to_sparse(self) -> scipy.sparse.csc_array:
        if not self.dense.n_columns:
            return self.sparse.by_columns
        return scipy.sparse.hstack((self.dense.to_sparse(), self.sparse.by_columns), format="csc")

    def fill_lines(self, columns: Array, out: Array) -> None:
        border = np.searchsorted(columns, self.dense.n_columns)
        self.dense.fill_lines(columns[:border], out[:border])
        self.sparse.fill_lines(columns[border:] - self.dense.n_columns, out[border:])

    def column_range(self) -> tuple[Array, Array]:
        low, high = self.dense.column_range()
        columns = self.sparse.by_columns
        return np.append(low, columns.min(axis=0).toarray()), np.append(high, columns.max(axis=0).toarray())

    def variances(self, shares: Array) -> Array:
        return np.append(self.dense.variances(shares), self.sparse.variances(shares))

    def scarcity(self) -> Array | None:
        parts = [part for part in (self.dense.scarcity(), self.sparse.scarcity()) if part is not None]
        return np.sum(parts, axis=0) if parts else None


class StackedBlock:
    def __init__(self, design: Stacked, rows: slice) -> None:
        self._dense = design.dense.block(rows)
        self._sparse = design.sparse
        self._rows = rows
        self._border = design.dense.n_columns + 1

    def scores(self, coef: Array, out: Array) -> None:
        self._dense.scores(coef[: self._border], out)
        self._sparse.add_scores(self._rows, coef[self._border :], out)

    def add_transposed(self, residual: Array, out: Array) -> None:
        self._dense.add_transposed(residual, out[: self._border])
        self._sparse.add_transposed(self._rows, residual, out[self._border :])

    def add_squares(self, weights: Array, out: Array) -> None:
        self._dense.add_squares(weights, out[: self._border])
        self._sparse.add_squares(self._rows, weights, out[self._border :])

    def add_half_grams(self, weights: Array, out: Array) -> None:
        border = self._border
        self._dense.add_half_grams(weights, out[:border, :border])
        weights = weights.astype(np.float64, copy=False)
        self._sparse.add_half_grams(self._rows, weights, border, out)
        cross = np.zeros((len(out) - border, border))
        for index in range(weights.shape[1]):
            cross[:] = 0.0
            self._sparse.add_transposed(self._rows, self._dense.load(weights[:, index].copy()), cross)
            out[border:, :border, index] += cross
