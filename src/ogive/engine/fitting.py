"""The engine's front door: fit one penalty, or a path of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.direct import descend_directly, suits_direct
from ogive.engine.extremes import EXTREME, taming_scale
from ogive.engine.likelihoods import Multinomial
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.rounding import descend_on_rounded
from ogive.engine.row_space import RowSpace, suits_row_space
from ogive.engine.solvers.newton import Descent, Settings
from ogive.engine.solvers.path import follow_path
from ogive.engine.solvers.quasi_newton import pass_cost
from ogive.engine.solvers.working_set import follow_on_working_sets, needs_working_set
from ogive.engine.starts import SMALL_PASS, centred_over_classes, first_point, given_coef, lead_in, null_coef
from ogive.engine.threads import own_threads

_DEFAULTS = Settings()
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
    if pass_cost(loss) < SMALL_PASS and not settings.rough and settings.tol <= _DEFAULTS.tol:
        tol = min(settings.tol, 1e-7 if len(strengths) <= 10 or pass_cost(loss) < SMALL_PASS / 3 else 1e-5)
        settings = Settings(tol, settings.max_iter, settings.watch)
    # Overflow in a trial step is expected, and the results are checked.
    with np.errstate(all="ignore"):
        class_weights = loss.likelihood.class_weights()
        if loss.design.has_intercept and not all(class_weights.tolist()):
            with own_threads():
                return _fit_present_classes(loss, penalty, strengths, settings, class_weights > 0)
        fits = [
            Fit(centred_over_classes(loss.design.to_raw(each.coef), penalty), each.n_iter, True)
            for each in _take_fast_lane(loss, penalty, strengths, settings, start)
        ]
        if rest := strengths[len(fits) :]:
            with own_threads():
                start = fits[-1].coef if fits else start
                fits += _fit_in_row_space(loss, penalty, rest, settings, start) or _fit_all_classes(
                    loss, penalty, rest, settings, start
                )
        return fits


def require_finite(low: Array, high: Array) -> None:
    """Raise for the first column whose range is not finite."""
    bad = np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))
    if len(bad):
        raise NonFiniteColumnError(int(bad[0]), bool(np.isnan(low[bad[0]])))


def _take_fast_lane(
    loss: Loss, penalty: Penalty, strengths: Sequence[float], settings: Settings, start: Array | None
) -> list[Descent]:
    """The first fits, if the problem is small or of middling size, and until one proves hard."""
    if not penalty.is_smooth and needs_working_set(loss, penalty, len(strengths)):
        return []
    if not suits_direct(loss, penalty, settings, loss.shape[0], len(strengths)):
        with own_threads():
            return descend_on_rounded(loss, penalty, strengths, start, settings)
    coef = null_coef(loss, penalty) if start is None else given_coef(loss, penalty, start)
    return descend_directly(loss, penalty, strengths, coef, settings)


def _fit_in_row_space(
    loss: Loss, penalty: Penalty, strengths: Sequence[float], settings: Settings, start: Array | None
) -> list[Fit]:
    if not (suits_row_space(loss, penalty, len(strengths)) and (rows := RowSpace(loss, penalty)).is_exact):
        return []
    fits = fit_path(
        rows.narrow, rows.unit, strengths, settings, None if start is None else rows.narrowed(start)
    )
    coefs = rows.widened([each.coef for each in fits])
    return [replace(each, coef=coef) for each, coef in zip(fits, coefs, strict=True)]


def _fit_all_classes(
    loss: Loss, penalty: Penalty, strengths: Sequence[float], settings: Settings, start: Array | None
) -> list[Fit]:
    in_working_sets = not penalty.is_smooth and needs_working_set(loss, penalty, len(strengths))
    point = first_point(loss, penalty.times(strengths[0]), start, with_pilot=not in_working_sets)
    scale = _rescuing_scale(loss, penalty.times(strengths[-1]), point)
    if scale is not None:
        divided = loss.on_design(loss.design.divided(scale))
        fits = _fit_all_classes(divided, penalty.for_divided(scale), strengths, settings, None)
        return [replace(each, coef=each.coef / np.append(1.0, scale)[:, None]) for each in fits]
    if not penalty.is_smooth and (stronger := lead_in(loss, penalty, point, strengths[0])):
        *_, (coef, _, _) = _follow(
            loss, penalty, stronger, point, Settings(tol=0.01, rough=True), in_working_sets
        )
        point = loss.evaluate(loss.design.from_raw(coef))
    results = _follow(loss, penalty, strengths, point, settings, in_working_sets)
    return [Fit(centred_over_classes(coef, penalty), n_iter, done) for coef, n_iter, done in results]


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
