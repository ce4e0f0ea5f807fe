"""What every design matrix offers, as sums over blocks of its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array, aligned
from ogive.engine.threads import run_tasks, split_rows

Rows = slice | Array

# A block of this many numbers is still in cache when it is read for the second time.
BLOCK_ENTRIES = 1 << 18
# A column set in fewer than this share of the rows is easily missed by a sample.
RARE_SHARE = 0.005


class Block(Protocol):
    """A few rows of Z. Each `add_` method adds the rows' share to a running sum."""

    def scores(self, coef: Array, out: Array) -> None: ...

    def add_transposed(self, residual: Array, out: Array) -> None: ...

    def add_squares(self, weights: Array, out: Array) -> None: ...

    def add_half_grams(self, weights: Array, out: Array) -> None:
        """Add any T for which T + T' is Z' diag(w) Z, for each column w of `weights`."""


class Design(ABC):
    """The matrix Z = [1, X - centre], which is never formed.

    Coefficients have the shape (1 + n_columns, n_outputs), the intercept first. Without an intercept
    the first column of Z is zero, so the first row of the coefficients stays zero.
    """

    n_rows: int
    n_columns: int
    has_intercept: bool
    centre: Array
    row_cost: float  # multiply-adds for one row's score
    gram_cost: float  # the time for one row of a Gram matrix, in the same unit

    @abstractmethod
    def block(self, rows: slice) -> Block: ...

    @abstractmethod
    def take(self, rows: Array) -> "Design":
        """A copy of some rows, with the same centre."""

    @abstractmethod
    def select(self, columns: Array) -> "Design":
        """A copy of some columns of X, given in increasing order, with the same centre."""

    @abstractmethod
    def divided(self, scale: Array) -> "Design":
        """A copy with each column of X divided by its scale."""

    @abstractmethod
    def to_sparse(self) -> scipy.sparse.csc_array:
        """X - centre, by columns, in canonical form."""

    @abstractmethod
    def fill_lines(self, columns: Array, out: Array) -> None:
        """Write each of these columns of X - centre, given in increasing order, to the start of a line."""

    @abstractmethod
    def column_range(self) -> tuple[Array, Array]:
        """The least and the greatest value of each column of X. NaN propagates."""

    @abstractmethod
    def variances(self, shares: Array) -> Array:
        """The variance of each column of X, for row weights that sum to 1. A constant's is exactly zero."""

    @abstractmethod
    def scarcity(self) -> Array | None:
        """For each row, the sum of 1 / (rows that set the column) over the rare columns that it sets."""

    @cached_property
    def is_shifted(self) -> bool:
        return bool(np.count_nonzero(self.centre))

    @cached_property
    def reach(self) -> Array:
        """The largest magnitude in each column of Z."""
        low, high = self.column_range()
        return np.concatenate(([1.0], np.maximum(high - self.centre, self.centre - low)))

    def to_lines(self, dtype: Any = np.float64, columns: Array | None = None) -> Array:
        """Z', or its first line and those of some columns of X. Zeros pad them to whole registers."""
        columns = np.arange(self.n_columns) if columns is None else columns
        # Lines whose distance is a large power of two would all fall on the same places in the cache.
        length = -(-self.n_rows // 32) * 32
        lines = aligned((len(columns) + 1, length + 32 * (length % 256 == 0)), dtype)
        lines[0], lines[:, self.n_rows :] = self.has_intercept, 0.0
        self.fill_lines(columns, lines[1:])
        return lines

    def scores(self, coef: Array) -> Array:
        """Z @ coef."""
        out = np.empty((self.n_rows, coef.shape[1]))
        self.for_blocks(lambda rows, _: self.block(rows).scores(coef, out[rows]), coef.shape[1])
        return out

    def transposed(self, residual: Array) -> Array:
        """Z' @ residual."""
        return self.column_sums(
            lambda rows, out: self.block(rows).add_transposed(residual[rows], out),
            residual.shape[1],
            residual.dtype,
        )

    def squares(self, weights: Array) -> Array:
        """(Z * Z)' @ weights. Duplicate sparse entries are squared one by one."""
        return self.column_sums(
            lambda rows, out: self.block(rows).add_squares(weights[rows], out),
            weights.shape[1],
            weights.dtype,
        )

    def sweep(self, coef: Array, scores: Array, respond: Callable[[slice, Array], Array]) -> Array:
        """Fill `scores` with Z @ coef and return Z' @ respond(rows, scores[rows]), reading X once.

        With several outputs, float32 coefficients and scores make the whole product single precision.
        """

        def visit(rows: slice, out: Array) -> None:
            block, block_scores = self.block(rows), scores[rows]
            block.scores(coef, block_scores)
            block.add_transposed(respond(rows, block_scores), out)

        return self.column_sums(visit, coef.shape[1], coef.dtype)

    def grams(self, weigh: Callable[[Rows], Array], count: int, sample: Array | None = None) -> Array:
        """Z' diag(w) Z for each of the `count` columns w >= 0 of `weigh(rows)`, along the last axis.

        With `sample`, only those rows are summed. Weights in float32 allow dense products in it.
        """
        size = self.n_columns + 1

        def visit(part: slice, out: Array) -> None:
            if sample is None:
                self.block(part).add_half_grams(weigh(part), out)
            else:
                rows = sample[part]
                self.take(rows).block(slice(0, len(rows))).add_half_grams(weigh(rows), out)

        n_rows = self.n_rows if sample is None else len(sample)
        # Each block also adds up a whole result, which takes as long as a few hundred rows do.
        height = max(min(2048, 256 + size), int(BLOCK_ENTRIES / (2 * (self.row_cost + count))))
        half = _sum_blocks(visit, n_rows, height, (self.gram_cost + 4) * count, (size, size, count))
        if not self.has_intercept:
            half[0] = half[:, 0] = 0.0
        return half + half.transpose(1, 0, 2)

    def column_sums(
        self, visit: Callable[[slice, Array], None], n_outputs: int, dtype: Any = np.float64
    ) -> Array:
        """Add up what `visit(rows, out)` adds to an array shaped like the coefficients."""
        total = self.for_blocks(visit, n_outputs, (self.n_columns + 1, n_outputs), dtype)
        if not self.has_intercept:
            total[0] = 0.0
        return total

    def for_blocks(
        self,
        visit: Callable[[slice, Array], None],
        n_outputs: int,
        shape: tuple[int, ...] = (0,),
        dtype: Any = np.float64,
    ) -> Array:
        """Call `visit(rows, out)` on every block, on threads, and return the sum of the `out` arrays."""
        cost = (self.row_cost + 8) * (1 + n_outputs) / 2
        return _sum_blocks(visit, self.n_rows, self.block_height(n_outputs), cost, shape, dtype)

    def block_height(self, n_outputs: int) -> int:
        return max(16, int(BLOCK_ENTRIES / (self.row_cost + 2 * n_outputs)))

    def to_raw(self, coef: Array) -> Array:
        """Coefficients of [1, X] that give the scores which `coef` gives on Z."""
        raw = coef.copy()
        if self.is_shifted:
            raw[0] -= self.centre @ coef[1:]
        return raw

    def from_raw(self, raw: Array) -> Array:
        coef = np.array(raw, dtype=np.float64, order="C")
        coef[0] += self.centre @ raw[1:]
        return coef


def _sum_blocks(
    visit: Callable[[slice, Array], None],
    n_rows: int,
    height: int,
    row_cost: float,
    shape: tuple[int, ...],
    dtype: Any = np.float64,
) -> Array:
    def task(part: slice) -> Array:
        out = np.zeros(shape, dtype)
        for start in range(part.start, part.stop, height):
            visit(slice(start, min(start + height, part.stop)), out)
        return out

    total, *others = run_tasks(task, split_rows(n_rows, n_rows * row_cost, prod(shape)))
    for other in others:
        total += other
    return total
