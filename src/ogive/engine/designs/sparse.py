"""Columns stored by their non-zeros: a SciPy matrix, or categories as codes."""

from functools import cached_property

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array, kernel, read_only
from ogive.engine.designs.base import RARE_SHARE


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

    @cached_property
    def by_columns(self) -> scipy.sparse.csc_array:
        columns = self.matrix.tocsc().astype(np.float64, copy=False)
        columns.sum_duplicates()
        return columns

    def take(self, rows: Array) -> "SparseRows":
        return SparseRows(self.matrix[rows])

    def select(self, columns: Array) -> "SparseRows":
        chosen = self.by_columns[:, columns]
        selection = SparseRows(chosen)
        selection.by_columns = chosen
        return selection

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
        counts = np.bincount(self.columns.view(f"i{self.columns.itemsize}"), minlength=self.shape[1])
        rare = (counts > 0) & (counts < RARE_SHARE * self.shape[0])
        if not rare.any():
            return None
        out = np.zeros((self.shape[0], 1))
        _add_scores(self.starts, self.columns, None, (rare / np.maximum(counts, 1))[:, None].copy(), out)
        return out.ravel()

    def add_scores(self, rows: slice, slopes: Array, out: Array) -> None:
        _add_scores(*self._entries(rows), slopes, out)

    def add_transposed(self, rows: slice, residual: Array, out: Array, squared: bool = False) -> None:
        _add_transposed(*self._entries(rows), squared, np.ascontiguousarray(residual), out)

    def add_half_grams(self, rows: slice, weights: Array, first: int, out: Array) -> None:
        """Add to `out[first:, first:]`."""
        _add_half_grams(*self._entries(rows), weights, np.uint64(first), out)

    def _entries(self, rows: slice) -> tuple[Array, Array, Array | None]:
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
    def matrix(self) -> scipy.sparse.csr_array:  # type: ignore[override]
        starts = self.starts.view(f"i{self.starts.itemsize}")
        return scipy.sparse.csr_array((np.ones(self.codes.size), self.codes.ravel(), starts), self.shape)

    def take(self, rows: Array) -> "Codes":
        return Codes(self.codes.take(rows, axis=0), self.shape[1])


def _unsigned(index: Array) -> Array:
    """Unsigned indices spare Numba the test for counting from the end."""
    return read_only(np.ascontiguousarray(index).view(f"u{index.itemsize}"))


@kernel
def _add_scores(starts: Array, columns: Array, values: Array | None, slopes: Array, out: Array) -> None:
    n_outputs = slopes.shape[1]
    flat = slopes.ravel()
    for i in range(len(starts) - 1):
        if n_outputs == 1:
            total = 0.0
            for at in range(starts[i], starts[i + 1]):
                total += flat[columns[at]] * (1.0 if values is None else values[at])
            out[i, 0] += total
            continue
        for at in range(starts[i], starts[i + 1]):
            j, value = columns[at], 1.0 if values is None else values[at]
            for k in range(n_outputs):
                out[i, k] += value * slopes[j, k]


@kernel
def _add_transposed(
    starts: Array, columns: Array, values: Array | None, squared: bool, residual: Array, out: Array
) -> None:
    n_outputs = residual.shape[1]
    flat = out.ravel()
    for i in range(len(starts) - 1):
        if n_outputs == 1 and not squared:
            weight = residual[i, 0]
            for at in range(starts[i], starts[i + 1]):
                flat[columns[at]] += weight * (1.0 if values is None else values[at])
            continue
        for at in range(starts[i], starts[i + 1]):
            j, value = columns[at], 1.0 if values is None else np.float64(values[at])
            value = value * value if squared else value
            for k in range(n_outputs):
                out[j, k] += value * residual[i, k]


@kernel
def _add_half_grams(
    starts: Array, columns: Array, values: Array | None, weights: Array, first: int, out: Array
) -> None:
    count = weights.shape[1]
    for i in range(len(starts) - 1):
        for a in range(starts[i], starts[i + 1]):
            line, value = out[first + columns[a]], 1.0 if values is None else np.float64(values[a])
            for m in range(count):
                line[first + columns[a], m] += 0.5 * value * value * weights[i, m]
            if count == 1:
                flat, weight = line.ravel(), value * weights[i, 0]
                for b in range(starts[i], a):
                    flat[first + columns[b]] += weight * (1.0 if values is None else values[b])
                continue
            for b in range(starts[i], a):
                j, product = first + columns[b], value * (1.0 if values is None else values[b])
                for m in range(count):
                    line[j, m] += product * weights[i, m]
