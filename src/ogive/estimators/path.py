"""Fits for a whole sequence of penalties."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ogive.engine import Array, Fit
from ogive.estimators.parameters import check_parameters, make_net, make_settings
from ogive.estimators.solving import solve_path, warn_unless_converged
from ogive.inputs import Columns, read_training
from ogive.size_limit import require_room_for


@dataclass(frozen=True)
class RegularizationPath:
    """What `regularization_path` returns: M fits, each with K' lines of coefficients.

    K' is 1 for two classes, and otherwise the number of classes.

    Attributes
    ----------
    Cs : array of shape (M,)
    coef : array of shape (M, K', n_coefficients)
    intercept : array of shape (M, K')
    classes : array
        The sorted labels. With two, the coefficients are for the second.
    n_iter, converged : arrays of shape (M,)
    """

    Cs: Array
    coef: Array
    intercept: Array
    classes: Array
    n_iter: Array
    converged: Array
    columns: Columns

    @property
    def coef_names(self) -> list[str]:
        """A name for each coefficient, such as `age` or `sex[male]`."""
        return self.columns.coefficient_names()


def regularization_path(
    X: Any,
    y: Any,
    Cs: Any = 100,
    l1_ratio: float = 1.0,
    *,
    span: float | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    class_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    penalty_factor: Any = None,
    bounds: Any = None,
    tol: float = 1e-4,
    max_iter: int = 100,
    verbose: int = 0,
) -> RegularizationPath:
    """Fit `LogisticRegression` for many values of C, each from the fit before.

    `Cs` is the values, which keep their order, or a count. A count gives a grid that is even in
    logarithm and starts at the largest C with no penalised column in the model. It ends at `span`
    times that: by default 100 with more columns than rows, and otherwise 10,000. A ridge never
    empties the model, so below an `l1_ratio` of 0.1 the grid is stretched up to 100 times further.
    The other parameters are those of `LogisticRegression` and its `fit`.
    """
    check_parameters("regularization_path", locals())
    if span is not None and np.ndim(Cs):
        raise ValueError(
            "span shapes a grid that is taken from the data. Leave it out, or give Cs as a count."
        )
    training = read_training(X, y, sample_weight, offset, class_weight, fit_intercept, allow_partitions=True)
    require_room_for((len(Cs) if np.ndim(Cs) else int(Cs)) * prod(training.loss.shape))
    net = make_net(training.columns, l1_ratio or 0.0, standardize, penalty_factor, bounds)
    settings = make_settings(tol, max_iter, verbose)
    with training.columns.naming_bad_values():
        Cs = finite_Cs(Cs) if np.ndim(Cs) else net.grid(training.loss, Cs, span)
        fits = solve_path(training, training.loss, net, Cs, settings)
    warn_unless_converged(fits, settings)
    return RegularizationPath(
        Cs,
        *stacked(fits, training.columns),
        training.outcome.classes,
        np.array([each.n_iter for each in fits]),
        np.array([each.converged for each in fits]),
        training.columns,
    )


def finite_Cs(Cs: Any) -> Array:
    values = np.array(Cs, dtype=np.float64)
    if np.isinf(values).any():
        raise ValueError("Cs must be finite. For a fit with no penalty, use LogisticRegression(C=numpy.inf).")
    return values


def stacked(fits: list[Fit], columns: Columns) -> tuple[Array, Array]:
    """The slopes and the intercepts of several fits, in the user's layout."""
    slopes = np.empty((len(fits), *fits[0].coef[1:].T.shape))
    for line, each in zip(slopes, fits, strict=True):
        line[:] = columns.to_user_order(each.coef[1:]).T
    return slopes, np.array([each.coef[0] for each in fits])
