"""What must not change a fit."""

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import optimality_error, simulate

from ogive import LogisticRegression

seeds = st.integers(0, 10**6)
problems = st.builds(simulate, st.integers(60, 300), st.integers(1, 8), st.integers(2, 3), seeds)
penalties = st.fixed_dictionaries(
    {
        "C": st.sampled_from([0.03, 1.0, 100.0]),
        "l1_ratio": st.sampled_from([0.0, 0.5, 1.0]),
        "standardize": st.booleans(),
    }
)
STORES = [
    np.asfortranarray,
    np.ndarray.tolist,
    pd.DataFrame,
    lambda X: pl.DataFrame(X, orient="row"),
    lambda X: X.astype(np.float32),
    lambda X: X.astype(np.int64),
    lambda X: X.astype(">f8"),
    scipy.sparse.csr_matrix,
    scipy.sparse.csc_array,
    scipy.sparse.lil_array,
    scipy.sparse.dok_array,
]


def probabilities(options, X, y, weights=None, at=None):
    return LogisticRegression(**options).fit(X, y, weights).predict_proba(X if at is None else at)


@given(problems, penalties, seeds)
def test_units(problem, options, seed):
    X, y = problem
    random, options = np.random.default_rng(seed), options | {"standardize": True}
    other = (X + random.uniform(-1e5, 1e5, X.shape[1])) * 10 ** random.uniform(-12, 12, X.shape[1])
    assert_allclose(probabilities(options, other, y), probabilities(options, X, y), atol=1e-7)


@given(problems, penalties, seeds)
def test_row_order(problem, options, seed):
    X, y = problem
    order = np.random.default_rng(seed).permutation(len(y))
    assert_allclose(probabilities(options, X[order], y[order], at=X), probabilities(options, X, y), atol=1e-7)


@given(problems, penalties)
def test_storage(problem, options):
    X, y = np.round(3 * problem[0]), problem[1]
    expected = probabilities(options, X, y)
    for store in STORES:
        assert_allclose(probabilities(options, store(X), y), expected, atol=1e-7)


@given(problems, penalties, seeds, st.sampled_from([None, "balanced", {0: 3.0}]))
def test_weights_equal_repeated_rows(problem, options, seed, class_weight):
    X, y = problem
    counts, options = (
        np.random.default_rng(seed).integers(4, size=len(y)),
        options | {"class_weight": class_weight},
    )
    counts[:3] = 1
    repeated = probabilities(options, X.repeat(counts, axis=0), y.repeat(counts), at=X)
    assert_allclose(probabilities(options, X, y, counts), repeated, atol=1e-7)


@given(problems, penalties, seeds, st.booleans())
def test_any_combination_is_optimal(problem, options, seed, fit_intercept):
    X, y = problem
    random = np.random.default_rng(seed)
    X = X * 10 ** random.uniform(-2, 2, X.shape[1]) + random.uniform(-5, 5, X.shape[1])
    weights, factors = random.random(len(y)), random.uniform(0.2, 3, X.shape[1])
    offset = random.standard_normal(len(y) if y.max() == 1 else (len(y), y.max() + 1))
    upper = np.where(random.random(X.shape[1]) < 0.2, random.uniform(-0.01, 0.1), np.inf)
    model = LogisticRegression(
        fit_intercept=fit_intercept, penalty_factor=factors, bounds=(None, upper), **options
    )
    model.fit(X, y, weights, offset)
    spread = (
        np.sqrt(np.atleast_2d(np.cov(X.T, aweights=weights, ddof=0)).diagonal())
        if options["standardize"]
        else 1
    )
    l1 = factors * spread * options["l1_ratio"] / options["C"]
    l2 = factors * spread**2 * (1 - options["l1_ratio"]) / options["C"]
    assert optimality_error(model, X, y, l1, l2, weights, offset, (-np.inf, upper)) < 1e-7
