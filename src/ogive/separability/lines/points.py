"""The distinct rows in well-scaled coordinates, with the best line and the best bound so far."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from ogive.engine import Array, Dense, Design

_MOST_DENSE_COLUMNS = 300
ROUNDING = 1e-15


def best_cut(scores: Array, net: Array, noise: float = 0.0) -> tuple[float, float]:
    """The fewest errors when the scores above a threshold are called events, and that threshold.

    `net` is each score's weight, negative for the other class. Scores within rounding stay together.
    """
    order = np.argsort(scores)
    ordered = scores[order]
    room = 1 + abs(ordered[0]) + abs(ordered[-1])
    ordered = np.concatenate(([ordered[0] - room], ordered, [ordered[-1] + room]))
    errors = np.append(0.0, np.cumsum(net[order])) - net[net < 0].sum()
    errors[1:-1][np.diff(ordered[1:-1]) <= noise + 8 * ROUNDING * np.abs(ordered[2:-1])] = np.inf
    at = errors.argmin()
    return float(errors[at]), float(ordered[at] + ordered[at + 1]) / 2


class Points:
    """`values @ slopes > threshold` is a line. Copies of a row are merged, and opposite labels cancel.

    `errors` and `bound` count the merged points' errors. All lines make `unavoidable` more.
    """

    values: Any

    def __init__(self, design: Design, y: Array, most_values: float) -> None:
        is_dense = isinstance(design, Dense) or design.n_columns <= _MOST_DENSE_COLUMNS
        most_rows = int(most_values / (design.n_columns if is_dense else design.row_cost))
        self.random = np.random.default_rng(0)
        if len(y) > most_rows:
            rows = np.sort(self.random.choice(len(y), most_rows, replace=False))
            design, y = design.take(rows), y[rows]
        if isinstance(design, Dense):
            matrix = design.X - design.centre
        else:
            matrix = design.to_sparse().toarray() if is_dense else design.to_sparse().tocsr()
        reach = np.where(design.reach > 0, design.reach, 1.0)[1:]
        rows, self.net = _merged(matrix, 2.0 * y - 1, self.random.normal(size=len(reach)) / reach)
        self.unavoidable = (len(y) - np.abs(self.net).sum()) / 2
        self.weights, self.n_dimensions = np.abs(self.net), design.n_columns
        matrix = matrix[rows]
        if is_dense and len(rows):
            middle, self.to_raw = _sphering(matrix, reach, self.random)
            self.values = (matrix - middle) @ self.to_raw
            # How far rounding of the data may have moved each point.
            self.noise = ROUNDING * (np.abs(matrix) + np.abs(design.centre)) @ np.abs(self.to_raw).sum(axis=1)
        else:
            self.to_raw = scipy.sparse.diags_array(1 / reach)
            self.values, self.noise = matrix @ self.to_raw, np.full(len(rows), ROUNDING)
        self._usual_noise = float(np.median(self.noise)) if len(rows) else 0.0
        self.slopes, self.threshold = np.zeros(design.n_columns), 0.0
        self.errors, self.bound = (np.inf if len(rows) else 0.0), 0.0

    @property
    def is_solved(self) -> bool:
        return self.bound >= self.errors

    def offer(self, slopes: Array) -> None:
        """Keep the best line with this normal, if it is the best so far."""
        slopes = slopes / (np.linalg.norm(slopes) or 1.0)
        errors, threshold = best_cut(self.values @ slopes, self.net, 4 * self._usual_noise)
        if errors < self.errors:
            self.errors, self.slopes, self.threshold = errors, slopes, threshold

    def offer_raw(self, slopes: Array) -> None:
        is_dense = isinstance(self.to_raw, np.ndarray)
        self.offer(np.linalg.solve(self.to_raw, slopes) if is_dense else slopes / self.to_raw.diagonal())

    def prove(self, bound: float) -> None:
        self.bound = max(self.bound, min(bound, self.errors))

    def margins(self) -> Array:
        """Of the best line so far: positive where it is right."""
        return np.sign(self.net) * (self.values @ self.slopes - self.threshold)

    def squared_distances(self, rows: Array, point: int) -> Array:
        """From one point to some others, less a constant."""
        own = self.values[point] if isinstance(self.values, np.ndarray) else self.values[[point]].toarray()[0]
        return self._squares[rows] - 2 * (self.values[rows] @ own)

    @cached_property
    def _squares(self) -> Array:
        return (self.values * self.values).sum(axis=1)

    def signed(self, rows: Array) -> tuple[Array, Array]:
        """[1, values] of some rows times their signs, on the columns that they set, and those columns."""
        part, columns = self.values[rows], np.arange(self.n_dimensions)
        if not isinstance(part, np.ndarray):
            columns = np.unique(part.indices)
            part = part[:, columns].toarray()
        return np.sign(self.net[rows, None]) * np.column_stack((np.ones(len(rows)), part)), columns


def _merged(matrix: Any, signs: Array, mixing: Array) -> tuple[Array, Array]:
    """One row for each set of equal rows whose signs do not cancel, and the sum of their signs."""
    keys = np.einsum("ij,j->i", matrix, mixing) if isinstance(matrix, np.ndarray) else matrix @ mixing
    order = np.argsort(keys)
    suspects = np.flatnonzero(np.diff(keys[order]) == 0)
    is_first = np.ones(len(order), bool)
    is_first[suspects + 1] = abs(matrix[order[suspects]] - matrix[order[suspects + 1]]).sum(axis=1) > 0
    net = np.add.reduceat(signs[order], np.flatnonzero(is_first))
    return order[is_first][net != 0], net[net != 0]


def _sphering(matrix: Array, reach: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """A middle and an invertible map that make the bulk of the rows round, whatever the outliers."""
    sample = matrix[random.permutation(len(matrix))[:5000]]
    middle = np.median(sample, axis=0)
    spread = np.quantile(np.abs(sample - middle), 0.8, axis=0)
    spread = np.where(spread > 1e-12 * reach, spread, reach)
    sample = (sample - middle) / spread
    sample /= np.maximum(np.abs(sample).max(axis=1, keepdims=True) / 5, 1.0)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    floor = 1e-12 * variances[-1] if variances[-1] > 0 else 1.0
    return middle, axes / np.sqrt(np.maximum(variances, floor)) / spread[:, None]
