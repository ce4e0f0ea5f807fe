"""Columns stored by their non-zeros: a SciPy matrix, or categories as codes."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array, read_only
from ogive.engine.designs import sparse_kernels
from ogive.engine.designs.base import RARE_SHARE
from ogive.engine.threads import run_tasks, split_rows


class SparseRows:
    """A matrix in compressed rows. Entries may be unsorted or repeated."""

    values: Array | None

    def __init__(self, matrix: scipy.sparse.sparray | scipy.sparse.spmatrix) -> None:
        self.matrix = scipy.sparse.csr_array(matrix)
        if self.matrix.dtype not in (np.float32, np.float64):
            self.matrix = self.matrix.astype(np.float64)
        self.shape: tuple[int, int] = self.matrix.shape
        self.starts = _unsigned(self.matrix.indptr)
        self.columns = _unsigned(self.matrix.indices)
        self.values = read_only(np.ascontiguousarray(self.matrix.data))
        if matrix.format == "csc" and matrix.dtype == np.float64 and matrix.has_canonical_format:
            self.by_columns = scipy.sparse.csc_array(matrix)

    @cached_property
    def by_columns(self) -> scipy.sparse.csc_array:
        columns = self.matrix.tocsc().astype(np.float64, copy=False)
        columns.sum_duplicates()
        return columns

    def take(self, rows: Array) -> "SparseRows":
        return SparseRows(self.matrix[rows])

    def select(self, columns: Array) -> "SparseRows":
        return SparseRows(self.by_columns[:, columns])

    def fill_lines(self, columns: Array, out: Array) -> None:
        out[:], place = 0.0, np.full(self.shape[1], -1, np.int32)
        place[columns] = np.arange(len(columns))
        if len(columns):
            run_tasks(
                lambda rows: sparse_kernels.add_to_lines(*self.entries(rows), place, rows.start, out),
                self._parts,
            )

    @cached_property
    def _parts(self) -> list[slice]:
        return split_rows(self.shape[0], 3 * len(self.columns), 20 * self.shape[1])

    @cached_property
    def _counts(self) -> Array:
        """Each column's entries in each of the parts."""
        counts = np.zeros((len(self._parts), self.shape[1]), np.int64)
        run_tasks(
            lambda at: sparse_kernels.count(*self.entries(self._parts[at])[:2], counts[at]),
            range(len(counts)),
        )
        return counts

    def column_counts(self) -> Array:
        return self._counts.sum(axis=0)

    def compressed_columns(self, is_wanted: Array, dtype: Any) -> tuple[Array, Array, Array]:
        """Starts, rows and values, with the other columns empty. Duplicates are summed, and leave zeros."""
        counts = self._counts * is_wanted
        starts = np.append(0, counts.sum(axis=0).cumsum())
        firsts = np.where(is_wanted, starts[:-1] + counts.cumsum(axis=0) - counts, -1)
        rows, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], dtype)

        def visit(at: int) -> None:
            part = self._parts[at]
            sparse_kernels.deal(*self.entries(part), part.start, firsts[at], rows, values)

        run_tasks(visit, range(len(firsts)))
        return starts, rows, values

    def variances(self, shares: Array) -> Array:
        columns = self.by_columns
        owner = np.repeat(np.arange(self.shape[1]), np.diff(columns.indptr))
        share, means = shares[columns.indices], shares @ columns

        def total(values: Array) -> Array:
            return np.bincount(owner, values, self.shape[1])

        is_full = total(share > 0) == np.count_nonzero(shares)
        unset = np.where(is_full, 0.0, np.maximum(1 - total(share), 0.0))
        variances = total(share * (columns.data - means[owner]) ** 2) + unset * means**2
        return np.where(variances > (1e-12 * means) ** 2, variances, 0.0)

    def scarcity(self) -> Array | None:
        counts = self.column_counts()
        rare = (counts > 0) & (counts < RARE_SHARE * self.shape[0])
        if not rare.any():
            return None
        out = np.zeros(self.shape[0])
        sparse_kernels.add_products(self.starts, self.columns, None, rare / np.maximum(counts, 1), out)
        return out

    @cached_property
    def transpose(self) -> "SparseRows":
        return SparseRows(self.by_columns.T)

    def add_scores(self, rows: slice, slopes: Array, out: Array) -> None:
        if slopes.shape[1] == 1:
            sparse_kernels.add_products(*self.entries(rows), slopes.ravel(), out.ravel())
        else:
            sparse_kernels.add_matrix_products(*self.entries(rows), np.ascontiguousarray(slopes), out)

    def add_transposed(self, rows: slice, residual: Array, out: Array) -> None:
        _add_transposed(self.entries(rows), residual, out)

    def add_squares(self, rows: slice, weights: Array, out: Array) -> None:
        starts, columns, values = self.entries(rows)
        if values is not None:
            entries = slice(starts[0], starts[-1])
            squares = read_only(np.square(values[entries], dtype=np.float64))
            starts, columns, values = read_only(starts - starts[0]), columns[entries], squares
        _add_transposed((starts, columns, values), weights, out)

    def add_half_grams(self, rows: slice, weights: Array, first: int, out: Array) -> None:
        """Add to `out[first:, first:]`."""
        sparse_kernels.add_half_grams(
            *self.entries(rows), np.ascontiguousarray(weights), np.uint64(first), out
        )

    def entries(self, rows: slice) -> tuple[Array, Array, Array | None]:
        return self.starts[rows.start : rows.stop + 1], self.columns, self.values


class Codes(SparseRows):
    """Indicator columns, given by the numbers of the columns that each row sets: one for each variable."""

    def __init__(self, codes: Array, n_columns: int) -> None:
        self.codes = np.ascontiguousarray(codes, dtype=np.int32)
        self.shape = (len(codes), n_columns)
        index_type = np.int32 if codes.size < 2**31 else np.int64
        self.starts = _unsigned(np.arange(len(codes) + 1, dtype=index_type) * codes.shape[1])
        self.columns = _unsigned(self.codes.ravel())
        self.values = None

    @cached_property
    def matrix(self) -> scipy.sparse.csr_array:
        starts = self.starts.view(f"i{self.starts.itemsize}")
        return scipy.sparse.csr_array((np.ones(self.codes.size), self.codes.ravel(), starts), self.shape)

    def take(self, rows: Array) -> "Codes":
        return Codes(self.codes.take(rows, axis=0), self.shape[1])


def _add_transposed(entries: tuple[Array, Array, Array | None], matrix: Array, out: Array) -> None:
    if matrix.shape[1] == 1:
        sparse_kernels.add_transposed_products(*entries, matrix.ravel(), out.ravel())
    else:
        sparse_kernels.add_transposed_matrix_products(*entries, np.ascontiguousarray(matrix), out)


def _unsigned(index: Array) -> Array:
    """Unsigned indices spare Numba the test for counting from the end."""
    return read_only(np.ascontiguousarray(index).view(f"u{index.itemsize}"))
