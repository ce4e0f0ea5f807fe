"""Ordered classes under proportional odds: logit P(Y <= j) = t[j] - x'b.

The probability of class j is a product of three factors,

    sigmoid(x'b - t[j-1]) * sigmoid(t[j] - x'b) * (1 - exp(t[j-1] - t[j])).

So each row becomes an event at the threshold below it and a non-event at the one above, and each inner class
adds one row whose score is the gap between its thresholds. All these have one score, linear in b and t.
"""

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense, Design, SparseRows, Stacked
from ogive.engine.designs.base import Rows
from ogive.engine.designs.cuts import Cuts
from ogive.engine.likelihoods.binomial import Binomial, BinomialCurvature


class Ordinal(Binomial):
    """`sources` gives the row of the data that each row stands for, and -1 for a gap."""

    def __init__(self, y: Array, weights: Array, sources: Array) -> None:
        super().__init__(y, weights)
        self.sources = sources
        self._gaps = np.flatnonzero((sources < 0) & (weights > 0))
        self._sides = Binomial(y, np.where(sources < 0, 0.0, weights))

    def evaluate(self, rows: slice, scores: Array) -> tuple[float, Array]:
        loss, residual = self._sides.evaluate(rows, scores)
        start, stop, _ = rows.indices(len(self.y))
        gaps = self._gaps[(self._gaps >= start) & (self._gaps < stop)]
        widths, weights = scores[gaps - start, 0], self.weights[gaps]
        if not (widths > 0).all():  # the line search steps back, which keeps the thresholds in order
            return np.inf, residual
        rest = -np.expm1(-widths)
        residual[gaps - start, 0] = -weights * np.exp(-widths) / rest
        return loss - float(weights @ np.log(rest)), residual

    def curvature(self, scores: Array) -> BinomialCurvature:
        curvature, widths = self._sides.curvature(scores), scores[self._gaps, 0]
        curvature.diagonal[self._gaps, 0] = (
            self.weights[self._gaps] * np.exp(-widths) / np.expm1(-widths) ** 2
        )
        return curvature

    def take(self, rows: Rows, weights: Array) -> "Ordinal":
        return Ordinal(self.y[rows], weights, self.sources[rows])


def at_thresholds(
    design: Design, y: Array, weights: Array, offset: Array | None = None
) -> tuple[Cuts, Ordinal, Array | None]:
    """The parts of a `Loss` whose last coefficients are the thresholds. Every class in `y` needs weight."""
    totals = np.bincount(y, weights)
    n_cuts, inner = len(totals) - 1, np.arange(1, len(totals) - 1)
    above, below = np.flatnonzero((y > 0) & (weights > 0)), np.flatnonzero((y < n_cuts) & (weights > 0))
    rows = np.concatenate((above, below))
    sources = np.append(rows, np.full(len(inner), -1))
    cuts = np.concatenate((y[above] - 1, y[below], np.column_stack((inner - 1, inner)).ravel()))
    signs = np.append(np.full(len(rows), -1.0), np.tile([-1.0, 1.0], len(inner)))
    starts = np.append(np.arange(len(rows)), len(rows) + 2 * np.arange(len(inner) + 1))
    sparse = scipy.sparse.csr_array((signs, cuts.astype(np.int32), starts.astype(np.int32)))
    if isinstance(design, Stacked):
        levels = scipy.sparse.csr_array(design.sparse.matrix[rows])
        levels.resize((len(sources), levels.shape[1]))
        design, sparse = design.dense, scipy.sparse.hstack((levels, sparse), format="csr")
    assert isinstance(design, Dense)
    X = design.X.T.take(sources, axis=1).T.astype(np.float64, copy=False)
    X[len(rows) :] = design.centre
    start = np.log(np.cumsum(totals)[:-1] / np.cumsum(totals[::-1])[-2::-1])
    if offset is not None:
        start += np.average(offset[:, 0], weights=weights)
        offset = offset[sources] * (sources >= 0)[:, None]
    events = np.repeat([1.0, 0.0, 1.0], [len(above), len(below), len(inner)])
    likelihood = Ordinal(events, np.append(weights[rows], totals[inner]), sources)
    return Cuts(Dense(X, False, centre=design.centre), SparseRows(sparse), start), likelihood, offset
