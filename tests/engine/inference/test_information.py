"""Redundant columns, covariances and leverages, against QR, statsmodels and closed forms."""

import numpy as np
import pytest
import scipy.sparse
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from reference_designs import standard_errors
from scipy.special import expit

from ogive.engine import Binomial, Dense, Loss, Multinomial, Stacked
from ogive.engine.inference import Information, Profile, from_baseline, redundant_columns

seeds = st.integers(0, 10**6)


@given(seeds, st.sampled_from([4, 60]))
def test_redundant_columns_are_those_that_add_no_rank(seed, n_rows):
    random = np.random.default_rng(seed)
    X = random.integers(-3, 4, (n_rows, 9)).astype(float)
    for column in random.choice(9, 3):
        X[:, column] = X @ (random.integers(-2, 3, 9) * (random.random(9) < 0.3)) + random.integers(2)
    weights, order = np.append(1.0, random.choice([0, 1e-9, 1, 1e9], n_rows - 1)), random.permutation(9)
    Z = np.column_stack((np.ones(n_rows), X[:, order]))[weights > 0]
    want = sorted(order[np.diff([np.linalg.matrix_rank(Z[:, : end + 1]) for end in range(10)]) == 0])
    units = 10 ** random.uniform(-8, 8, 9)
    designs = [Dense(each, weights=weights) for each in (X * units, X * units**22, (X + 1.7e9) * units)]
    for design in (*designs, Stacked.from_sparse(scipy.sparse.csr_array(X * units))):
        assert redundant_columns(design, weights, order).tolist() == want


def test_powers_of_a_year_are_not_redundant():
    year = np.arange(1990.0, 2025.0)
    assert not len(redundant_columns(Dense(year[:, None] ** [1, 2, 3]), np.ones(35)))
    assert redundant_columns(Dense(np.ones((35, 2)), has_intercept=False), np.ones(35)).tolist() == [1]


def test_errors_on_timestamps_and_nearly_equal_columns():
    random = np.random.default_rng(0)
    plain = random.integers(-1000, 1000, (400, 3)).astype(float)
    y, coef = random.random(400) < 0.4, np.array([[0.3], [1e-3], [0.0], [0.0]])
    Z = sm.add_constant(plain)
    chances = expit(Z @ coef)
    orthogonal, upper = np.linalg.qr(Z * np.sqrt(chances * (1 - chances)))
    mixing = np.array([[1, 1.7e9, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 2.0**-25]])
    root = np.linalg.solve(mixing, np.linalg.inv(upper))
    X = (Z @ mixing)[:, 1:]
    information = Information(Loss(Dense(X), Binomial(y)), np.linalg.solve(mixing, coef))
    np.testing.assert_allclose(standard_errors(information).ravel(), np.linalg.norm(root, axis=1), 1e-7)
    np.testing.assert_allclose(information.leverages(), (orthogonal**2).sum(axis=1), 1e-6)


def test_cluster_sandwich():
    random = np.random.default_rng(1)
    X, y, groups = (
        random.normal(size=(300, 3)) + 5,
        random.integers(2, size=300),
        random.integers(20, size=300),
    )
    options = {"groups": groups, "use_correction": False}
    want = sm.Logit(y, sm.add_constant(X)).fit(disp=0, cov_type="cluster", cov_kwds=options)
    information = Information(Loss(Dense(X), Binomial(y)), want.params[:, None])
    np.testing.assert_allclose(information.sandwich(y - want.predict(), groups), want.cov_params(), 1e-7)


@pytest.mark.parametrize("closeness", [1.0, 1e-4])
def test_sparse_designs_against_the_textbook_formulas(closeness):
    random = np.random.default_rng(3)
    first, groups, residual = random.normal(size=900), random.integers(50, size=900), random.normal(size=900)
    levels = np.eye(60)[random.integers(60, size=900), 1:]
    X = np.column_stack((first, first + closeness * random.normal(size=900), levels))
    design = Stacked.from_sparse(scipy.sparse.csr_array(X))
    information = Information(Loss(design, Binomial(residual > 0)), np.zeros((62, 1)))
    influence = 4 * np.linalg.pinv(sm.add_constant(X))
    hat = np.einsum("ij,ji->i", sm.add_constant(X), influence) / 4
    np.testing.assert_allclose(information.leverages(), hat, 1e-8)
    for given_groups, members in ((None, np.eye(900)), (groups, np.eye(50)[groups])):
        want = np.square((influence * residual) @ members).sum(axis=1)
        np.testing.assert_allclose(information.sandwich(residual, given_groups).diagonal(), want, 1e-8)


@pytest.mark.parametrize("n_rows", [200, 30_000])
def test_multinomial_covariance_and_joint_test(n_rows):
    random = np.random.default_rng(2)
    X = random.normal(size=(n_rows, 4))
    y = (X @ random.normal(size=(4, 4)) / 3 + random.gumbel(size=(n_rows, 4))).argmax(axis=1)
    full, reduced = (sm.MNLogit(y, sm.add_constant(each)).fit(disp=0) for each in (X, X[:, :3]))
    loss, coef = Loss(Dense(X), Multinomial(y, 4)), from_baseline(full.params, 4) + 0.5
    information = Information(loss, coef)
    np.testing.assert_allclose(standard_errors(information), full.bse, 1e-7)
    assert information.leverages().sum() == pytest.approx(15)
    assert Profile.of(information).statistic([12, 13, 14]) == pytest.approx(
        2 * (full.llf - reduced.llf), abs=1e-6
    )


def test_a_large_category_among_other_columns():
    random = np.random.default_rng(0)
    level = np.arange(3000) % 130
    levels, x = np.eye(130)[level], random.normal(size=(3000, 2))
    X = np.column_stack((x[:, 0], levels, level % 2, x[:, 1]))
    design = Stacked.from_sparse(scipy.sparse.csr_array(X))
    assert redundant_columns(design, np.ones(3000)).tolist() == [130, 131]
    only_levels = Stacked.from_sparse(scipy.sparse.csr_array(levels))
    assert redundant_columns(only_levels, np.ones(3000)).tolist() == [129]
    kept = np.delete(np.arange(133), [130, 131])
    loss = Loss(design.select(kept), Binomial(np.arange(3000) % 2, np.ones(3000)))
    Z = sm.add_constant(X[:, kept])
    covariance = Information(loss, np.zeros(loss.shape)).covariance()
    np.testing.assert_allclose(covariance, np.linalg.inv(Z.T @ Z / 4), atol=1e-10)
