"""Scores the fits of one fold on its held-out rows."""

import inspect
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.metrics import brier_score_loss, get_scorer, make_scorer

from ogive.engine import Array, Fit
from ogive.engine.selection import held_out_losses
from ogive.estimators.logistic import LogisticRegression
from ogive.inputs import Training


class _FoldModel(LogisticRegression):
    """A scorer passes no offset, so the model that it sees carries its own."""

    held_out_offset: Array | None = None

    def _predict(self, X: Any, offset: Any, as_probabilities: bool = False) -> Array:
        return super()._predict(X, self.held_out_offset, as_probabilities)


class FoldScorer:
    """`parameters` go to the scorer, cut to the held-out rows where they have an entry for each row."""

    def __init__(self, scoring: Any, X: Any, training: Training, parameters: dict[str, Any]) -> None:
        self._X, self._training, self._parameters = X, training, parameters
        self._is_log_loss = scoring in (None, "neg_log_loss") and set(parameters) <= {"sample_weight"}
        self._scorer = get_scorer(scoring or "neg_log_loss")
        classes = training.outcome.classes
        if scoring == "neg_brier_score" and len(classes) == 2:  # it cannot guess the event among strings
            self._scorer = make_scorer(
                brier_score_loss,
                greater_is_better=False,
                response_method="predict_proba",
                pos_label=classes[1],
            )

    def __call__(self, fits: Sequence[Fit], rows: Array) -> Array:
        if self._is_log_loss:
            weights = self._parameters.get("sample_weight")
            weights = np.ones(len(rows)) if weights is None else np.asarray(weights, dtype=np.float64)[rows]
            return -held_out_losses(self._training.loss, fits, rows, weights)
        parameters = {name: self._cut(value, rows) for name, value in self._parameters.items()}
        try:
            return self._score(fits, rows, parameters)
        except ValueError:
            absent = self._rows_of_absent_classes(rows)
            if not len(absent) or not accepts_weights(self._scorer):
                raise
        # Many scorers need to see every class, and a row of zero weight shows one without counting.
        weights = np.append(parameters.get("sample_weight", np.ones(len(rows))), np.zeros(len(absent)))
        rows = np.append(rows, absent)
        parameters = {name: self._cut(value, rows) for name, value in self._parameters.items()}
        return self._score(fits, rows, parameters | {"sample_weight": weights})

    def _score(self, fits: Sequence[Fit], rows: Array, parameters: dict[str, Any]) -> Array:
        training, X, model = self._training, _take_rows(self._X, rows), _FoldModel()
        y = training.outcome.classes[training.outcome.codes[rows]]
        model.held_out_offset = None if training.loss.offset is None else training.loss.offset[rows]
        scores = []
        for each in fits:
            model._keep(X, training, each.coef)
            scores.append(self._scorer(model, X, y, **parameters))
        return np.array(scores, dtype=np.float64)

    def _cut(self, value: Any, rows: Array) -> Any:
        has_rows = np.shape(value)[:1] == self._training.outcome.codes.shape
        return np.asarray(value)[rows] if has_rows else value

    def _rows_of_absent_classes(self, rows: Array) -> Array:
        codes = self._training.outcome.codes
        classes, first_rows = np.unique(codes, return_index=True)
        return first_rows[~np.isin(classes, codes[rows])]


def accepts_weights(scorer: Any) -> bool:
    parameters = inspect.signature(scorer).parameters.values()
    return any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters)


def _take_rows(X: Any, rows: Array) -> Any:
    if hasattr(X, "columns"):
        return nw.from_native(X, eager_only=True)[rows].to_native()
    return X.tocsr()[rows] if scipy.sparse.issparse(X) else np.asarray(X)[rows]
