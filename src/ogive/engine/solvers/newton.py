"""The one outer loop: ask for a step, search along it, and stop on evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isfinite
from typing import NamedTuple, Protocol

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.line_search import search
from ogive.engine.solvers.stopping import ROUNDING_GAP, has_finished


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
    n_fits: int = 1,
) -> Descent:
    """Descend from `point`. Over a path of `n_fits`, the columns' range can save each fit's last pass."""
    value = point.loss + penalty.value(point.coef)
    moves, last_gain = (inf, inf), inf
    for iteration in range(1, settings.max_iter + 1):
        if not isfinite(value):
            break
        enough = settings.tol**2 * value
        step = stepper.step(point, penalty, 0.0 if settings.rough else max(enough, ROUNDING_GAP * value))
        if settings.watch:
            settings.watch(Progress(iteration, value, step.gain, moves[-1]))
        if not isfinite(step.gain):
            return Descent(point.coef, point, iteration, False)
        if settings.rough:
            done = step.gain <= enough
        else:
            bound = (loss.design.reach @ np.abs(step.direction)).max() if n_fits > 3 else inf
            done = has_finished(*step[1:], last_gain, value, moves, bound, n_fits, settings.tol)
        if done:
            return Descent(penalty.clip(point.coef + step.direction), point, iteration, True)
        found = search(loss, penalty, point, value, step.direction)
        if found is None:
            return Descent(point.coef, point, iteration, step.gap <= ROUNDING_GAP * value)
        moves = (moves[-1], inf if settings.rough else loss.largest_move(point, found[0]))
        (point, value), last_gain = found, step.gain
    return Descent(point.coef, point, settings.max_iter, False)
