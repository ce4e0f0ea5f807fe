"""Where a fit starts from."""

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs.cuts import neutral_coef
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import LOWER, Penalty
from ogive.engine.solvers.choice import choose_stepper
from ogive.engine.solvers.newton import Settings, minimise
from ogive.engine.solvers.quasi_newton import pass_cost

# Below this many multiply-adds a pass, the last digits cost next to nothing.
SMALL_PASS = 1_000_000
_PILOT_SHARE = 1 / 24
_PILOT_ROWS_FOR_COEFFICIENT = 15


def null_coef(loss: Loss, penalty: Penalty) -> Array:
    return penalty.clip(loss.null_coef() + neutral_coef(loss.design, loss.shape[1]))


def given_coef(loss: Loss, penalty: Penalty, start: Array) -> Array:
    coef = penalty.clip(loss.design.from_raw(centred_over_classes(start.copy(), penalty)))
    if not loss.design.has_intercept:
        coef[0] = 0.0
    return coef


def lead_in(loss: Loss, penalty: Penalty, point: Point, strength: float) -> list[float]:
    """Stronger penalties to pass through, where more columns would enter than the rows can tell apart."""
    entry = penalty.entry_strengths(point.gradient, loss.shape[1])[0]
    entry = np.sort(entry[(entry > strength) & (entry < np.inf)])
    if loss.shape[1] * len(entry) < loss.design.n_rows or entry[-1] < 100 * strength:
        return []
    first = entry[-1 - min(loss.design.n_rows // 20, len(entry) // 2)]
    return np.geomspace(first, strength, 2 + int(np.log(first / strength)))[:-1].tolist()


def first_point(loss: Loss, penalty: Penalty, start: Array | None, with_pilot: bool) -> Point:
    """The given start, or a fit to a sample of the rows, unless the model without slopes is better."""
    null = null_coef(loss, penalty)
    coef: Array | None
    if start is not None:
        coef = given_coef(loss, penalty, start)
    elif not with_pilot or (coef := _pilot(loss, penalty)) is None:
        return loss.evaluate(null)
    point = loss.evaluate(coef)
    value = point.loss + penalty.value(coef)
    weights = loss.likelihood.class_weights()
    weights = weights[weights > 0]
    if value <= weights @ np.log(weights.sum() / weights):  # the loss of the null model with no offset
        return point
    null_point = loss.evaluate(null)
    return point if value < null_point.loss + penalty.value(null) else null_point


def pilot_size(loss: Loss) -> float:
    """The rows in a sample that is worth fitting first, or 0."""
    n_rows, n_coef = loss.design.n_rows, loss.shape[0] * loss.shape[1]
    size = max(n_rows * _PILOT_SHARE, _PILOT_ROWS_FOR_COEFFICIENT * n_coef, min(n_rows / 8, 8000), 2000)
    return 0 if size > n_rows / 5 or pass_cost(loss) < SMALL_PASS else size


def _pilot(loss: Loss, penalty: Penalty) -> Array | None:
    n_rows, n_coef = loss.design.n_rows, loss.shape[0] * loss.shape[1]
    if loss.stand_in is not None:
        part, size = loss.stand_in, 10.0 * loss.stand_in.design.n_rows  # a pass is dear, so start closer
    elif not (size := pilot_size(loss)):
        return None
    else:
        sample = loss.sample(size, loss.likelihood.rarity())
        if not 0 < len(sample.rows) < n_rows / 3:
            return None
        part = loss.on_sample(sample)
    # There is no point in solving the sample more exactly than it resembles the whole.
    settings = Settings(tol=0.2 * (n_coef / size) ** 0.5, max_iter=30, rough=True)
    point = first_point(part, penalty, None, with_pilot=True)
    return minimise(part, penalty, point, choose_stepper(part, penalty), settings).coef


def centred_over_classes(coef: Array, penalty: Penalty) -> Array:
    """Make each row sum to zero over the classes wherever that does not raise the objective."""
    if coef.shape[1] > 1:
        is_free = (penalty.l1.ravel() == 0) & np.isinf(penalty.terms[LOWER:]).all(axis=0)
        coef -= coef.mean(axis=1, keepdims=True) * is_free[:, None]
    return coef
