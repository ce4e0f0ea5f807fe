"""Calls other than a plain fit, with scikit-learn at its default tolerances."""

import importlib

from benchmarks.datasets import gaussian
from benchmarks.workloads import Workload


def cross_validation(module, **settings):
    def tool(data, _):
        model = importlib.import_module(module).LogisticRegressionCV(
            Cs=10, cv=5, scoring="neg_log_loss", **settings
        )
        return lambda: model.fit(*data)

    return tool


def predict_proba(module, n_rows):
    def tool(data, _):
        X, y = data
        model, rows = importlib.import_module(module).LogisticRegression().fit(X[:2000], y[:2000]), X[:n_rows]
        return lambda: model.predict_proba(rows)

    return tool


def scoring(name, target, n_rows):
    tools = {
        "ogive": predict_proba("ogive", n_rows),
        "scikit-learn": predict_proba("sklearn.linear_model", n_rows),
    }
    return Workload(name, target, lambda: gaussian(max(n_rows, 2000), 50), tools)


WORKLOADS = [
    Workload(
        "calls: LogisticRegressionCV, 100k x 50",
        5,
        lambda: gaussian(100_000, 50, 0.5),
        {"ogive": cross_validation("ogive")}
        | {
            solver: cross_validation("sklearn.linear_model", solver=solver)
            for solver in ("newton-cholesky", "lbfgs")
        },
    ),
    scoring("calls: predict_proba, 1 x 50", 5, 1),
    scoring("calls: predict_proba, 1M x 50", 2, 10**6),
]
