"""Builds the scikit-learn object that predicts as a fitted estimator does."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from ogive.engine import Array
from ogive.inputs import Columns


def to_sklearn(estimator: Any, coef: Array, columns: Columns, C: float, l1_ratio: float) -> Any:
    model = LogisticRegression(
        C=C,
        l1_ratio=l1_ratio,
        solver="saga" if l1_ratio > 0 else "lbfgs",
        **{name: getattr(estimator, name) for name in ("fit_intercept", "class_weight", "tol", "max_iter")},
    )
    model.classes_, model.intercept_ = estimator.classes_.copy(), np.array(estimator.intercept_)
    model.n_features_in_, model.n_iter_ = coef.shape[1], np.array([np.max(getattr(estimator, "n_iter_", 0))])
    if columns.levels:
        return _with_encoder(model, columns.to_design_order(coef.T), columns)
    model.coef_ = coef.copy()
    if hasattr(estimator, "feature_names_in_"):
        model.feature_names_in_ = estimator.feature_names_in_.copy()
    return model


def _with_encoder(model: LogisticRegression, slopes: Array, columns: Columns) -> Any:
    import pandas as pd
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import OneHotEncoder

    # The encoder wants its levels sorted.
    order, categories = [np.arange(len(columns.numeric))], []
    for levels in columns.levels.values():
        order.append(sum(map(len, order)) + np.argsort(levels))
        categories.append(np.sort(levels))
    model.coef_ = np.ascontiguousarray(slopes[np.concatenate(order)].T)
    one_row = [columns.levels[at][0] if at in columns.levels else 0.0 for at in range(columns.count)]
    encoder = ColumnTransformer(
        [
            ("numbers", "passthrough", columns.numeric.tolist()),
            (
                "categories",
                OneHotEncoder(categories=categories, handle_unknown="ignore"),
                list(columns.levels),
            ),
        ]
    )
    return Pipeline(
        [("encoder", encoder.fit(pd.DataFrame([one_row], columns=columns.names))), ("model", model)]
    )
