"""The loss of a model on its data: a design and a likelihood, summed over the rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ogive.engine.compilation import Array, kernel
from ogive.engine.designs import Design
from ogive.engine.fused import binomial_sweep
from ogive.engine.likelihoods import Binomial, Curvature, Likelihood
from ogive.engine.likelihoods.binomial import BinomialCurvature
from ogive.engine.sampling import Sample, draw_sample
from ogive.engine.threads import run_tasks, split_rows
from ogive.engine.vector_math import UNDERFLOW


@dataclass
class Point:
    """Coefficients with the loss there, its gradient and the rows' scores. No penalty is included."""

    coef: Array
    loss: float
    gradient: Array
    scores: Array = field(repr=False)

    def largest_score(self) -> float:
        return np.abs(self.scores).max()


# Stands in for a point whose scores are not worth their memory.
NO_POINT = Point(np.empty((0, 0)), np.nan, np.empty((0, 0)), np.empty((0, 0)))


class Loss:
    """The negative log-likelihood as a function of the design's coefficients.

    `offset` is added to the scores, and has their shape. Only where the rows are in partitions is there
    a `stand_in`, a sample of them; solvers then keep to the methods that give nothing for each row.
    """

    stand_in: "Loss | None" = None

    def __init__(self, design: Design, likelihood: Likelihood, offset: Array | None = None) -> None:
        self.design, self.likelihood, self.offset = design, likelihood, offset
        self.shape = (design.n_columns + 1, likelihood.n_outputs)

    def evaluate(self, coef: Array) -> Point:
        if type(self.likelihood) is Binomial:
            return Point(
                coef,
                *binomial_sweep(self.design, coef, self.likelihood.y, self.likelihood.weights, self.offset),
            )
        losses = {}

        def respond(rows: slice, scores: Array) -> Array:
            if self.offset is not None:
                scores += self.offset[rows]
            losses[rows.start], residual = self.likelihood.evaluate(rows, scores)
            return residual

        scores = np.empty((self.design.n_rows, self.shape[1]))
        gradient = self.design.sweep(coef, scores, respond)
        # Sorted, so that the order in which threads finish does not change the rounding.
        return Point(coef, sum(sorted(losses.values())), gradient, scores)

    def residual(self, point: Point) -> Array:
        """The derivatives of the loss with respect to the scores."""
        return self.likelihood.evaluate(slice(None), point.scores)[1]

    def curvature(self, point: Point) -> Curvature:
        return self.likelihood.curvature(point.scores)

    def hessian(self, curvature: Curvature, sample: Sample | None = None) -> Array:
        """Second derivatives with respect to `coef.ravel()`: exact, or estimated from a sample of rows."""
        return self.summed_hessian(curvature, sample, np.float64)

    def summed_hessian(self, curvature: Curvature, sample: Sample | None, dtype: Any) -> Array:
        def weigh(rows: Any) -> Array:
            weights = curvature.gram_weights(rows)
            if sample is not None:
                weights = weights * sample.inflation[np.searchsorted(sample.rows, rows), None]
            return weights.astype(dtype, copy=False)

        return curvature.assemble(self.design.grams(weigh, curvature.n_grams, sample and sample.rows))

    def hessian_product(self, curvature: Curvature, direction: Array) -> Array:
        if type(curvature) is BinomialCurvature:
            return binomial_sweep(self.design, direction, None, curvature.diagonal[:, 0])[1]
        moves = np.empty((self.design.n_rows, self.shape[1]), direction.dtype)
        return self.design.sweep(direction, moves, curvature.apply)

    def largest_move(self, before: Point, after: Point) -> float:
        """The largest change in the score of a row that counts."""
        old, new, weights = before.scores, after.scores, self.likelihood.weights

        def measure(rows: slice) -> float:
            move, size = _largest_change(old[rows], new[rows])
            return (
                move if size < -UNDERFLOW / 2 else _largest_felt_change(old[rows], new[rows], weights[rows])
            )

        return max(run_tasks(measure, split_rows(len(old), old.size)))

    def null_coef(self) -> Array:
        """A start with no slopes, which is the optimum among such models unless there is an offset."""
        coef = np.zeros(self.shape)
        if self.design.has_intercept:
            coef[0] = self.likelihood.null_scores()
            if self.offset is not None:
                shift = np.average(self.offset, axis=0, weights=self.likelihood.weights)
                coef[0] -= shift if len(shift) == 1 else shift - shift.mean()
        return coef

    def sample(self, size: float, importance: Array) -> Sample:
        """About `size` rows, favouring important ones, and enough of those that set a rare column."""
        return draw_sample(size, importance, self.likelihood.weights, self._scarcity)

    @cached_property
    def _scarcity(self) -> Array | None:
        return self.design.scarcity()

    def on_sample(self, sample: Sample) -> "Loss":
        """An unbiased estimate of this loss, on a copy of the sample's rows."""
        rows = sample.rows
        likelihood = self.likelihood.take(rows, self.likelihood.weights[rows] * sample.inflation)
        return Loss(self.design.take(rows), likelihood, None if self.offset is None else self.offset[rows])

    def on_design(self, design: Design) -> "Loss":
        return Loss(design, self.likelihood, self.offset)

    def reweighted(self, weights: Array) -> "Loss":
        """The same rows with other weights: a fold or a resample, with no copy of the design."""
        return Loss(self.design, self.likelihood.take(slice(None), weights), self.offset)


@kernel
def _largest_change(before: Array, after: Array) -> tuple[float, float]:
    """The largest difference, and the largest magnitude."""
    old, new = before.ravel(), after.ravel()
    # Non-negative floats order as their bits do, and a maximum of integers vectorises.
    change = size = np.int64(0)
    for at in range(len(old)):
        change = max(change, np.float64(abs(new[at] - old[at])).view(np.int64))
        size = max(size, np.float64(abs(new[at])).view(np.int64))
    return np.int64(change).view(np.float64), np.int64(size).view(np.float64)


@kernel
def _largest_felt_change(before: Array, after: Array, weights: Array) -> float:
    """Leaves out rows of zero weight, and scores so far out that they have no curvature left."""
    largest = 0.0
    for i in range(len(weights)):
        best = 0
        for k in range(1, after.shape[1]):
            best = k if after[i, k] > after[i, best] else best
        old_base, new_base = (before[i, best], after[i, best]) if after.shape[1] > 1 else (0.0, 0.0)
        for k in range(after.shape[1] if weights[i] > 0 else 0):
            old, new = before[i, k] - old_base, after[i, k] - new_base
            if max(old, new) > UNDERFLOW and min(old, new) < -UNDERFLOW:
                largest = max(largest, abs(new - old))
    return largest
