"""Fits whose objective may have no minimum, since the penalty leaves some coefficients free."""

import warnings
from collections.abc import Sequence

import numpy as np

from ogive.engine import Array, Fit, Loss, Penalty, Settings, fit
from ogive.engine.partitions import PartitionedLoss
from ogive.inputs import Training
from ogive.separability import (
    Separation,
    SeparationUndecidedError,
    find_separation,
    fit_overlapping,
    fit_unpenalised,
)
from ogive.separability.free_columns import find_free_separation
from ogive.separability.result import UNDECIDED
from ogive.separability.warning import SeparationWarning

_FAR = (
    "The coefficients returned are large enough to predict as that limit does, but their size means nothing."
)
_NO_LIMIT = "Its limit cannot be fitted over partitions."
_RESTRAIN = "Penalise those columns, with a finite C and a penalty_factor above 0, or bound both their sides."


def solve_with_free_columns(
    training: Training, penalty: Penalty, settings: Settings, start: Array | None
) -> Fit:
    if penalty.is_smooth and not penalty.l2.any():
        return _solve_unpenalised(training, settings, start)
    fits = limits_if_separated(training, training.loss, penalty, [1.0], settings)
    return fits[0] if fits else fit(training.loss, penalty, settings, start)


def _solve_unpenalised(training: Training, settings: Settings, start: Array | None) -> Fit:
    loss = training.loss
    if isinstance(loss, PartitionedLoss):
        if (found := find_separation(loss)).separated:
            raise ValueError(f"{_named(found, training)} {_NO_LIMIT} Use a finite C.")
        result = fit_overlapping(loss, found, settings, start)
    else:
        result = fit_unpenalised(loss, settings, start)
    if result.separation.separated:
        remedy = "Use a finite C, or ogive.fit for Firth's method."
        _warn(f"{_named(result.separation, training)} {_FAR} {remedy}")
    elif result.separation.kind == UNDECIDED:
        _warn(f"{result.separation} Use a finite C.")
    return Fit(result.coef, result.n_iter, result.converged)


def limits_if_separated(
    training: Training, loss: Loss, penalty: Penalty, Cs: Array | Sequence[float], settings: Settings
) -> list[Fit] | None:
    """Fits of `penalty` divided by each C to the rows of `loss`, unless they have an ordinary minimum."""
    try:
        found = find_free_separation(loss, penalty)
    except SeparationUndecidedError as error:
        _warn(f"The unpenalised columns may separate the classes, since {error.reason}. {_RESTRAIN}")
        return None
    if found is None:
        return None
    finding = str(_named(found.separation, training))
    if found.strict is None:
        raise ValueError(f"{finding} {_NO_LIMIT} {_RESTRAIN}")
    where = "" if loss is training.loss else "This concerns the training rows of a fold. "
    _warn(f"{finding} {where}{_FAR} {_RESTRAIN}")
    return found.fit_path(Cs, settings)


def _named(separation: Separation, training: Training) -> Separation:
    columns = training.columns
    places = columns.to_user_order(np.arange(training.loss.design.n_columns))
    return separation.named(columns.coefficient_names(), list(training.outcome.classes), places)


def _warn(message: str) -> None:
    warnings.warn(message, SeparationWarning, stacklevel=6)
