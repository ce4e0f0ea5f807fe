"""The loss of matched sets, whose rows do not contribute one by one."""

from typing import Any, NamedTuple

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense, Design, SparseRows, Stacked
from ogive.engine.designs.base import BLOCK_ENTRIES
from ogive.engine.inference.rows import dense_rows, gross_outliers, usual_sizes
from ogive.engine.likelihoods.conditional import Conditional
from ogive.engine.loss import Loss, Point
from ogive.engine.sampling import Sample
from ogive.engine.threads import run_tasks


class _Curvature(NamedTuple):
    scores: Array
    diagonal: Array  # only ever ranks rows for a sample


class SetLoss(Loss):
    likelihood: Conditional

    @classmethod
    def of(cls, design: Design, likelihood: Conditional, offset: Array | None = None) -> "SetLoss":
        """Each row is measured from an ordinary row of its set, so what a set shares becomes exactly zero."""
        rows, everywhere = likelihood.sources, np.ones(design.n_rows)
        ranks = np.arange(len(rows)) + len(rows) * np.isin(rows, gross_outliers(design, everywhere))
        anchors = rows[np.minimum.reduceat(ranks, likelihood.starts[:-1]) % len(rows)][likelihood.sets]
        within = differences(design, rows, anchors)
        rounding = 1e-13 * usual_sizes(design, everywhere)[1:] + 1e-15 * np.abs(design.centre)
        if len(rows) and (is_noise := (within.reach[1:] > 0) & (within.reach[1:] < rounding)).any():
            within = within.divided(np.where(is_noise, np.inf, 1.0))
        return cls(within, likelihood, None if offset is None else offset[rows] - offset[anchors])

    def evaluate(self, coef: Array) -> Point:
        scores = self.design.scores(coef)
        if self.offset is not None:
            scores += self.offset
        loss, residual = self.likelihood.evaluate(slice(None), scores)
        return Point(coef, loss, self.design.transposed(residual), scores)

    def curvature(self, point: Point) -> Any:
        return _Curvature(point.scores[:, 0], self.likelihood.weights[:, None])

    def hessian(self, curvature: Any, sample: Sample | None = None) -> Array:
        likelihood, size = self.likelihood, self.shape[0]
        step = max(1, BLOCK_ENTRIES * len(likelihood.sizes) // (size * max(1, self.design.n_rows)))

        def visit(task: slice) -> Array:
            half = np.zeros((size, size))
            for start in range(task.start, task.stop, step):
                sets = slice(start, min(start + step, task.stop))
                rows = likelihood.rows_of(sets)
                values = dense_rows(self.design, np.arange(rows.start, rows.stop))
                lower = likelihood.deal(sets, curvature.scores[rows], values)[2]
                self.design.block(rows).add_transposed(lower, half)
            return half

        half = np.sum(run_tasks(visit, likelihood.tasks(size)), axis=0)
        half[0] = 0.0  # there is no intercept
        return half + half.T

    def hessian_product(self, curvature: Any, direction: Array) -> Array:
        moves, sets = self.design.scores(direction), slice(0, len(self.likelihood.sizes))
        earlier = self.likelihood.deal(sets, curvature.scores, moves)[2]
        later = self.likelihood.reversed().deal(sets, curvature.scores[::-1], moves[::-1])[2]
        return self.design.transposed(earlier + later[::-1])

    def sample(self, size: float, importance: Array) -> Sample:
        """All rows, since part of a set estimates nothing."""
        return Sample(np.arange(self.design.n_rows), self.likelihood.weights)

    def on_design(self, design: Design) -> "SetLoss":
        return SetLoss(design, self.likelihood, self.offset)


def differences(design: Design, rows: Array, others: Array) -> Design:
    """Some rows of X minus as many others, with no intercept."""
    if isinstance(design, Stacked):
        dense, matrix = differences(design.dense, rows, others), design.sparse.matrix
        assert isinstance(dense, Dense)
        return Stacked(dense, SparseRows(matrix[rows] - matrix[others]))
    assert isinstance(design, Dense)
    return Dense(np.subtract(design.take(rows).X, design.take(others).X, dtype=np.float64), False)
