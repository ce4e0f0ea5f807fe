"""Lasso, elastic net, factors, bounds and paths, against R and against the optimality conditions."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import log_loss, optimality_error, scores_of, simulate
from shared_data import case_names, needs_shared, reference_case

from ogive import LogisticRegression, regularization_path


@needs_shared
@pytest.mark.parametrize("name", case_names("*penalized_*"))
def test_against_glmnet(name):
    case, data = reference_case(name)
    settings, results = case["settings"], case["results"]
    X, y = data[case["terms"][1:]].to_numpy(), data[case["target"]].to_numpy()
    y = (y == case["event"]).astype(int) if case["event"] else np.unique(y, return_inverse=True)[1]
    factors, alpha, lowest = settings["penalty_factor_rescaled"], settings["alpha"], settings["lower_limit"]
    options = {
        "l1_ratio": alpha,
        "standardize": settings["standardize"],
        "penalty_factor": factors,
        "bounds": (lowest, None),
    }
    Cs = 1 / (len(y) * np.array(settings["lambda"]))
    path = regularization_path(X, y, Cs, tol=1e-8, **options)
    for index, C in enumerate(Cs):
        model = LogisticRegression(C=C, **options).fit(X, y)
        scaled = model.coef_ * (X.std(axis=0) if settings["standardize"] else 1)
        penalty = np.sum(np.array(factors or 1) * (alpha * np.abs(scaled) + (1 - alpha) / 2 * scaled**2))
        objective = (log_loss(scores_of(model, X), y) + penalty / C) / len(y)
        assert objective == pytest.approx(results["objective"][index], rel=1e-8)
        expected = np.atleast_2d(results["coef"][index])
        assert_array_equal(model.coef_ == 0, expected[:, 1:] == 0)
        assert_allclose(np.column_stack((model.intercept_, model.coef_)), expected, atol=1e-5)
        assert_allclose(np.column_stack((path.intercept[index], path.coef[index])), expected, atol=1e-5)


def text_like(n, p, classes):
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((n, p), density=30 / p, format="csr", rng=random)
    X = scipy.sparse.hstack((2020 + random.standard_normal((n, 1)), X), format="csr")
    scores = X[:, 1:] @ random.standard_normal((p, classes))
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


PROBLEMS = {
    "small": lambda classes: simulate(200, 8, classes),
    "tall": lambda classes: simulate(30_000, 40, classes),
    "wide": lambda classes: simulate(80, 3000, classes),
    "square": lambda classes: simulate(700, 600, classes, correlation=0.8),
    "sparse": lambda classes: text_like(2500, 4000, classes),
}


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("l1_ratio", "lowest"), [(1.0, -np.inf), (0.3, -np.inf), (0.0, -np.inf), (1.0, 0), (0.0, -0.01)]
)
def test_optimality_conditions(problem, classes, l1_ratio, lowest):
    X, y = PROBLEMS[problem](classes)
    plain = X.toarray() if scipy.sparse.issparse(X) else X
    model = LogisticRegression(l1_ratio=l1_ratio, bounds=(lowest, None), tol=1e-7).fit(X, y)
    assert optimality_error(model, plain, y, l1_ratio, 1 - l1_ratio, bounds=(lowest, np.inf)) < 1e-6


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("classes", [2, 3])
def test_every_fit_of_a_path_is_optimal(problem, classes):
    X, y = PROBLEMS[problem](classes)
    plain = X.toarray() if scipy.sparse.issparse(X) else X
    path = regularization_path(X, y, Cs=25, span=20, tol=1e-7)
    assert path.coef.shape == (25, 1 if classes == 2 else classes, X.shape[1])
    assert not path.coef[0].any() and path.coef[1].any()
    assert path.Cs[-1] / path.Cs[0] == pytest.approx(20)
    for C, coef, intercept in zip(path.Cs, path.coef, path.intercept, strict=True):
        assert (
            optimality_error(SimpleNamespace(coef_=coef, intercept_=intercept), plain, y, 1 / C, 0.0) < 1e-6
        )


@pytest.mark.parametrize("shape", [(1500, 40), (60, 400)], ids=["tall", "wide"])
@pytest.mark.parametrize("classes", [2, 3, 4])
def test_a_lasso_that_raw_units_make_very_weak(shape, classes):
    X, y = simulate(*shape, classes)
    X[:, 1] = X[:, 2]
    X *= np.geomspace(1e-2, 1e4, shape[1])
    assert optimality_error(LogisticRegression(l1_ratio=1.0).fit(X, y), X, y, 1.0, 0.0) < 1e-5


def test_grid_starts_where_the_first_penalised_column_enters():
    X, y = simulate(300, 6)
    options = {"penalty_factor": [0, 1, 1, 2, 1, 1], "standardize": True, "l1_ratio": 0.5}
    first = regularization_path(X * 7, y, Cs=5, **options).Cs[0]
    assert not LogisticRegression(C=first, **options).fit(X * 7, y).coef_[0, 1:].any()
    assert LogisticRegression(C=first * 1.001, **options).fit(X * 7, y).coef_[0, 1:].any()


def test_given_values_keep_their_order():
    X, y = simulate(200, 5)
    path = regularization_path(X, y, Cs=[1.0, 0.05, 10.0, 0.05])
    for C, coef in zip([1.0, 0.05, 10.0, 0.05], path.coef, strict=True):
        assert_allclose(coef, LogisticRegression(C=C, l1_ratio=1).fit(X, y).coef_, atol=1e-7)


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
def test_standardize_equals_scaling_by_hand(store):
    X, y = simulate(300, 4)
    X, weights = X * [1e-4, 1, 1e5, 0] + [0, 1e4, 0, 3], np.arange(300) % 4
    spread = np.sqrt(np.cov(X.T, fweights=weights, ddof=0).diagonal()) + np.array([0, 0, 0, 1])
    model = LogisticRegression(C=0.1, l1_ratio=0.5, standardize=True).fit(store(X), y, weights)
    by_hand = LogisticRegression(C=0.1, l1_ratio=0.5).fit(X / spread, y, weights)
    assert_allclose(model.coef_ * spread, by_hand.coef_, atol=1e-7)


@pytest.mark.parametrize(
    "bounds",
    [
        {"a": (0.5, None), "b": (None, -0.25)},
        [(0.5, None), (None, -0.25)],
        np.array([[0.5, np.inf], [-np.inf, -0.25]]),
        ([0.5, -np.inf], [np.inf, -0.25]),
    ],
)
def test_forms_of_bounds(bounds):
    X, y = simulate(200, 2, signal=0.0)
    model = LogisticRegression(bounds=bounds).fit(pd.DataFrame(X, columns=["a", "b"]), y)
    assert model.coef_.tolist() == [[0.5, -0.25]]


def test_options_by_name_cover_every_level_of_a_column():
    X, y = simulate(300, 2)
    frame = pd.DataFrame({"g": np.array(list("uvw"))[np.arange(300) % 3], "a": X[:, 0], "b": X[:, 1]})
    plain = np.column_stack((np.eye(3)[np.arange(300) % 3], X))
    model = LogisticRegression(C=0.5, penalty_factor={"g": 9.0, "b": 0.0}, bounds={"g": (0, None)}).fit(
        frame, y
    )
    l2, lower = np.array([9, 9, 9, 1, 0]) / 0.5, np.array([0, 0, 0, -np.inf, -np.inf])
    assert optimality_error(model, plain, y, 0.0, l2, bounds=(lower, np.inf)) < 1e-8


def test_a_million_sparse_columns():
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((20_000, 10**6), density=1e-5, format="csr", rng=random)
    y = random.integers(2, size=20_000)
    model = LogisticRegression().fit(X, y)
    assert_allclose(model.coef_[0], X.T @ (y - model.predict_proba(X)[:, 1]), atol=1e-5)
