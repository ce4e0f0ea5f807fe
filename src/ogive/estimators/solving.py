"""Runs the engine for the estimators, and reports what went wrong in the user's terms."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn.exceptions import ConvergenceWarning

from ogive.engine import Array, ElasticNet, Fit, Loss, Settings, fit
from ogive.engine.fitting import require_finite
from ogive.engine.threads import at_most_threads
from ogive.inputs import Columns, Training


def thread_limit(n_jobs: int | None) -> Any:
    """As in joblib, -1 is every core and -2 all but one."""
    if n_jobs is None or n_jobs == -1:
        return nullcontext()
    return at_most_threads(n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs))


def solve(
    training: Training, net: ElasticNet, C: float, settings: Settings, start: Array | None = None
) -> Fit:
    loss = training.loss
    with training.columns.naming_bad_values():
        penalty = net.penalty(loss, C)
        if settings.max_iter == 0:
            require_finite(*loss.design.column_range())
            result = Fit(penalty.clip(np.zeros(loss.shape) if start is None else start), 0, False)
        elif np.inf == C or _has_free_columns(net):
            from ogive.estimators.separated import solve_with_free_columns

            result = solve_with_free_columns(training, penalty, settings, start)
        else:
            result = fit(loss, penalty, settings, start)
    warn_unless_converged([result], settings)
    return result


def solve_path(training: Training, loss: Loss, net: ElasticNet, Cs: Array, settings: Settings) -> list[Fit]:
    """`loss` is that of the training rows, or of a fold of them."""
    if _has_free_columns(net):
        from ogive.estimators.separated import limits_if_separated

        if fits := limits_if_separated(training, loss, net.penalty(loss), Cs, settings):
            return fits
    return net.fit_path(loss, Cs, settings)


def _has_free_columns(net: ElasticNet) -> bool:
    return net.factors is not None and not net.factors.all()


def warn_unless_converged(fits: Sequence[Fit], settings: Settings) -> None:
    failed = [each for each in fits if not each.converged]
    if not failed:
        return
    subject = "The fit" if len(fits) == 1 else f"{len(failed)} of {len(fits)} fits"
    if failed[0].n_iter >= settings.max_iter:
        cause = f"max_iter={settings.max_iter} was reached. Raise max_iter, or lower C"
    else:
        cause = (
            "rounding error stopped all progress. Lower C, or drop extreme values and nearly equal columns"
        )
    warnings.warn(f"{subject} did not converge to the optimum: {cause}.", ConvergenceWarning, stacklevel=4)


def to_user_layout(coef: Array, columns: Columns) -> tuple[Array, Array]:
    """The engine's coefficients as scikit-learn's `coef_` and `intercept_`."""
    return np.ascontiguousarray(columns.to_user_order(coef[1:]).T), coef[0].copy()


def to_engine_layout(slopes: Array, intercept: Any, columns: Columns, padding: int = 0) -> Array:
    coef = np.zeros((1 + slopes.shape[1] + padding, slopes.shape[0]))
    coef[0], coef[1 : 1 + slopes.shape[1]] = intercept, columns.to_design_order(slopes.T)
    return coef
