"""A fitted classifier, with its X and y."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from ogive.model.data.sources import as_frame
from ogive.model.errors import ModelError
from ogive.model.prediction.evaluation import Cases, Evaluation
from ogive.model.variables import Array, Coded, kind_of, level_text, read_column
from ogive.report.subjects.base import Column, Subject
from ogive.tables.errors import listed

_MOST_DENSE_CELLS = 200_000_000


class EstimatorSubject(Subject):
    """Any fitted classifier with `predict_proba`, a scikit-learn pipeline too."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        self.estimator, self.classes, self._y = estimator, _classes_of(estimator, X), y
        self.outcome = str(getattr(y, "name", None) or "")
        self._is_frame = hasattr(X, "columns")
        if scipy.sparse.issparse(X) and X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
            raise ModelError("X is too large to draw from. Give some of its rows, such as X[:1000].")
        X = X.toarray() if scipy.sparse.issparse(X) else X
        self._labels = list(X.columns) if self._is_frame else None
        frame = as_frame(X) if self._is_frame else pd.DataFrame(np.asarray(X), copy=False).add_prefix("x")
        self.kinds = {name: kind_of(frame[name]) for name in frame}
        self.values = {name: read_column(frame[name], kind) for name, kind in self.kinds.items()}
        self._frame, self.weights = frame, np.ones(len(frame))
        if frame.isna().any(axis=None):
            raise ModelError("X has missing values, which cannot be drawn. Give the complete rows.")

    def chances(self, values: Mapping[str, Column], n_rows: int) -> Array:
        frame = pd.DataFrame({name: self._as_given(name, values[name]) for name in self.kinds})
        X = frame.to_numpy() if self._labels is None else frame.set_axis(self._labels, axis=1)
        return self.estimator.predict_proba(X)

    def outcomes(self) -> tuple[Array, Array, Array]:
        return (
            np.arange(len(self.weights)),
            _class_numbers(self.classes, self._y, len(self.weights)),
            self.weights,
        )

    def _as_given(self, name: str, column: Column) -> Any:
        """Levels are text here, but the estimator knows them as they were."""
        own = self.values[name]
        if not isinstance(own, Coded):
            return column
        assert isinstance(column, Coded)
        example = np.zeros(len(own.levels), dtype=np.intp)
        example[own.codes] = np.arange(len(own))
        return self._frame[name].array.take(example[column.codes])


def evaluate_estimator(estimator: Any, X: Any, y: Any) -> Evaluation:
    classes, chances = _classes_of(estimator, X), estimator.predict_proba(X)
    cases = Cases(chances, _class_numbers(classes, y, len(chances)), np.ones(len(chances)))
    return Evaluation(classes, 0.5 if len(classes) == 2 else None, "the data given", 0.0, cases)


def _classes_of(estimator: Any, X: Any) -> tuple[Any, ...]:
    if not (hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_")):
        raise ModelError(
            f"Give a model from ogive.fit or a fitted estimator, not this {type(estimator).__name__}."
        )
    if X is None:
        raise ModelError("An estimator keeps no rows. Give X and y after it.")
    return tuple(np.asarray(estimator.classes_).tolist())


def _class_numbers(classes: tuple[Any, ...], y: Any, n_rows: int) -> Array:
    labels = np.ravel(np.asarray(y))
    if y is None or len(labels) != n_rows:
        raise ModelError(f"This figure needs y after X, with a class for each of the {n_rows:,} rows.")
    numbers = pd.Index(classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    if (numbers < 0).any():
        known = listed(list(map(level_text, classes)))
        raise ModelError(
            f"y has the value {labels[numbers < 0][0]}, but the estimator's classes are {known}."
        )
    return numbers
