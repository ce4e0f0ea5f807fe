"""Follows the optimum as a penalty weakens."""

from collections.abc import Iterator, Sequence

import numpy as np

from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.choice import choose_stepper
from ogive.engine.solvers.extrapolation import MOST_KNOTS, Knot, extrapolate
from ogive.engine.solvers.newton import Descent, Settings, Stepper, minimise


def follow_path(
    loss: Loss,
    penalty: Penalty,
    strengths: Sequence[float],
    point: Point,
    settings: Settings,
    earlier: Sequence[Knot] = (),
    stepper: Stepper | None = None,
) -> Iterator[Descent]:
    """Minimise with each multiple of the penalty in turn. `earlier` are solutions that lead up to them."""
    stepper = stepper or choose_stepper(loss, penalty, len(strengths))
    knots = list(earlier[-MOST_KNOTS:])
    for strength in strengths:
        scaled = penalty.times(strength)
        if len(knots) > 1:
            places, guess = np.array([*(knot.strength for knot in knots), strength]), np.empty(loss.shape)
            if extrapolate(
                places, np.array([knot.coef for knot in knots]), len(knots), penalty.terms, guess.ravel()
            ):
                trial = loss.evaluate(guess)
                if trial.loss + scaled.value(guess) <= point.loss + scaled.value(point.coef):
                    point = trial
        descent = minimise(loss, scaled, point, stepper, settings, len(strengths))
        point, knots = descent.point, [*knots[1 - MOST_KNOTS :], Knot(strength, descent.coef)]
        yield descent
