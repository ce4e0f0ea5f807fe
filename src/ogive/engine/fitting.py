"""The engine's front door: fit one penalty, or a path of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs.cuts import neutral_coef
from ogive.engine.extremes import EXTREME, taming_scale
from ogive.engine.likelihoods import Multinomial
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import LOWER, Penalty
from ogive.engine.solvers.choice import choose_stepper
from ogive.engine.solvers.newton import Settings, minimise
from ogive.engine.solvers.path import follow_path
from ogive.engine.solvers.quasi_newton import pass_cost
from ogive.engine.solvers.working_set import follow_on_working_sets, needs_working_set
from ogive.engine.threads import own_threads

_DEFAULTS = Settings()
# Below this many multiply-adds a pass, the last digits cost next to nothing.
_SMALL_PASS = 1_000_000
_PILOT_SHARE = 1 / 24
_PILOT_ROWS_FOR_COEFFICIENT = 15
# The score that stands for a class with no weight: its probability is lost in rounding.
_ABSENT = -40.0


class NonFiniteColumnError(ValueError):
    """X holds NaN or infinity. The caller knows the column's name."""

    def __init__(self, column: int, is_nan: bool) -> None:
        super().__init__(column, is_nan)
        self.column, self.is_nan = column, is_nan


@dataclass(frozen=True)
class Fit:
    """`coef` applies to [1, X] as given, and has the shape (1 + n_columns, n_outputs)."""

    coef: Array
    n_iter: int
    converged: bool


def fit(loss: Loss, penalty: Penalty, settings: Settings = _DEFAULTS, start: Array | None = None) -> Fit:
    """Minimise the loss plus the penalty. `start` is shaped like `Fit.coef`.

    Without a penalty the engine cannot tell separated data, on which the objective has no minimum, from
    a solved problem; `ogive.separability` does.
    """
    return fit_path(loss, penalty, [1.0], settings, start)[0]


def fit_path(
    loss: Loss,
    penalty: Penalty,
    strengths: Sequence[float],
    settings: Settings = _DEFAULTS,
    start: Array | None = None,
) -> list[Fit]:
    """Fit several multiples of a penalty, strongest first, each from the fit before it."""
    if pass_cost(loss) < _SMALL_PASS and not settings.rough and settings.tol <= _DEFAULTS.tol:
        settings = replace(settings, tol=min(settings.tol, 1e-7))
    # Overflow in a trial step is expected, and the results are checked.
    with own_threads(), np.errstate(all="ignore"):
        is_present = loss.likelihood.class_weights() > 0
        if loss.design.has_intercept and not is_present.all():
            return _fit_present_classes(loss, penalty, strengths, settings, is_present)
        return _fit_all_classes(loss, penalty, strengths, settings, start)


def require_finite(low: Array, high: Array) -> None:
    """Raise for the first column whose range is not finite."""
    bad = np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))
    if len(bad):
        raise NonFiniteColumnError(int(bad[0]), bool(np.isnan(low[bad[0]])))


def _fit_all_classes(
    loss: Loss, penalty: Penalty, strengths: Sequence[float], settings: Settings, start: Array | None
) -> list[Fit]:
    in_working_sets = not penalty.is_smooth and needs_working_set(loss, penalty, len(strengths))
    point = _first_point(loss, penalty.times(strengths[0]), start, with_pilot=not in_working_sets)
    scale = _rescuing_scale(loss, penalty.times(strengths[-1]), point)
    if scale is not None:
        divided = loss.on_design(loss.design.divided(scale))
        fits = _fit_all_classes(divided, penalty.for_divided(scale), strengths, settings, None)
        return [replace(each, coef=each.coef / np.append(1.0, scale)[:, None]) for each in fits]
    if not penalty.is_smooth and (lead_in := _lead_in(loss, penalty, point, strengths[0])):
        *_, (coef, _, _) = _follow(
            loss, penalty, lead_in, point, Settings(tol=0.01, rough=True), in_working_sets
        )
        point = loss.evaluate(loss.design.from_raw(coef))
    results = _follow(loss, penalty, strengths, point, settings, in_working_sets)
    return [Fit(_centred_over_classes(coef, penalty), n_iter, done) for coef, n_iter, done in results]


def _follow(
    loss: Loss,
    penalty: Penalty,
    strengths: Sequence[float],
    point: Point,
    settings: Settings,
    in_working_sets: bool,
) -> Iterator[tuple[Array, int, bool]]:
    if in_working_sets:
        return follow_on_working_sets(loss, penalty, strengths, point, settings)
    descents = follow_path(loss, penalty, strengths, point, settings)
    return ((loss.design.to_raw(each.coef), each.n_iter, each.converged) for each in descents)


def _lead_in(loss: Loss, penalty: Penalty, point: Point, strength: float) -> list[float]:
    """Stronger penalties to pass through, where more columns would enter than the rows can tell apart."""
    entry = penalty.entry_strengths(point.gradient, loss.shape[1])[0]
    entry = np.sort(entry[(entry > strength) & (entry < np.inf)])
    if loss.shape[1] * len(entry) < loss.design.n_rows or entry[-1] < 100 * strength:
        return []
    first = entry[-1 - min(loss.design.n_rows // 20, len(entry) // 2)]
    return np.geomspace(first, strength, 2 + int(np.log(first / strength)))[:-1].tolist()


def _first_point(loss: Loss, penalty: Penalty, start: Array | None, with_pilot: bool) -> Point:
    """The given start, or a fit to a sample of the rows, unless the model without slopes is better."""
    null = penalty.clip(loss.null_coef() + neutral_coef(loss.design, loss.shape[1]))
    coef: Array | None
    if start is not None:
        coef = penalty.clip(loss.design.from_raw(_centred_over_classes(start.copy(), penalty)))
        if not loss.design.has_intercept:
            coef[0] = 0.0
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


def _pilot(loss: Loss, penalty: Penalty) -> Array | None:
    n_rows, n_coef = loss.design.n_rows, loss.shape[0] * loss.shape[1]
    size = max(n_rows * _PILOT_SHARE, _PILOT_ROWS_FOR_COEFFICIENT * n_coef, min(n_rows / 8, 8000), 2000)
    if loss.stand_in is not None:
        part, size = loss.stand_in, 10 * loss.stand_in.design.n_rows  # a pass is dear, so start closer
    elif size > n_rows / 5 or pass_cost(loss) < _SMALL_PASS:
        return None
    else:
        sample = loss.sample(size, loss.likelihood.rarity())
        if not 0 < len(sample.rows) < n_rows / 3:
            return None
        part = loss.on_sample(sample)
    # There is no point in solving the sample more exactly than it resembles the whole.
    settings = Settings(tol=0.2 * (n_coef / size) ** 0.5, max_iter=30, rough=True)
    point = _first_point(part, penalty, None, with_pilot=True)
    return minimise(part, penalty, point, choose_stepper(part, penalty), settings).coef


def _centred_over_classes(coef: Array, penalty: Penalty) -> Array:
    """Make each row sum to zero over the classes wherever that does not raise the objective."""
    if coef.shape[1] > 1:
        is_free = (penalty.l1.ravel() == 0) & np.isinf(penalty.terms[LOWER:]).all(axis=0)
        coef -= coef.mean(axis=1, keepdims=True) * is_free[:, None]
    return coef


def _fit_present_classes(
    loss: Loss, penalty: Penalty, strengths: Sequence[float], settings: Settings, is_present: Array
) -> list[Fit]:
    """A class with no weight has its intercept at minus infinity, and no effect on the others."""
    require_finite(*loss.design.column_range())
    blank = np.zeros(loss.shape)
    blank[0] = np.where(is_present, 0.0, _ABSENT) if loss.shape[1] > 1 else _ABSENT * (2 * is_present[0] - 1)
    if np.count_nonzero(is_present) < 2:
        return [Fit(penalty.clip(blank).copy(), 0, True) for _ in strengths]
    assert isinstance(loss.likelihood, Multinomial)
    renumbered = np.maximum(np.cumsum(is_present) - 1, 0)[loss.likelihood.y]
    likelihood = Multinomial(renumbered, int(is_present.sum()), loss.likelihood.weights)
    offset = None if loss.offset is None else loss.offset[:, is_present]
    fits = fit_path(Loss(loss.design, likelihood, offset), penalty, strengths, settings)
    for index, each in enumerate(fits):
        coef = penalty.clip(blank).copy()
        coef[0] += each.coef[0].min()
        coef[:, is_present] = each.coef
        fits[index] = replace(each, coef=coef)
    return fits


def _rescuing_scale(loss: Loss, penalty: Penalty, point: Point) -> Array | None:
    """Powers of two for the columns whose squares overflow or underflow, if there are any.

    The first pass doubles as the check of the input: such values, NaN and infinity all show in the gradient.
    """
    pull = np.abs(point.gradient[1:]) / point.loss
    if pull.max(initial=0.0) < EXTREME and not pull[pull < 1 / EXTREME].any():
        return None
    require_finite(*loss.design.column_range())
    size = np.maximum(loss.design.reach[1:], np.sqrt(penalty.l2[1:, 0]))
    return taming_scale(np.where(np.isfinite(size), size, 1.0))
