"""How far to go along a step."""

from typing import NamedTuple

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty

_SUFFICIENT = 1e-4
_ROUNDING, _WORST_ROUNDING = 1e-13, 1e-7  # relative noise in a summed loss
_MOST_TRIALS = 40
# In the exponential tail of the loss a Newton step leaves 1 / e of the slope, and is far too short.
_TAIL_SLOPE = 0.3
_LONGEST = 16.0
# A row whose score jumps this far, from no curvature to a large loss, stands in the way like a wall.
_WALL_MOVE = 100.0


class _Trial(NamedTuple):
    length: float
    point: Point
    value: float
    slope: float


def search(
    loss: Loss, penalty: Penalty, start: Point, value: float, direction: Array
) -> tuple[Point, float] | None:
    """A better point along `direction` with its objective, or None if rounding hides every one."""
    line = _Line(loss, penalty, start, value, direction)
    trial = line.visit(1.0)
    found = line.lengthen(trial) if line.accepts(trial) else line.shorten(trial)
    return None if found is None else (found.point, found.value)


class _Line:
    def __init__(self, loss: Loss, penalty: Penalty, start: Point, value: float, direction: Array) -> None:
        self.loss, self.penalty, self.start, self.value, self.direction = (
            loss,
            penalty,
            start,
            value,
            direction,
        )
        self.slope, self.noise = penalty.slope(start.coef, start.gradient, direction, 1.0), _ROUNDING * value

    def visit(self, length: float) -> _Trial:
        penalty = self.penalty
        point = self.loss.evaluate(penalty.clip(self.start.coef + length * self.direction))
        slope = penalty.slope(point.coef, point.gradient, self.direction, -1.0)
        return _Trial(length, point, point.loss + penalty.value(point.coef), slope)

    def accepts(self, trial: _Trial) -> bool:
        if trial.value <= self.value + _SUFFICIENT * trial.length * min(self.slope, 0.0) + self.noise:
            return True
        # Nearly collinear columns make the loss far noisier than its slope, so a flattened slope will do.
        return trial.value <= self.value * (1 + _WORST_ROUNDING) and abs(trial.slope) < -0.5 * self.slope

    def lengthen(self, trial: _Trial) -> _Trial:
        if not trial.slope < _TAIL_SLOPE * self.slope < 0:
            return trial
        if self.penalty.l1[(trial.point.coef == 0).any(axis=1) & self.direction.any(axis=1)].any():
            return trial  # a longer step would carry a coefficient through its zero
        while trial.length < _LONGEST and trial.slope < 0:
            further = self.visit(2 * trial.length)
            if not further.value <= trial.value + (self.noise if further.slope < 0 else -self.noise):
                break
            trial = further
        return trial

    def shorten(self, refused: _Trial) -> _Trial | None:
        for _ in range(_MOST_TRIALS):
            # The minimum of the parabola through both ends, but no absurd jump in the scores.
            fall, move = -self.slope * refused.length, self.loss.largest_move(self.start, refused.point)
            parabola = np.divide(fall, 2 * (refused.value - self.value + fall))
            sane = (10 + self.start.largest_score()) / max(move, 1.0)
            trial = self.visit(refused.length * min(max(0.1, parabola), 0.5, sane if sane > 0 else 0.1))
            if self.accepts(trial):
                return self._approach_wall(trial, refused) if move > _WALL_MOVE else trial
            refused = trial
        return None

    def _approach_wall(self, trial: _Trial, refused: _Trial) -> _Trial:
        """Stop where the wall is felt, so that the next Hessian knows of it."""
        for _ in range(_MOST_TRIALS):
            if self.loss.largest_move(trial.point, refused.point) < 5:
                break
            middle = self.visit((trial.length + refused.length) / 2)
            if middle.value <= trial.value + self.noise and middle.slope < 0:
                trial = middle
            else:
                refused = middle
        return trial
