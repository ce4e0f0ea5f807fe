"""What the solvers know of a design whose rows are elsewhere."""

from collections.abc import Sequence
from operator import methodcaller
from typing import Any, NoReturn

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense, Design, SparseRows, Stacked
from ogive.engine.loss import Loss
from ogive.engine.partitions.base import Partitions, apply


class PartitionedDesign(Design):
    """`parts` are losses on the partitions' own designs, and `sample` holds a few of all their rows.

    `conform` gives such a design the common centre, and the columns and units that were chosen since.
    """

    def __init__(self, parts: Partitions, n_rows: int, sample: Design, extremes: Any = None) -> None:
        self.parts, self.n_rows, self._extremes = parts, n_rows, extremes
        self._variances: Array | None = None
        self.conform: tuple[Any, ...] = ((recentred, (sample.centre,)),)
        self._describe(sample)

    def _describe(self, sample: Design) -> None:
        self.sample, self.centre = sample, sample.centre
        self.n_columns, self.has_intercept = sample.n_columns, sample.has_intercept
        self.row_cost, self.gram_cost = self.parts.fetch_cost * sample.row_cost, sample.gram_cost

    def select(self, columns: Array) -> "PartitionedDesign":
        extremes = None if self._extremes is None else self._extremes[:, columns]
        return self._then(methodcaller("select", columns), extremes)

    def divided(self, scale: Array) -> "PartitionedDesign":
        return self._then(methodcaller("divided", scale), None)

    def _then(self, change: methodcaller, extremes: Any) -> "PartitionedDesign":
        other = PartitionedDesign(self.parts, self.n_rows, change(self.sample), extremes)
        other.conform = (*self.conform, (change, ()))
        return other

    def column_range(self) -> tuple[Array, Array]:
        if self._extremes is None:
            self._extremes = widest(self.parts.map(conformed, self.conform).reduce(_column_range))
        return self._extremes[0], self._extremes[1]

    def variances(self, shares: Array) -> Array:
        """Under the partitions' own weights."""
        if self._variances is None:
            found = self.parts.map(conformed, self.conform).reduce(_moments)
            totals, means, within = map(np.array, zip(*found, strict=True))
            mean = np.average(means, axis=0, weights=totals)
            variances = np.average(within + (means - mean) ** 2, axis=0, weights=totals)
            self._variances = np.where(variances > (1e-12 * mean) ** 2, variances, 0.0)
        return self._variances

    def _elsewhere(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This needs all rows in memory, and they are in partitions.")

    block = take = to_sparse = fill_lines = scarcity = _elsewhere


def conformed(loss: Loss, conform: Sequence[Any]) -> Loss:
    return loss.on_design(apply(conform, loss.design))


def recentred(design: Design, centre: Array) -> Design:
    if isinstance(design, Dense):
        return Dense(design.X, design.has_intercept, centre=centre)
    assert isinstance(design, Stacked)
    dense = design.dense
    return Stacked(Dense(dense.X, dense.has_intercept, centre=centre[: dense.n_columns]), design.sparse)


def joined_designs(designs: Sequence[Any], centre: Array | None = None) -> Design:
    """End to end, with a centre of their own unless one is given."""
    if isinstance(designs[0], Dense):
        return Dense(np.vstack([each.X for each in designs]), designs[0].has_intercept, centre=centre)
    border = designs[0].dense.n_columns
    dense: Any = joined_designs([each.dense for each in designs], None if centre is None else centre[:border])
    return Stacked(dense, SparseRows(scipy.sparse.vstack([each.sparse.matrix for each in designs])))


def widest(ranges: Sequence[tuple[Array, Array]]) -> Array:
    both: Array = np.array(ranges)
    return np.array((both[:, 0].min(axis=0), both[:, 1].max(axis=0)))


def _column_range(loss: Loss) -> list[tuple[Array, Array]]:
    return [loss.design.column_range()]


def _moments(loss: Loss) -> list[tuple[float, Array, Array]]:
    if not (total := loss.likelihood.weights.sum()):
        return []
    shares = loss.likelihood.weights / total
    with np.errstate(all="ignore"):
        return [(total, loss.design.transposed(shares[:, None])[1:, 0], loss.design.variances(shares))]
