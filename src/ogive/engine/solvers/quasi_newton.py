"""Steps from an explicit Hessian, computed no more often and on no more rows than pays.

Between refreshes the secant condition (BFGS) corrects it. An old or sampled Hessian still certifies the
gap: the true one is at least the sample's own sum, and curvature changes at most as exp(score change).
"""

from abc import ABC, abstractmethod
from math import exp, inf

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.likelihoods import Curvature
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.sampling import Sample
from ogive.engine.solvers.newton import Step

_ITERATION_OVERHEAD = 300_000  # the interpreter's time for one iteration, in multiply-adds
_ROWS_FOR_COEFFICIENT = 30
_SLOW = 0.05  # a step that leaves more of the gain than this has made poor use of its pass
_MOST_SLOW_STEPS, _LONG_FIT = 5, 20
_FITS_FOR_HESSIAN = 8


def pass_cost(loss: Loss) -> float:
    return loss.design.n_rows * (loss.design.row_cost + 8) * (1 + loss.shape[1]) / 2 + _ITERATION_OVERHEAD


def hessian_row_cost(loss: Loss) -> float:
    """Each pair of classes needs a Gram matrix, and small ones share much of their work."""
    size, n_outputs = loss.shape
    return loss.design.gram_cost * (1 + n_outputs * (n_outputs - 1) / 2 / (1.3 + 30 / size))


def first_sample_size(loss: Loss, n_fits: int = 1) -> float:
    """Rows for a Hessian that costs half a pass for each fit that it serves, unless that is too few."""
    affordable = 0.5 * min(n_fits, _FITS_FOR_HESSIAN) * pass_cost(loss) / hessian_row_cost(loss)
    size = max(_ROWS_FOR_COEFFICIENT * loss.shape[0] * loss.shape[1], affordable)
    return size if 4 * size < loss.design.n_rows and loss.stand_in is None else loss.design.n_rows


def has_cheap_hessian(loss: Loss) -> bool:
    """Whether the Hessian of all rows is worth computing at every point."""
    return loss.design.n_rows * hessian_row_cost(loss) < 2 * pass_cost(loss)


class QuasiNewtonSteps(ABC):
    """Decides when to refresh. Subclasses hold the matrix and solve with it."""

    def __init__(self, loss: Loss, n_fits: int) -> None:
        self.loss = loss
        self._sample_size = first_sample_size(loss, n_fits)
        self._anchor: Point | None = None  # where the Hessian was computed
        self._inflation = 1.0
        self._previous: tuple[Point, Penalty, float] | None = None
        self._steps = self._slow_steps = 0

    @abstractmethod
    def _rebuild(self, point: Point, penalty: Penalty, curvature: Curvature, sample: Sample | None) -> bool:
        """Compute the Hessian. False means that the sample was too poor."""

    @abstractmethod
    def _learn(self, change: Array, response: Array) -> None:
        """Take in that the loss's gradient changed by `response` over `change`."""

    @abstractmethod
    def _solve(self, point: Point, penalty: Penalty, corrected: bool) -> Step:
        """The step of the Hessian with its corrections, or as it was computed."""

    def _adopt(self, penalty: Penalty) -> bool:
        """Go on to another penalty. False if the Hessian in hand cannot serve it."""
        return True

    def hessian_passes(self) -> float:
        """What the next Hessian will cost."""
        return (
            min(self._sample_size, self.loss.design.n_rows)
            * hessian_row_cost(self.loss)
            / pass_cost(self.loss)
        )

    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        passes = self.hessian_passes()
        is_cheap = self._sample_size >= self.loss.design.n_rows and has_cheap_hessian(self.loss)
        if self._previous is None or is_cheap or self._is_outgrown(point, penalty, passes):
            step = self._refresh(point, penalty)
        else:
            last_point, last_penalty, last_gain = self._previous
            if point is not last_point:
                self._learn(point.coef - last_point.coef, point.gradient - last_point.gradient)
            step = self._solve(point, penalty, corrected=True)
            self._slow_steps += penalty is last_penalty and not step.gain <= _SLOW * last_gain
            self._steps = self._steps + 1 if penalty is last_penalty else 0
            # A fit that is still going after many steps is one whose curvature changes fast.
            if self._slow_steps > min(passes / 2, _MOST_SLOW_STEPS if self._steps < _LONG_FIT else 1):
                if self._drift(point) < 0.5:  # the Hessian is not out of date, so its sample is to blame
                    self._sample_size *= 6
                step = self._refresh(point, penalty)
        if step.gain <= enough:
            step = self._certified(point, penalty, step, enough)
        self._previous = (point, penalty, step.gain)
        return step

    def _is_outgrown(self, point: Point, penalty: Penalty, passes: float) -> bool:
        if self._previous is None or penalty is self._previous[1]:
            return False
        return self._drift(point) > passes**0.5 or not self._adopt(penalty)

    def _refresh(self, point: Point, penalty: Penalty) -> Step:
        curvature, n_rows = self.loss.curvature(point), self.loss.design.n_rows
        sample = None
        if 2 * self._sample_size < n_rows:
            sample = self.loss.sample(self._sample_size, _importance(curvature.diagonal))
        if sample is None or not self._rebuild(point, penalty, curvature, sample):
            sample, self._sample_size = None, n_rows
            self._rebuild(point, penalty, curvature, None)
        self._anchor, self._slow_steps = point, 0
        self._inflation = 1.0 if sample is None else float(sample.inflation.max())
        step = self._solve(point, penalty, corrected=False)
        return Step(step.direction, step.gain, step.gap, is_newton=sample is None)

    def _certified(self, point: Point, penalty: Penalty, step: Step, enough: float) -> Step:
        drift = self._drift(point)
        if drift > 3 + min(6, self.hessian_passes() / 2):
            step, drift = self._refresh(point, penalty), 0.0
        slack = self._inflation * exp(drift)
        if step.gain * slack > 2 * enough:
            return Step(step.direction, step.gain, inf, step.is_newton)
        plain = step if point is self._anchor else self._solve(point, penalty, corrected=False)
        return Step(step.direction, step.gain, plain.gap * slack, step.is_newton)

    def _drift(self, point: Point) -> float:
        """The logarithm of the largest factor by which a row's curvature has changed since the refresh."""
        if self._anchor is None or point is self._anchor:
            return 0.0
        return self.loss.largest_move(self._anchor, point) * min(self.loss.shape[1], 2)


def _importance(diagonal: Array) -> Array:
    """Each row's share of the curvature, with every class counting alike."""
    if diagonal.shape[1] == 1:
        return diagonal.ravel()
    return diagonal @ (1 / np.maximum(np.ones(len(diagonal)) @ diagonal, 1e-300))
