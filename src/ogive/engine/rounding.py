"""Fits on a copy of X in single precision, which is half the size and may stay in cache.

Sums are still in float64. Where the Hessian is well-conditioned, rounding the centred columns moves the
objective's optimum by about 1e-15 times the condition number, which is far less than `tol` allows.
"""

from collections.abc import Sequence

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense
from ogive.engine.loss import NO_POINT, Loss
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.choice import choose_stepper
from ogive.engine.solvers.cholesky import CholeskySteps
from ogive.engine.solvers.newton import Descent, Settings
from ogive.engine.solvers.path import follow_path
from ogive.engine.starts import first_point, pilot_size

# Entries of X. Smaller ones are in cache as they are, and larger ones not even when rounded.
_FEWEST, _MOST = 1_500_000, 16_000_000


def may_round(loss: Loss, penalty: Penalty, strength: float, settings: Settings) -> bool:
    """Only a penalty makes sure that a column which underflows has no say."""
    least = strength * np.maximum(penalty.l1, penalty.l2)[1:].min(initial=np.inf)
    is_regular = loss.shape[1] == 1 or penalty.is_smooth  # the faces of a softmax are often singular
    return is_regular and settings.tol >= 1e-5 and least > 1e-15 * loss.likelihood.weights.sum()


def descend_on_rounded(
    loss: Loss, penalty: Penalty, strengths: Sequence[float], start: Array | None, settings: Settings
) -> list[Descent]:
    """The first fits of a smooth path, for as long as that is both worth while and safe."""
    design = loss.design
    if (
        type(loss) is not Loss
        or type(design) is not Dense
        or design.X.dtype != np.float64
        or loss.shape[1] > 1
    ):
        return []
    takes_many_passes = len(strengths) > 3 or (start is None and not pilot_size(loss))
    if not (penalty.is_smooth and takes_many_passes and _FEWEST < design.X.size < _MOST) or settings.watch:
        return []
    stepper = choose_stepper(loss, penalty, len(strengths))
    if not (
        isinstance(stepper, CholeskySteps)
        and stepper.is_single
        and may_round(loss, penalty, strengths[-1], settings)
    ):
        return []
    rounded = stepper.loss = loss.on_design(design.in_single_precision())
    # The copy's raw coefficients are the original's centred ones.
    start = None if start is None else design.from_raw(start)
    point, descents = first_point(rounded, penalty.times(strengths[0]), start, with_pilot=True), []
    for descent in follow_path(rounded, penalty, strengths, point, settings, stepper=stepper):
        if not (descent.converged and stepper.is_single):
            break
        descents.append(descent._replace(point=NO_POINT))
    return descents
