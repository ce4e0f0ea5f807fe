"""Each shape that has a faster route of its own, on easy data and on data that must turn it back."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import newton_probabilities, optimality_error, simulate
from threadpoolctl import threadpool_limits

from ogive import LogisticRegression, regularization_path


def with_twin(X):
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    return X * 1e3


def with_repeated_rows(X):
    X[-5:] = X[:5]
    return X


def with_huge_column(X):
    X[:, 0] *= 1e7
    return X


CHANGES = {
    "plain": lambda X: X,
    "centred": lambda X: X - X.mean(axis=0),
    "shifted": lambda X: X + 2000.0,
    "twin": with_twin,
    "repeated rows": with_repeated_rows,
    "huge column": with_huge_column,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("classes", "intercept"), [(2, True), (2, False), (3, True)])
def test_wide_ridge(change, classes, intercept):
    X, y = simulate(40, 300, classes)
    X, factors = CHANGES[change](X), np.linspace(0.5, 2, 300)
    model = LogisticRegression(fit_intercept=intercept, penalty_factor=factors).fit(X, y)
    assert optimality_error(model, X, y, 0.0, factors) < 1e-5


@pytest.mark.parametrize("change", ["shifted", "twin"])
@pytest.mark.parametrize("shape", [(8000, 200), (2500, 850)], ids=["rounded", "coarse"])
def test_middling_ridge(shape, change):
    X, y = simulate(*shape, correlation=0.05)
    X = CHANGES[change](X)
    model = LogisticRegression().fit(X, y)
    assert optimality_error(model, X, y, 0.0, 1.0) < 1e-5
    if shape[1] < 300:
        assert_allclose(model.predict_proba(X)[:, 1], newton_probabilities(X, y, C=1.0), atol=1e-5)


@pytest.mark.parametrize("change", ["shifted", "twin"])
def test_a_path_that_two_threads_share(change):
    X, y = simulate(8000, 60)
    X = CHANGES[change](X)
    path = regularization_path(X, y, 31, span=100)
    for C, coef, intercept in zip(path.Cs, path.coef, path.intercept, strict=True):
        assert optimality_error(SimpleNamespace(coef_=coef, intercept_=intercept), X, y, 1 / C, 0.0) < 1e-4
    with threadpool_limits(1):
        assert_array_equal(regularization_path(X, y, 31, span=100).coef, path.coef)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_lasso_on_a_singular_face(classes):
    X, y = simulate(300, 4, classes, signal=2)
    X = np.column_stack((X, X[:, 0], X[:, 1] + X[:, 2], np.eye(3)[np.digitize(X[:, 3], [-0.5, 0.5])]))
    for C in (0.05, 1.0, 100.0):
        assert optimality_error(LogisticRegression(C=C, l1_ratio=1.0).fit(X, y), X, y, 1 / C, 0.0) < 1e-6


@pytest.mark.parametrize(
    ("classes", "l1_ratio", "bounds"), [(2, 1.0, (-np.inf, np.inf)), (4, 0.0, (-0.2, 0.3))]
)
def test_raw_columns_without_an_intercept(classes, l1_ratio, bounds):
    X, y = simulate(300, 20, classes, correlation=0.99)
    X = (X + 100) * np.geomspace(1e-4, 1e4, 20)
    # Showing progress takes the general loop.
    model = LogisticRegression(C=10, l1_ratio=l1_ratio, bounds=bounds, fit_intercept=False, verbose=1).fit(
        X, y
    )
    assert optimality_error(model, X, y, l1_ratio / 10, (1 - l1_ratio) / 10, bounds=bounds) < 1e-6
