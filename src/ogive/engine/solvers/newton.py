"""The one outer loop: ask for a step, search along it, and stop on evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isfinite, sqrt
from typing import NamedTuple, Protocol

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.line_search import search

# A row that still moves this far may be an outlier whose curvature hides the way to the optimum.
_LARGEST_LAST_MOVE = 0.1
# Where rounding ends all progress, a fit this close counts as finished whatever was asked for.
_ROUNDING_GAP, _ROUNDING_MOVE = 1e-11, 1e-4


class Step(NamedTuple):
    direction: Array
    gain: float  # the decrease that the quadratic model predicts
    gap: float = inf  # a bound on the distance to the optimal objective, if one was established
    is_newton: bool = False  # whether the model had the exact Hessian


class Stepper(Protocol):
    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        """The next step. Where its gain is below `enough`, it should come with a gap."""


class Progress(NamedTuple):
    iteration: int
    objective: float
    gain: float
    largest_move: float


@dataclass(frozen=True)
class Settings:
    """A fit ends within `tol` squared of the optimal objective, relatively, and `tol` / 3 of its scores.

    `watch` sees every iteration. A `rough` fit, which only starts another, stops on the predicted gain.
    """

    tol: float = 1e-4
    max_iter: int = 100
    watch: Callable[[Progress], None] | None = None
    rough: bool = False


class Descent(NamedTuple):
    coef: Array
    point: Point  # the last one evaluated, a small step short of `coef`
    n_iter: int
    converged: bool


def minimise(
    loss: Loss,
    penalty: Penalty,
    point: Point,
    stepper: Stepper,
    settings: Settings,
    reach: Array | None = None,
) -> Descent:
    """Descend from `point`. `reach`, the design's if it is known, can save the last pass over the rows."""
    value = point.loss + penalty.value(point.coef)
    moves, last_gain = [inf, inf], inf
    for iteration in range(1, settings.max_iter + 1):
        if not isfinite(value):
            break
        enough = settings.tol**2 * value
        step = stepper.step(point, penalty, 0.0 if settings.rough else max(enough, _ROUNDING_GAP * value))
        if settings.watch:
            settings.watch(Progress(iteration, value, step.gain, moves[-1]))
        if not isfinite(step.gain):
            return Descent(point.coef, point, iteration, False)
        if settings.rough:
            done = step.gain <= enough
        elif step.gap <= enough:
            done = _scores_have_settled(step, last_gain, moves, settings.tol) or (
                reach is not None and (reach @ np.abs(step.direction)).max() <= 100 * settings.tol
            )
        else:
            done = False
        at_rounding = step.gap <= _ROUNDING_GAP * value
        if done or (at_rounding and step.gain >= last_gain / 4 and moves[-1] <= _ROUNDING_MOVE):
            return Descent(penalty.clip(point.coef + step.direction), point, iteration, True)
        found = search(loss, penalty, point, value, step.direction)
        if found is None:
            return Descent(point.coef, point, iteration, at_rounding)
        moves = [moves[-1], inf if settings.rough else loss.largest_move(point, found[0])]
        (point, value), last_gain = found, step.gain
    return Descent(point.coef, point, settings.max_iter, False)


def _scores_have_settled(step: Step, last_gain: float, moves: list[float], tol: float) -> bool:
    """Whether the scores will be within tol / 3 after this step, judged by how fast the steps shrink."""
    before_last, last = moves
    if last > _LARGEST_LAST_MOVE:
        return False
    shrink = sqrt(max(step.gain, 0.0) / last_gain) if last_gain > 0 else 1.0
    if step.is_newton:
        shrink = max(shrink, last / 2)
    elif before_last > 0:
        # The gain is blind to a direction that few rows feel; their moves are not.
        shrink = max(shrink, last / before_last)
    shrink = min(shrink, 0.9)
    return last * shrink ** (3 if step.is_newton else 2) / (1 - shrink) <= tol / 3
