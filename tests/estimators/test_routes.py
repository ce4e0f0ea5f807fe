"""Each shape that has a faster route of its own, on easy data and on data that must turn it back."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import log_loss, newton_probabilities, optimality_error, simulate
from threadpoolctl import threadpool_limits

from ogive import LogisticRegression, regularization_path
from ogive.engine import Binomial, Dense, Loss, Penalty, fit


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


@pytest.mark.parametrize("scale", [1e6, 1e7, 1e8])
@pytest.mark.parametrize("settings", [{"l1_ratio": 1.0}, {"bounds": (-5, 5)}], ids=str)
@pytest.mark.parametrize("n_idle", [0, 3100])
def test_only_the_difference_of_two_huge_columns_matters(scale, settings, n_idle):
    small, y = simulate(1000, 3, signal=2, correlation=0)
    start = np.round(scale * small[:, 2])
    X = np.column_stack((start + small[:, 0], start, small[:, 1]))
    if n_idle:
        X = scipy.sparse.hstack(
            (scipy.sparse.csr_array(X), scipy.sparse.csr_array((1000, n_idle))), format="csr"
        )
    model = LogisticRegression(C=1e6, **settings).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], newton_probabilities(small, y), atol=1e-4)


@pytest.mark.parametrize(("shift", "scale"), [(1e8, 1.0), (0.0, 1e-50)])
def test_a_wide_sparse_lasso_keeps_a_column_that_float32_would_lose(shift, scale):
    z, y = simulate(500, 1, signal=3)
    noise = scipy.sparse.random_array((500, 3500), density=0.002, rng=np.random.default_rng(0))
    X = scipy.sparse.hstack((scipy.sparse.csr_array(shift + scale * z), noise), format="csr")
    factors = np.append(1e-6 * scale, np.full(3500, 1e3))
    model = LogisticRegression(l1_ratio=1.0, penalty_factor=factors).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], newton_probabilities(z, y), atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_path_is_never_worse_than_no_slopes(seed):
    X, y = simulate(300, 5, classes=3, seed=seed)
    X[7, 0] = 1e30
    path, rest = regularization_path(X, y, np.geomspace(1e-3, 1, 25), l1_ratio=0.0), np.arange(300) != 7
    for coef, intercept in zip(path.coef, path.intercept, strict=True):
        assert log_loss(X[rest] @ coef.T + intercept, y[rest]) < 300 * np.log(3)


def test_a_wide_ridge_starts_warm():
    X, y = simulate(60, 600)
    model = LogisticRegression(warm_start=True).fit(X + 50, y)
    cold = model.n_iter_[0]
    assert model.fit(X + 50, y).n_iter_[0] < cold / 2


def test_an_intercept_alone_on_many_rows():
    y = np.arange(1_000_000) % 4 == 0
    found = fit(Loss(Dense(np.empty((len(y), 0))), Binomial(y)), Penalty.none(0))
    assert_allclose(found.coef, [[np.log(1 / 3)]])
