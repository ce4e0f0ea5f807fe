"""Follows the optimum as a penalty weakens."""

from collections.abc import Iterator, Sequence
from math import log, prod
from typing import NamedTuple

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.choice import choose_stepper
from ogive.engine.solvers.newton import Descent, Settings, minimise

# Beyond this step in the logarithm of the strength, a Newton step predicts better than a polynomial.
_LONGEST_STRIDE = 0.5
_MOST_KNOTS = 4


class Knot(NamedTuple):
    strength: float
    coef: Array


def follow_path(
    loss: Loss,
    penalty: Penalty,
    strengths: Sequence[float],
    point: Point,
    settings: Settings,
    earlier: Sequence[Knot] = (),
) -> Iterator[Descent]:
    """Minimise with each multiple of the penalty in turn. `earlier` are solutions that lead up to them."""
    stepper = choose_stepper(loss, penalty, len(strengths))
    reach = loss.design.reach if len(strengths) > 3 else None
    knots = list(earlier)
    for strength in strengths:
        guess = _extrapolate(knots, strength, penalty)
        if guess is not None:
            point = loss.evaluate(guess)
        descent = minimise(loss, penalty.times(strength), point, stepper, settings, reach)
        point, knots = descent.point, [*knots[1 - _MOST_KNOTS :], Knot(strength, descent.coef)]
        yield descent


def _extrapolate(knots: Sequence[Knot], strength: float, penalty: Penalty) -> Array | None:
    """A polynomial through the latest solutions, going back as far as the path has no kink."""
    if len(knots) < 2 or not 0 < strength < knots[-1].strength < knots[-2].strength:
        return None
    stride = log(knots[-1].strength / strength)
    if stride > min(_LONGEST_STRIDE, 2 * log(knots[-2].strength / knots[-1].strength)):
        return None
    last, count = knots[-1].coef, 2
    size = np.count_nonzero(last)
    while count < len(knots) and np.count_nonzero(knots[-count - 1].coef) == size == np.count_nonzero(
        knots[-2].coef
    ):
        if log(knots[-count - 1].strength / knots[-count].strength) < stride / 2:
            break
        count += 1
    places = [log(knot.strength / strength) for knot in knots[-count:]]
    guess = np.zeros(last.shape)
    for knot, place in zip(knots[-count:], places, strict=True):
        guess += prod(other / (other - place) for other in places if other != place) * knot.coef
    if not penalty.is_smooth:
        guess[(guess * last <= 0) & (penalty.l1 > 0)] = 0.0
    return penalty.clip(guess)
