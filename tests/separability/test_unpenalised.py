"""The limit of a fit on separated data, and its one-sided profile limits."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_softmax
from scipy.stats import chi2
from separation_oracle import awkward_data

import ogive
from ogive.engine import Binomial, Dense, Loss, Multinomial, Settings, Stacked
from ogive.separability import fit_unpenalised, iterative

CUT = chi2.ppf(0.95, 1)


def loss_of(X, y, n_classes, weights=None, offset=None):
    return Loss(
        Dense(X), Binomial(y, weights) if n_classes == 2 else Multinomial(y, n_classes, weights), offset
    )


def infimum(X, y, n_classes, weights, offset, held=None):
    """The least loss by plain BFGS, with the flat table's entries in `held` fixed."""
    Z, own = np.column_stack((np.ones(len(y)), X)), np.eye(n_classes)[y]
    table = np.zeros((Z.shape[1], n_classes - 1))
    table.put(list(held or {}), list((held or {}).values()))
    free = np.delete(np.arange(table.size), list(held or {}))

    def objective(values):
        table.put(free, values)
        logs = log_softmax(np.column_stack((np.zeros(len(y)), Z @ table)) + offset, axis=1)
        residual = weights[:, None] * (np.exp(logs) - own)
        return -weights @ logs[own > 0], (Z.T @ residual[:, 1:]).take(free)

    return minimize(objective, np.zeros(len(free)), jac=True, options={"gtol": 1e-10}).fun


@given(st.integers(0, 10**6))
def test_the_coefficients_reach_the_infimum(seed):
    X, y, n_classes = awkward_data(seed)
    random = np.random.default_rng(seed)
    weights, offset = 10 ** random.uniform(-1, 1, len(y)), random.normal(size=(len(y), n_classes))
    units = 10 ** random.uniform(-8, 8, X.shape[1])
    loss = loss_of(X * units, y, n_classes, weights, np.diff(offset) if n_classes == 2 else offset)
    fit = fit_unpenalised(loss)
    assert fit.converged
    assert fit.information.point.loss == pytest.approx(infimum(X, y, n_classes, weights, offset), abs=1e-5)
    assert loss.evaluate(loss.design.from_raw(fit.coef)).loss == pytest.approx(
        fit.information.point.loss, abs=1e-7
    )


@pytest.mark.parametrize("seed", range(16))
def test_profile_limits_lie_on_the_cut(seed):
    X, y, n_classes = awkward_data(seed)
    fit = fit_unpenalised(loss_of(X, y, n_classes))
    profile, estimates = fit.profile(), fit.estimates().ravel()
    limits, statistics = profile.intervals().reshape(-1, 2), profile.statistics().ravel()

    def rise(index, value):
        return 2 * (infimum(X, y, n_classes, np.ones(len(y)), 0, {index: value}) - fit.information.point.loss)

    for index, (estimate, (lower, upper)) in enumerate(zip(estimates, limits, strict=True)):
        assert (lower == -np.inf, upper == np.inf) == (not estimate > -np.inf, not estimate < np.inf)
        assert statistics[index] == pytest.approx(rise(index, 0.0), abs=1e-4)
        for limit in filter(np.isfinite, (lower, upper)):
            assert rise(index, limit) == pytest.approx(CUT, abs=1e-4)


def test_counts_with_an_empty_cell():
    """10 events in 40, and none in 6."""
    fit = fit_unpenalised(loss_of(np.array([[0.0], [1.0]]), np.array([0.25, 0.0]), 2, np.array([40.0, 6.0])))
    np.testing.assert_allclose(fit.estimates().ravel(), [np.log(1 / 3), -np.inf])
    np.testing.assert_allclose(fit.covariance(), [[1 / 10 + 1 / 30, np.nan], [np.nan, np.nan]])
    rows = np.array([[0.0], [0.0], [1.0]]), np.array([1, 0, 0]), 2, np.array([10.0, 30.0, 6.0]), 0
    upper = brentq(lambda value: 2 * (infimum(*rows, {1: value}) - fit.information.point.loss) - CUT, -5, 5)
    np.testing.assert_allclose(fit.profile().intervals()[1, 0], [-np.inf, upper], rtol=1e-6)


def test_an_outcome_that_never_happens():
    fit = fit_unpenalised(loss_of(np.arange(6.0)[:, None] - 3, np.zeros(6), 2))
    assert fit.separation.kind == "complete"
    assert fit.separation.status.tolist() == ["-inf", "undetermined"]


def test_the_limit_on_text_predicts_new_documents():
    random = np.random.default_rng(0)
    y = random.integers(2, size=1200)
    chances = np.outer(2 * y - 1, 0.4 * random.normal(size=3000)) + np.log(5 / np.arange(5, 3005))
    X = scipy.sparse.csr_array(random.random(chances.shape) < expit(chances), dtype=float)
    X, y = scipy.sparse.vstack((X[[0]], X)), np.append(1 - y[0], y)
    fit = fit_unpenalised(Loss(Stacked.from_sparse(X[:800]), Binomial(y[:800])))
    predicted = expit(X @ fit.coef[1:, 0] + fit.coef[0, 0])
    assert fit.separation.rows.tolist() == list(range(2, 800))
    np.testing.assert_allclose(predicted[:800], [0.5, 0.5, *y[2:800]], atol=1e-6)
    assert np.mean((predicted[800:] > 0.5) == y[800:]) > 0.85


def test_a_fit_returns_where_the_check_gives_up(monkeypatch):
    monkeypatch.setattr(iterative, "_MOST_PRODUCTS", 1)
    X = np.tile(np.random.default_rng(0).normal(size=(20, 2100)), (3, 1))
    fit = fit_unpenalised(loss_of(X, np.arange(60) % 7 < 3, 2), Settings())
    assert (fit.separation.kind, fit.converged) == ("undecided", False)
    assert np.isfinite(fit.coef).all()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("has_overlap", [False, True])
def test_a_separated_sample_decides_nothing_about_the_other_rows(n_classes, has_overlap):
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 130 // (n_classes - 1)))
    y = (X @ random.normal(size=(X.shape[1], n_classes))).argmax(axis=1)
    if has_overlap:  # no boundary parts a row from its own copy
        X[1], y[1] = X[0], (y[0] + 1) % n_classes
    found = ogive.separation(X, y)
    assert (found.kind == "complete") != has_overlap
    if not has_overlap:
        slopes = np.vstack((np.zeros(X.shape[1] + 1), found.direction))
        assert ((X @ slopes[:, 1:].T + slopes[:, 0]).argmax(axis=1) == y).all()
