"""The estimator for one penalty."""

import warnings
from typing import Any, Self

import numpy as np

from ogive.engine import Array
from ogive.estimators.linear_classifier import LinearClassifier
from ogive.estimators.parameters import check_parameters, is_unset, make_net, make_settings, named_l1_ratio
from ogive.estimators.solving import solve, thread_limit, to_engine_layout
from ogive.inputs import Training, read_training


class LogisticRegression(LinearClassifier):
    """Binary or multinomial logistic regression: a drop-in for scikit-learn's that reaches the optimum.

    It minimises `C * sum(weight * log_loss) + l1_ratio * |W|_1 + (1 - l1_ratio) / 2 * |W|^2`, with a
    free intercept. X may be an array, a SciPy sparse matrix, or a pandas or Polars frame, in which a
    text or categorical column gets one coefficient for each level. A Dask array or frame stays on its
    workers, and its predictions are lazy.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        The older way to choose the penalty. If given, it overrides `l1_ratio`, and None overrides `C`.
    C : float, default=1.0
        The inverse of the penalty's strength. `numpy.inf` means no penalty.
    alpha : float, default=1.0
        The penalty's strength, `1 / C`; 0 means no penalty. Of the two, the one that is not 1 counts.
    l1_ratio : float, default=0.0
        From 0 (ridge) to 1 (lasso).
    tol : float, default=1e-4
        The fit ends within `tol` squared of the optimal objective, relatively, once the rows' scores
        have also settled.
    fit_intercept : bool, default=True
        Whether to add a constant to the scores. It is never penalised.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights. "balanced" gives every class the same total weight.
    max_iter : int, default=100
        The most Newton iterations, for each working set of a lasso.
        A fit that stops short issues a `ConvergenceWarning`.
    verbose : int, default=0
        If positive, print a line for each iteration.
    warm_start : bool, default=False
        Start from the previous fit.
    n_jobs : int, optional
        The most threads to use. By default, as many as the process's thread limits allow.
    standardize : bool, default=False
        Penalise the coefficients of the columns scaled to unit variance. `coef_` stays in X's units.
    penalty_factor : array or dict, optional
        Multiplies the penalty of each column; 0 leaves a column unpenalised.
    bounds : (lower, upper), array of such pairs, or dict of them, optional
        Limits on the coefficients; None means no limit. `(0, None)` makes all of them non-negative.
    solver, dual, intercept_scaling, random_state
        Accepted for compatibility. They have no effect, since every fit reaches the same optimum.

    Attributes
    ----------
    coef_ : array of shape (1, n_coefficients) for two classes, else (n_classes, n_coefficients)
    intercept_ : array of shape (1,) or (n_classes,)
    classes_, n_features_in_, feature_names_in_, n_iter_
        As in scikit-learn.
    converged_ : bool
        Whether the optimum was reached.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. `offset` is added to the scores: one number a row, or one for each class."""
        check_parameters(type(self).__name__, vars(self), LogisticRegression.__init__.__kwdefaults__)
        C, l1_ratio = self._strength()
        self._warn_of_overridden(C, l1_ratio)
        training = read_training(
            X, y, sample_weight, offset, self.class_weight, self.fit_intercept, allow_partitions=True
        )
        net = make_net(training.columns, l1_ratio, self.standardize, self.penalty_factor, self.bounds)
        settings = make_settings(self.tol, self.max_iter, self.verbose)
        with thread_limit(self.n_jobs):
            result = solve(training, net, C, settings, self._start(training))
        self._keep(X, training, result.coef)
        self.n_iter_ = np.array([result.n_iter], dtype=np.int32)
        self.converged_ = result.converged
        return self

    def _strength(self) -> tuple[float, float]:
        named = named_l1_ratio(self.penalty, self.l1_ratio is not None)
        C = np.inf if self.penalty is None else self._given_C()
        return C, (self.l1_ratio or 0.0) if named is None else named

    def _given_C(self) -> float:
        if is_unset(self.C, 1):
            return 1 / self.alpha if self.alpha else np.inf
        if self.alpha != 1:
            raise ValueError("You must set either 'alpha' or 'C', which is 1 / alpha, but not both.")
        return self.C

    def _warn_of_overridden(self, C: float, l1_ratio: float) -> None:
        if self.penalty is None and self._given_C() not in (C, 1):
            message = "Setting penalty=None will ignore the C parameter. Leave one of them out."
        elif self.l1_ratio is None or l1_ratio == self.l1_ratio:
            return
        elif 0 < self.l1_ratio < 1:
            message = (
                f"l1_ratio parameter is only used when penalty is 'elasticnet'. Got (penalty={self.penalty})"
            )
        else:
            message = (
                f"Inconsistent values: penalty={self.penalty} with l1_ratio={self.l1_ratio}. The penalty is "
                f"used; to say the same without this warning, give l1_ratio={l1_ratio} alone."
            )
        warnings.warn(message, stacklevel=3)

    def _start(self, training: Training) -> Array | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        slopes = self._dense_coef()
        if (slopes.shape[1] + 1, slopes.shape[0]) != training.loss.shape:
            return None
        return to_engine_layout(slopes, getattr(self, "intercept_", 0.0), training.columns)
