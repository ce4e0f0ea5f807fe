"""Runs the engine for the estimators, and reports what went wrong in the user's terms."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ogive.engine import Array, ElasticNet, Fit, Settings, fit, own_threads
from ogive.engine.fitting import require_finite
from ogive.engine.partitions import PartitionedLoss
from ogive.inputs import Columns, Training


def thread_limit(n_jobs: int | None) -> Any:
    return own_threads(n_jobs if n_jobs is not None and n_jobs > 0 else None)


def solve(
    training: Training, net: ElasticNet, C: float, settings: Settings, start: Array | None = None
) -> Fit:
    loss = training.loss
    with training.columns.naming_bad_values():
        penalty = net.penalty(loss, C)
        if settings.max_iter == 0:
            require_finite(*loss.design.column_range())
            result = Fit(penalty.clip(np.zeros(loss.shape) if start is None else start), 0, False)
        elif penalty.is_smooth and not penalty.l2.any():
            result = _solve_unpenalised(training, settings, start)
        else:
            result = fit(loss, penalty, settings, start)
    warn_unless_converged([result], settings)
    return result


def _solve_unpenalised(training: Training, settings: Settings, start: Array | None) -> Fit:
    from ogive.separability import Separation, fit_unpenalised
    from ogive.separability.warning import SeparationWarning

    loss, columns = training.loss, training.columns

    def named(separation: Separation) -> Separation:
        places = columns.to_user_order(np.arange(loss.design.n_columns))
        return separation.named(columns.coefficient_names(), list(training.outcome.classes), places)

    if isinstance(loss, PartitionedLoss):
        from ogive.separability.partitioned import find_partitioned_separation, fit_overlapping

        if (found := find_partitioned_separation(loss)).separated:
            raise ValueError(f"{named(found)} Its limit cannot be fitted over partitions. Use a finite C.")
        result = fit_overlapping(loss, found, settings, start)
    else:
        result = fit_unpenalised(loss, settings, start)
    if result.separation.separated:
        warnings.warn(
            f"{named(result.separation)} The coefficients returned are large enough to predict as that limit "
            "does, but their size means nothing. Use a finite C, or ogive.fit for Firth's method.",
            SeparationWarning,
            stacklevel=4,
        )
    return Fit(result.coef, result.n_iter, result.converged)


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
