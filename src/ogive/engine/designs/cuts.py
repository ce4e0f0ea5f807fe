"""A design whose last columns are the thresholds of an ordered outcome."""

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs.base import Design
from ogive.engine.designs.dense import Dense
from ogive.engine.designs.sparse import SparseRows
from ogive.engine.designs.stacked import Stacked


class Cuts(Stacked):
    """The thresholds stand in for an intercept, so it is they that absorb the centre.

    `start` has a value for each of them, in increasing order: all zeros would have no likelihood.
    """

    def __init__(self, dense: Dense, sparse: SparseRows, start: Array) -> None:
        super().__init__(dense, sparse)
        self.start, self.first = start, self.n_columns - len(start)

    def take(self, rows: Array) -> "Cuts":
        return self._like(super().take(rows), self.start)

    def select(self, columns: Array) -> Design:
        part = super().select(columns)
        start = self.start[columns[columns >= self.first] - self.first]
        return self._like(part, start) if isinstance(part, Stacked) else part

    def divided(self, scale: Array) -> "Cuts":
        return self._like(super().divided(scale), self.start)

    def to_raw(self, coef: Array) -> Array:
        return self._shifted(coef, 1.0)

    def from_raw(self, raw: Array) -> Array:
        return self._shifted(raw, -1.0)

    def _shifted(self, coef: Array, sign: float) -> Array:
        out = np.array(coef, dtype=np.float64, order="C")
        out[1 + self.first :] += sign * (self.centre @ coef[1:])
        return out

    @staticmethod
    def _like(design: Stacked, start: Array) -> "Cuts":
        return Cuts(design.dense, design.sparse, start)


def neutral_coef(design: Design, n_outputs: int) -> Array:
    """Coefficients without slopes at which the loss is finite. They are the same raw and centred."""
    coef = np.zeros((design.n_columns + 1, n_outputs))
    if isinstance(design, Cuts):
        coef[1 + design.first :, 0] = design.start
    return coef
