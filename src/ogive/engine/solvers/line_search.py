"""How far to go along a step."""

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


def search(
    loss: Loss, penalty: Penalty, start: Point, value: float, direction: Array
) -> tuple[Point, float] | None:
    """A better point along `direction` with its objective, or None if rounding hides every one."""

    def slope(point: Point, side: float) -> float:
        return penalty.slope(point.coef, point.gradient, direction, side)

    def visit(length: float) -> tuple[Point, float]:
        point = loss.evaluate(penalty.clip(start.coef + length * direction))
        return point, point.loss + penalty.value(point.coef)

    first_slope, noise = slope(start, 1.0), _ROUNDING * value
    length = 1.0
    for _ in range(_MOST_TRIALS):
        point, reached = visit(length)
        if reached <= value + _SUFFICIENT * length * min(first_slope, 0.0) + noise:
            break
        # Nearly collinear columns make the loss far noisier than its slope, so a flattened slope will do.
        if reached <= value * (1 + _WORST_ROUNDING) and abs(slope(point, -1.0)) < -0.5 * first_slope:
            break
        # The minimum of the parabola through both ends, but no absurd jump in the scores.
        parabola = -first_slope * length / (2 * (reached - value - first_slope * length))
        sane = (10 + np.abs(start.scores).max()) / max(loss.largest_move(start, point), 1.0)
        length *= min(parabola if parabola > 0.1 else 0.1, 0.5, sane if sane > 0 else 0.1)
    else:
        return None
    if length == 1.0 and penalty.is_smooth and slope(point, -1.0) < _TAIL_SLOPE * first_slope < 0:
        while length < _LONGEST:
            further, lower = visit(2 * length)
            falling = slope(further, -1.0) < 0
            if not (lower < reached - noise or (falling and lower <= reached + noise)):
                break
            point, reached, length = further, lower, 2 * length
            if not falling:
                break
    return point, reached
