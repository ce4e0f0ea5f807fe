"""A dense matrix of any real type and memory order, read where it lies."""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array, read_only
from ogive.engine.designs import dense_kernels
from ogive.engine.designs.base import BLOCK_ENTRIES, RARE_SHARE, Design
from ogive.engine.products import add_product, add_transposed_product
from ogive.engine.threads import run_tasks, split_rows


class Dense(Design):
    """X as a two-dimensional array of booleans, integers, float32 or float64.

    `weights` only keeps rows of zero weight out of the choice of the centre.
    """

    def __init__(
        self,
        X: Array,
        has_intercept: bool = True,
        *,
        weights: Array | None = None,
        centre: Array | None = None,
    ) -> None:
        self.X = read_only(X)
        self.n_rows, self.n_columns = X.shape
        self.has_intercept = has_intercept
        if centre is None:
            centre = _choose_centre(self.X, weights) if has_intercept else np.zeros(self.n_columns)
        self.centre = np.ascontiguousarray(centre, np.float64)
        self.by_row = X.flags.c_contiguous or X.strides[1] == X.itemsize
        self.kernels = dense_kernels.BY_ROW if self.by_row else dense_kernels.BY_COLUMN
        self.lines = self.X if self.by_row else self.X.T
        self.row_cost = self.n_columns + 1
        self.gram_cost = 30 + self.row_cost * (1.5 + self.row_cost / 22)

    def lies_ready(self, other: Array) -> bool:
        """Whether X can be multiplied with this array as it is."""
        return self.X.dtype == other.dtype and not self.is_shifted

    def in_single_precision(self) -> "Dense":
        """The same Z, rounded, and with no centre left to subtract."""
        if self.X.dtype == np.float32 and not self.is_shifted:
            return self
        X = np.empty_like(self.X, np.float32)
        run_tasks(
            lambda rows: np.subtract(self.X[rows], self.centre, out=X[rows]), split_rows(len(X), X.size)
        )
        return Dense(X, self.has_intercept, centre=np.zeros(self.n_columns))

    def block(self, rows: slice) -> "DenseBlock":
        return DenseBlock(self, rows)

    def block_height(self, n_outputs: int) -> int:
        height = super().block_height(n_outputs)
        if n_outputs > 1:
            return max(height, 64 if self.by_row else 256)
        # With one output the second reading is nearly free if the block fits the faster cache.
        return max(height // 2, 16 if self.by_row else 1024) if self.n_columns > 30 else height

    def transposed(self, residual: Array) -> Array:
        if residual.shape[1] == 1 or residual.dtype != np.float64:
            return super().transposed(residual)
        if self.n_columns <= self.n_rows:
            if not (self.by_row and residual.flags.f_contiguous):
                return super().transposed(np.ascontiguousarray(residual))
            # A line for each residual needs no turning if the result has one too.
            count = residual.shape[1]
            out = self.for_blocks(
                lambda rows, lines: self.block(rows).add_transposed(residual[rows], lines.T),
                count,
                (count, self.n_columns + 1),
            ).T
            out[0] *= self.has_intercept
            return out
        # Blocks of a wide matrix's rows would each write the whole result, so it is split by columns.
        out = np.zeros((self.n_columns + 1, residual.shape[1]), order="F" if self.by_row else "C")
        out[0] = residual.sum(axis=0) * self.has_intercept
        residual = residual if self.by_row else np.ascontiguousarray(residual)

        is_ready = self.lies_ready(out)
        width = self.n_columns if is_ready else max(64, BLOCK_ENTRIES // self.n_rows)

        def visit(part: slice) -> None:
            for start in range(part.start, part.stop, width):
                columns = slice(start, min(start + width, part.stop))
                X = self.X[:, columns] if is_ready else self.X[:, columns] - self.centre[columns]
                add_transposed_product(X, residual, out[1:][columns])

        run_tasks(visit, split_rows(self.n_columns, self.X.size * residual.shape[1] / 8))
        return out

    def take(self, rows: Array) -> "Dense":
        X = self.X.take(rows, axis=0) if self.X.flags.c_contiguous else self._gather(self.X.T, rows).T
        return Dense(X, self.has_intercept, centre=self.centre)

    def select(self, columns: Array) -> "Dense":
        if not self.X.flags.c_contiguous:
            return Dense(self.X.T[columns].T, self.has_intercept, centre=self.centre[columns])
        X = np.empty((self.n_rows, len(columns)), self.X.dtype)
        parts = split_rows(self.n_rows, 4 * X.size)
        run_tasks(lambda rows: self.X[rows].take(columns, axis=1, out=X[rows], mode="clip"), parts)
        return Dense(X, self.has_intercept, centre=self.centre[columns])

    @staticmethod
    def _gather(lines: Array, index: Array) -> Array:
        # `take` is the faster, but would first copy the whole of a strided array.
        return lines.take(index, axis=1) if lines.flags.c_contiguous else lines[:, index]

    def divided(self, scale: Array) -> "Dense":
        return Dense(self.X / scale, self.has_intercept, centre=self.centre / scale)

    def to_sparse(self) -> scipy.sparse.csc_array:
        return scipy.sparse.csc_array(self.X - self.centre)

    def fill_lines(self, columns: Array, out: Array) -> None:
        height = 32 if self.by_row else 4096

        def visit(rows: slice) -> None:
            dense_kernels.gather(self.X, rows.start, rows.stop, height, columns, self.centre, out)

        run_tasks(visit, split_rows(self.n_rows, 2 * out.size))

    def column_range(self) -> tuple[Array, Array]:
        def extremes(rows: slice) -> Array:
            X = self.X[rows]
            if X.flags.c_contiguous and X.size and (fold := min(len(X), 512 // max(1, self.n_columns))) > 1:
                # NumPy is slow on short rows, so several are laid end to end.
                long = X[: len(X) // fold * fold].reshape(len(X) // fold, -1)
                X = np.vstack(
                    (long.min(axis=0).reshape(fold, -1), long.max(axis=0).reshape(fold, -1), X[-fold:])
                )
            return np.array((X.min(axis=0), X.max(axis=0)), dtype=np.float64)

        both = np.array(run_tasks(extremes, split_rows(self.n_rows, self.X.size, self.n_columns)))
        return both[:, 0].min(axis=0), both[:, 1].max(axis=0)

    def variances(self, shares: Array) -> Array:
        # A fresh centre lies among the rows that count, so little cancels.
        centred, column = Dense(self.X, weights=shares), shares[:, None].copy()
        return np.maximum(centred.squares(column) - centred.transposed(column) ** 2, 0.0)[1:, 0]

    def scarcity(self) -> Array | None:
        probe = self.X[spread_rows(self.n_rows, 2048)]
        share = np.count_nonzero(probe != self.centre, axis=0) / len(probe)
        rare = np.flatnonzero(share < RARE_SHARE)
        if not len(rare):
            return None
        # A column that the probe never saw set is taken to be set in a few rows.
        inverse_count = 1 / np.maximum(share[rare] * self.n_rows, self.n_rows / len(probe) / 8)
        out = np.empty(self.n_rows)

        def visit(rows: slice) -> None:
            dense_kernels.sum_where_set(self.X[rows], rare, self.centre, inverse_count, out[rows])

        run_tasks(visit, split_rows(self.n_rows, 4 * self.n_rows * len(rare)))
        return out


class DenseBlock:
    """One output runs straight on X. Several may need a centred copy of the block."""

    def __init__(self, design: Dense, rows: slice) -> None:
        self._design, self._rows = design, rows
        self._height = rows.stop - rows.start
        self._where = (design.lines, rows.start, rows.stop, design.centre)
        self._loaded: Array | None = None

    def load(self, factor: Array, dtype: Any = np.float64) -> Array:
        """The block of Z with each row multiplied by its factor."""
        design = self._design
        out = np.empty((self._height, design.n_columns + 1), dtype, order="C" if design.by_row else "F")
        design.kernels.load(*self._where, factor, out if design.by_row else out.T)
        return out

    def values(self, dtype: Any = np.float64) -> Array:
        if self._loaded is None:
            self._loaded = self.load(np.ones(self._height), dtype)
        return self._loaded

    def scores(self, coef: Array, out: Array) -> None:
        if coef.shape[1] == 1:
            self._design.kernels.scores(*self._where, coef.ravel(), out.ravel())
        elif self._design.lies_ready(coef):
            add_product(self._design.X[self._rows], coef[1:], out, base=coef[:1])
        else:
            add_product(self.values(coef.dtype), coef, out, base=np.zeros_like(coef[:1]))

    def add_transposed(self, residual: Array, out: Array) -> None:
        if residual.shape[1] == 1:
            self._design.kernels.transposed(*self._where, residual.ravel(), out.ravel())
        elif self._design.lies_ready(out):
            out[0] += np.ones(self._height, out.dtype) @ residual
            add_transposed_product(self._design.X[self._rows], residual, out[1:])
        else:
            add_transposed_product(self.values(out.dtype), residual, out)

    def add_squares(self, weights: Array, out: Array) -> None:
        values = self.load(np.ones(self._height), out.dtype)
        add_transposed_product(np.square(values, out=values), weights, out)

    def add_half_grams(self, weights: Array, out: Array) -> None:
        (size, _, count), real = out.shape, weights.dtype
        # Many small matrices come faster from one product with all pairs of columns.
        if count < 3 or size**2 * (0.3 + 0.006 * count) > count * (size + 15):
            gram, zeros = np.empty((size, size), real), np.zeros((1, size), real)
            for index in range(count):
                scaled = self.load(np.sqrt(weights[:, index], dtype=np.float64), real)
                add_product(scaled.T, scaled, gram, base=zeros, upper=True)
                dense_kernels.add_upper_half(gram, index, out)
            return
        first, second = _pairs(size)
        sums = np.zeros((len(first), count), real)
        height = max(128, BLOCK_ENTRIES // len(first))
        for start in range(0, self._height, height):
            lines = np.ascontiguousarray(self.values(real)[start : start + height].T)
            products = np.empty((len(first), lines.shape[1]), real)
            dense_kernels.pair_products(lines, products)
            add_product(products, weights[start : start + height], sums)
        sums[first == second] *= 0.5
        out[first, second] += sums


_pairs = lru_cache(maxsize=4)(np.triu_indices)


@lru_cache(maxsize=16)
def spread_rows(n_rows: int, count: int) -> Array:
    """Row numbers from all over the matrix, on no regular grid."""
    if n_rows <= count:
        return read_only(np.arange(n_rows))
    return read_only((np.arange(count) * 0.6180339887498949 % 1 * n_rows).astype(np.intp))


def _choose_centre(X: Array, weights: Array | None) -> Array:
    """The point nearest to zero in the range of a few rows, for columns that lie far from zero.

    Unlike a mean it costs no pass over X, no outlier moves it, flags keep their zeros and a constant
    column becomes exactly zero.
    """
    if weights is None or weights.all() or not weights.any():
        rows = spread_rows(len(X), 16)
    else:
        counted = np.flatnonzero(weights)
        rows = read_only(counted[spread_rows(len(counted), 16)])
    centre = np.zeros(X.shape[1])
    if len(rows):
        dense_kernels.find_centre(X, rows, centre)
    return centre
