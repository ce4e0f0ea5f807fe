"""What a fitted estimator can do, however it was fitted."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ogive.dask_types import is_collection
from ogive.engine import Array
from ogive.engine.prediction import log_probabilities, predict
from ogive.estimators.solving import to_engine_layout, to_user_layout
from ogive.inputs import Columns, Training, read_offset, read_predictors


class LinearClassifier(ClassifierMixin, BaseEstimator):
    coef_: Any
    intercept_: Any
    classes_: Array
    n_features_in_: int
    _columns: Columns

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The log-odds of `classes_[1]` for each row or, with more classes, a score for each class."""
        if is_collection(X):
            return self._lazily(self.decision_function, X, offset)
        scores = self._predict(X, offset)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The likeliest class of each row."""
        if is_collection(X):
            return self._lazily(self.predict, X, offset)
        scores = self._predict(X, offset)
        return self.classes_.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """The probability of each class, in the order of `classes_`."""
        if is_collection(X):
            return self._lazily(self.predict_proba, X, offset)
        return self._predict(X, offset, as_probabilities=True)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        """The logarithm of `predict_proba`, finite even where the probability rounds to zero."""
        if is_collection(X):
            return self._lazily(self.predict_log_proba, X, offset)
        return log_probabilities(self._predict(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that are predicted rightly."""
        if not is_collection(X):
            return super().score(X, y, sample_weight)
        from ogive.estimators.lazy import accuracy

        return accuracy(self.predict, X, y, sample_weight)

    @property
    def coef_names_(self) -> Array:
        """A name for each column of `coef_`, such as `age` or `sex[male]`."""
        check_is_fitted(self)
        return np.array(self._fitted_columns().coefficient_names(), dtype=object)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn model with the same predictions: a Pipeline if there are categories."""
        from ogive.estimators.conversion import to_sklearn

        check_is_fitted(self)
        return to_sklearn(self, self._dense_coef(), self._fitted_columns(), *self._strength())

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller after a lasso."""
        check_is_fitted(self)
        self.coef_ = scipy.sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        check_is_fitted(self)
        self.coef_ = self._dense_coef()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _strength(self) -> tuple[float, float]:
        """The C and l1_ratio of the fit."""
        raise NotImplementedError

    def _keep(self, X: Any, training: Training, coef: Array) -> None:
        if training.columns.names is not None or hasattr(self, "feature_names_in_"):
            # The empty frame that describes a Dask frame has its names, and costs no pass.
            validate_data(self, X._meta if is_collection(X) else X, skip_check_array=True)
        self._columns, self.n_features_in_ = training.columns, training.columns.count
        self.classes_ = training.outcome.classes
        self.coef_, self.intercept_ = to_user_layout(coef, training.columns)

    def _dense_coef(self) -> Array:
        return self.coef_.toarray() if hasattr(self.coef_, "toarray") else np.asarray(self.coef_)

    def _fitted_columns(self) -> Columns:
        """Coefficients that were set by hand, or cut down by hand, describe plain numeric columns."""
        columns, count = self.__dict__.get("_columns"), np.shape(self.coef_)[1]
        return columns if columns and (columns.levels or columns.count == count) else Columns(count)

    def _lazily(self, method: Any, X: Any, offset: Any) -> Any:
        from ogive.estimators.lazy import lazily

        check_is_fitted(self, "coef_")
        nothing: Array = np.empty((0, len(self.classes_)))
        if method == self.predict:
            nothing = self.classes_[:0]
        elif method == self.decision_function and len(self.classes_) == 2:
            nothing = np.empty(0)
        return lazily(method, X, offset, nothing)

    def _predict(self, X: Any, offset: Any, as_probabilities: bool = False) -> Array:
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")
        columns = self._fitted_columns()
        if hasattr(X, "columns") or "feature_names_in_" in self.__dict__:
            validate_data(self, X, skip_check_array=True, reset=False, ensure_2d=False)
        predictors = read_predictors(X, columns)
        self._require_same_columns(predictors.columns, columns)
        # The padding is the zero coefficient of every unseen level.
        coef = to_engine_layout(self._dense_coef(), self.intercept_, columns, padding=bool(columns.levels))
        offset = read_offset(offset, predictors.n_rows, coef.shape[1])
        with columns.naming_bad_values():
            return predict(predictors.design(centred=False), coef, offset, as_probabilities)

    def _require_same_columns(self, given: Columns, fitted: Columns) -> None:
        if given.count != fitted.count:
            raise ValueError(
                f"X has {given.count} features, but {type(self).__name__} is expecting {fitted.count} "
                "features as input."
            )
        # scikit-learn compares names only if they are strings.
        if (
            given.names
            and fitted.names
            and given.names != fitted.names
            and set(given.names) == set(fitted.names)
        ):
            raise ValueError(
                f"X has the columns of training in another order. Put them in the order {fitted.names}."
            )
