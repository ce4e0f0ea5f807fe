"""The rows of a design as explicit matrices, and the sizes of their values."""

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense, Design

_GROSS = 1000.0  # times the usual size


def is_sparse(design: Design) -> bool:
    """Whether it pays to work on the values that are set, and not on whole rows."""
    return 3 * design.row_cost < design.n_columns + 1


def sparse_rows(design: Design) -> scipy.sparse.csr_array:
    """The whole of Z, with its first column."""
    ones = scipy.sparse.csc_array(np.full((design.n_rows, 1), float(design.has_intercept)))
    return scipy.sparse.hstack((ones, design.to_sparse()), format="csc").tocsr()


def dense_rows(design: Design, rows: Array) -> Array:
    """Some rows of Z, with its first column."""
    part = design.take(rows)
    values = part.X - part.centre if isinstance(part, Dense) else part.to_sparse().toarray()
    return np.column_stack((np.full(len(rows), float(part.has_intercept)), values))


def usual_sizes(design: Design, weights: Array) -> Array:
    """The size of the usual non-zero value in each column of Z, which no outlier moves."""
    counted, width = np.flatnonzero(weights), design.n_columns + 1
    count = min(len(counted), max(16, min(500, 2_000_000 // width)))
    rows = counted[np.linspace(0, len(counted) - 1, count).astype(int)]
    sizes = np.sort(np.abs(dense_rows(design, rows)), axis=0)
    usual = sizes[count - 1 - np.count_nonzero(sizes, axis=0) // 2, np.arange(width)]
    # Values that rounding left in place of zeros must not set the scale.
    usual = np.where(usual > 1e-13 * design.reach, usual, design.reach)
    return np.where(usual > 0, usual, 1.0)


def gross_outliers(design: Design, weights: Array) -> Array:
    """The rows with a value that dwarfs the rest of its column."""
    limits = _GROSS * usual_sizes(design, weights)[1:]
    columns = np.flatnonzero(design.reach[1:] > limits)
    if not len(columns):
        return columns
    values = design.select(columns).to_sparse().tocoo()
    return np.unique(values.row[np.abs(values.data) > limits[columns][values.col]])
