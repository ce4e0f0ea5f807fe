"""The loss as a sum over partitions, each of which is an ordinary `Loss`.

A pass is what costs time here, so one pass brings back all that an iteration will ask for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Design
from ogive.engine.likelihoods import Binomial, Likelihood, Multinomial
from ogive.engine.loss import Loss, Point
from ogive.engine.partitions.base import Function, Partitions, add
from ogive.engine.partitions.design import PartitionedDesign, conformed, joined_designs, widest
from ogive.engine.sampling import Sample, draw_sample
from ogive.engine.solvers.choice import LARGEST_HESSIAN
from ogive.engine.solvers.quasi_newton import has_cheap_hessian

_SAMPLE_SHARE, _FEWEST_SAMPLED, _SAMPLED_FOR_COEFFICIENT = 1 / 40, 5000, 30
_MOST_SAMPLED_VALUES = 4_000_000
# The sum of the moves between two points bounds their distance, and spares a pass where it is short.
_SHORT_WAY, _LONG_WAY = 0.5, 1e3
_NO_SCORES = np.empty((0, 0))


@dataclass
class _Sums(Point):
    """A point without its rows' scores.

    `move` is their largest change from the coefficients `since`, and `travel` the sum of all moves so far.
    """

    largest: float
    since: Array | None
    move: float
    travel: float
    hessian: Array | None

    def largest_score(self) -> float:
        return self.largest


class PartitionedLoss(Loss):
    """`likelihood` and `offset` have a row for each class, with its total weight and the mean offset.

    `stand_in` is a bounded sample, weighted to resemble the whole. A curvature is just its point.
    """

    design: PartitionedDesign
    stand_in: Loss

    def __init__(
        self, parts: Partitions, design: Any, totals: Array, offset: Array | None, sample: Loss
    ) -> None:
        super().__init__(design, _likelihood(np.arange(len(totals)), len(totals), totals), offset)
        self.parts, self.stand_in = parts, sample.on_design(design.sample)
        self._last: _Sums | None = None

    def reduce(self, function: Function, *arguments: Any, combine: Function = add) -> Any:
        """Combine `function(loss, *arguments)` over the partitions' losses."""
        return self.parts.map(conformed, self.design.conform).reduce(function, *arguments, combine=combine)

    def evaluate(self, coef: Array) -> Point:
        since = None if self._last is None else self._last.coef
        if self._last is None or not np.array_equal(coef, self._last.coef):
            # The first point is sure to be asked for its Hessian.
            with_hessian = since is None or has_cheap_hessian(self)
            loss, gradient, hessian, extremes = self.reduce(_evaluate, coef, since, with_hessian)
            largest, move = np.max(extremes, axis=0)
            travel = 0.0 if self._last is None else self._last.travel + move
            self._last = _Sums(coef.copy(), loss, gradient, _NO_SCORES, largest, since, move, travel, hessian)
        return self._last

    def curvature(self, point: Point) -> Any:
        return point

    def hessian(self, curvature: Any, sample: Sample | None = None) -> Array:
        return self.reduce(_hessian, curvature.coef) if curvature.hessian is None else curvature.hessian

    def hessian_product(self, curvature: Any, direction: Array) -> Array:
        return self.reduce(_hessian_product, curvature.coef, direction)

    def largest_move(self, before: Any, after: Any) -> float:
        if before is after:
            return 0.0
        if after.since is before.coef:
            return after.move
        if (bound := abs(after.travel - before.travel)) < _SHORT_WAY and before.travel < _LONG_WAY:
            return bound
        return max(self.reduce(_largest_move, before.coef, after.coef))

    def on_design(self, design: Design) -> "PartitionedLoss":
        return PartitionedLoss(self.parts, design, self.likelihood.weights, self.offset, self.stand_in)

    def on_parts(self, parts: Partitions, totals: Array) -> "PartitionedLoss":
        """The same rows with other weights, which give the classes about these totals."""
        return PartitionedLoss(parts, self.design, totals, self.offset, self.stand_in)


def require_few_coefficients(n_columns: int, n_outputs: int) -> None:
    if (count := (n_columns + 1) * n_outputs) > LARGEST_HESSIAN:
        raise ValueError(
            f"A fit over partitions is limited to {LARGEST_HESSIAN:,} coefficients, and this has "
            f"at least {count:,}. "
            "Use fewer columns or levels, or fit a sample of the rows in memory."
        )


def partitioned_loss(parts: Partitions, n_rows: int, with_range: bool = False) -> PartitionedLoss:
    """One pass over `parts`, which are losses with the same columns and `n_rows` rows between them."""
    totals, offset, samples, ranges = parts.reduce(_summary, n_rows, with_range)
    sample = joined(samples)
    design = PartitionedDesign(parts, n_rows, sample.design, widest(ranges) if with_range else None)
    offset = None if offset is None else np.tile(offset / totals.sum(), (len(totals), 1))
    return PartitionedLoss(parts, design, totals, offset, sample)


def joined(losses: Sequence[Loss], centre: Array | None = None) -> Loss:
    """Samples end to end."""
    likelihoods: list[Any] = [each.likelihood for each in losses]
    y, weights = (np.concatenate([getattr(each, name) for each in likelihoods]) for name in ("y", "weights"))
    offsets = [each.offset for each in losses if each.offset is not None]
    return Loss(
        joined_designs([each.design for each in losses], centre),
        _likelihood(y, max(2, losses[0].shape[1]), weights),
        np.vstack(offsets) if offsets else None,
    )


def _likelihood(y: Array, n_classes: int, weights: Array) -> Likelihood:
    return Binomial(y, weights) if n_classes == 2 else Multinomial(y, n_classes, weights)


def _summary(loss: Loss, n_rows: int, with_range: bool) -> tuple[Any, ...]:
    weights, totals = loss.likelihood.weights, loss.likelihood.class_weights()
    with np.errstate(all="ignore"):
        return (
            totals,
            None if loss.offset is None else weights @ loss.offset,
            [loss.on_sample(_own_sample(loss, n_rows, totals))] if totals.any() else [],
            [loss.design.column_range()] if with_range else [],
        )


def _own_sample(loss: Loss, n_rows: int, totals: Array) -> Sample:
    """This partition's share of a sample that favours rare classes and rare columns."""
    design, weights = loss.design, loss.likelihood.weights
    size = min(max(n_rows * _SAMPLE_SHARE, _FEWEST_SAMPLED), _MOST_SAMPLED_VALUES / design.row_cost)
    size = max(size, _SAMPLED_FOR_COEFFICIENT * loss.shape[0] * loss.shape[1])
    share, scarcity = design.n_rows / n_rows, design.scarcity()
    importance = loss.likelihood.rarity()
    sample = draw_sample(
        max(size * share, 4 * len(totals)),
        importance if np.isfinite(importance.sum()) else weights,
        weights,
        None if scarcity is None else scarcity * share,
    )
    return sample if len(sample.rows) else Sample(np.array([weights.argmax()]), np.ones(1))


def _evaluate(loss: Loss, coef: Array, since: Array | None, with_hessian: bool) -> tuple[Any, ...]:
    with np.errstate(all="ignore"):
        point = loss.evaluate(coef)
        hessian = loss.hessian(loss.curvature(point)) if with_hessian else None
        move = np.inf if since is None else loss.largest_move(_scored(loss, since), point)
        return point.loss, point.gradient, hessian, [(point.largest_score(), move)]


def _hessian(loss: Loss, coef: Array) -> Array:
    with np.errstate(all="ignore"):
        return loss.hessian(loss.curvature(_scored(loss, coef)))


def _hessian_product(loss: Loss, coef: Array, direction: Array) -> Array:
    with np.errstate(all="ignore"):
        return loss.hessian_product(loss.curvature(_scored(loss, coef)), direction)


def _largest_move(loss: Loss, before: Array, after: Array) -> list[float]:
    return [loss.largest_move(_scored(loss, before), _scored(loss, after))]


def _scored(loss: Loss, coef: Array) -> Point:
    """A point with its scores alone."""
    scores = loss.design.scores(coef)
    return Point(coef, np.nan, coef, scores if loss.offset is None else scores + loss.offset)
