"""Firth fits and their profiles, against closed forms and a general optimiser."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, softmax
from scipy.stats import chi2

from ogive.engine import Binomial, Dense, Loss, Multinomial, SparseRows, Stacked
from ogive.engine.inference import against_baseline, firth_refusal, fit_firth, flic


def penalised_loglik(table, Z, y, weights, offset):
    scores = np.column_stack((np.zeros(len(y)), Z @ table.reshape(Z.shape[1], -1))) + offset
    chances = softmax(scores, axis=1)
    others = chances[:, 1:]
    blocks = others[:, :, None] * (np.eye(others.shape[1]) - others[:, None, :]) * weights[:, None, None]
    information = np.einsum("ia,ib,ikl->akbl", Z, Z, blocks).reshape(table.size, -1)
    return weights @ np.log(chances[np.arange(len(y)), y]) + np.linalg.slogdet(information)[1] / 2


def sample(seed, n_rows, n_classes):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    y = (X @ random.normal(size=(3, n_classes)) + random.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    X[:, 2] = (y == 1) & (random.random(n_rows) < 0.3) | (np.arange(n_rows) == np.argmax(y == 1))
    return X, y, random.integers(1, 4, n_rows).astype(float), 0.5 * random.normal(size=(n_rows, n_classes))


def loss_of(design, y, weights, offset):
    if offset.shape[1] == 2:
        return Loss(design, Binomial(y, weights), np.diff(offset))
    return Loss(design, Multinomial(y, offset.shape[1], weights), offset)


@pytest.mark.parametrize(("n_classes", "has_intercept"), [(2, True), (2, False), (3, True)])
def test_against_a_general_optimiser(n_classes, has_intercept):
    X, *rest = sample(0, 70, n_classes)
    Z = np.column_stack((np.ones(70), X)) if has_intercept else X
    firth = fit_firth(loss_of(Dense(X, has_intercept), *rest))
    size = Z.shape[1] * (n_classes - 1)
    want = minimize(lambda table: -penalised_loglik(table, Z, *rest), np.zeros(size), jac="3-point", tol=1e-8)
    np.testing.assert_allclose(against_baseline(firth.coef).ravel()[-size:], want.x, atol=1e-5)
    assert firth.penalised_loglik == pytest.approx(-want.fun, abs=1e-9)

    def fall(last):
        held = minimize(lambda free: -penalised_loglik(np.append(free, last), Z, *rest), want.x[:-1])
        return 2 * (held.fun - want.fun)

    profile = firth.profile()
    assert [fall(limit) for limit in profile.intervals(0.9)[-1, -1]] == pytest.approx([chi2.ppf(0.9, 1)] * 2)
    assert profile.statistics()[-1, -1] == pytest.approx(fall(0.0), abs=1e-7)


@given(st.integers(0, 10**6), st.sampled_from([2, 3]))
def test_units_storage_and_weights_as_repeats(seed, n_classes):
    X, y, weights, offset = sample(seed, 80, n_classes)
    weights[:5] *= X[:5, 2]
    want = fit_firth(loss_of(Dense(X), y, weights, offset))
    assert want.converged
    rows = np.repeat(np.arange(80), weights.astype(int))
    units = 10 ** np.random.default_rng(seed).uniform(-8, 8, 3)
    for design in (
        Dense((X[rows] + 1000) * units),
        Stacked.from_sparse(scipy.sparse.csr_array(X[rows] * units)),
    ):
        got = fit_firth(loss_of(design, y[rows], None, offset[rows]))
        np.testing.assert_allclose(got.coef[1:] * units[:, None], want.coef[1:], rtol=1e-6, atol=1e-7)


def test_profiles_of_many_rows_equal_those_of_their_counts():
    """Large problems take a shorter way to each limit."""
    random = np.random.default_rng(0)
    cells = random.integers(2, size=(40, 12)).astype(float)
    rows = random.integers(40, size=25_000)
    y = random.random(len(rows)) < expit(cells @ random.normal(size=12) / 2 - 3)[rows]
    cells[:, 0] = np.arange(40) == 0
    y[rows == 0] = False
    trials = np.bincount(rows)
    long = fit_firth(Loss(Dense(cells[rows]), Binomial(y))).profile()
    short = fit_firth(Loss(Dense(cells), Binomial(np.bincount(rows, y) / trials, trials))).profile()
    np.testing.assert_allclose(long.intervals(), short.intervals(), rtol=1e-6)
    np.testing.assert_allclose(long.statistics(), short.statistics(), rtol=1e-6, atol=1e-7)


def test_a_saturated_model_adds_a_half_to_each_cell():
    counts = np.array([[5, 0, 2], [0, 0, 7]])
    X, y = np.repeat([[0.0], [1.0]], 3, axis=0), np.tile(np.arange(3), 2)
    loss = Loss(Dense(X), Multinomial(y, 3, counts.ravel()))
    coef = fit_firth(loss).coef
    want = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(softmax(coef.cumsum(axis=0), axis=1), want, rtol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_flic_predicts_the_observed_rates(n_classes):
    X, y, weights, offset = sample(3, 60, n_classes)
    loss = loss_of(Dense(X), y, weights, offset)
    coef = fit_firth(loss).coef
    table = against_baseline(flic(loss, coef))
    np.testing.assert_array_equal(table[1:], against_baseline(coef)[1:])
    chances = softmax(np.column_stack((np.zeros(60), table[0] + X @ table[1:])) + offset, axis=1)
    np.testing.assert_allclose(weights @ chances, np.bincount(y, weights), rtol=1e-8)


def test_an_outlier_that_agrees_with_its_label_changes_nothing():
    X, y, weights, offset = sample(0, 400, 2)
    X[:, 0] += y
    want = fit_firth(loss_of(Dense(X[1:]), y[1:], weights[1:], offset[1:]))
    X[0, 0] = 999_999_999 * np.sign(want.coef[1, 0]) * (2 * y[0] - 1)
    got = fit_firth(loss_of(Dense(X), y, weights, offset))
    np.testing.assert_allclose(got.coef, want.coef, rtol=1e-6)
    np.testing.assert_allclose(got.profile().intervals(), want.profile().intervals(), rtol=1e-6)


def test_refusals():
    def loss(X):
        return Loss(Dense(X), Binomial(np.arange(len(X)) % 2))

    assert "more coefficients (6) than rows (5)" in firth_refusal(loss(np.eye(5)))
    assert "limited to 1,000 coefficients" in firth_refusal(loss(np.broadcast_to(0.0, (2000, 1000))))
    with pytest.raises(ValueError, match="limited to 200,000 rows"):
        fit_firth(loss(np.broadcast_to(0.0, (200_001, 499))))
    with pytest.raises(ValueError, match="Drop the redundant"):
        fit_firth(loss(np.ones((9, 1))))
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit_firth(loss(np.arange(9.0)[:, None])).profile().intervals(95)


def test_many_sparse_levels_give_the_closed_form():
    random = np.random.default_rng(0)
    level = np.append(np.arange(150), random.integers(0, 100, 3000))
    y = random.integers(0, 2, len(level))
    design = Stacked.from_sparse(scipy.sparse.csr_array(np.eye(150)[level][:, 1:]))
    firth = fit_firth(Loss(design, Binomial(y, np.ones(len(y)))))
    logits = np.log((np.bincount(level, y) + 0.5) / (np.bincount(level, 1 - y) + 0.5))
    np.testing.assert_allclose(firth.coef[:, 0], np.append(logits[0], logits[1:] - logits[0]), atol=1e-7)


@pytest.mark.parametrize(("n_classes", "has_intercept"), [(2, True), (2, False), (3, True)])
def test_sparse_levels_give_the_dense_fit_and_profile(n_classes, has_intercept):
    X, y, weights, offset = sample(1, 500, n_classes)
    X[:, 1] += 2000
    levels = np.eye(40)[np.arange(500) % 40][:, 1:]
    stacked = Stacked(Dense(X, has_intercept), SparseRows(scipy.sparse.csr_array(levels)))
    sparse, dense = (
        fit_firth(loss_of(design, y, weights, offset))
        for design in (stacked, Dense(np.hstack((X, levels)), has_intercept))
    )
    np.testing.assert_allclose(sparse.coef, dense.coef, rtol=1e-6, atol=1e-7)
    assert sparse.penalised_loglik == pytest.approx(dense.penalised_loglik, rel=1e-10)
    np.testing.assert_allclose(sparse.profile().interval(9, 0.95), dense.profile().interval(9, 0.95), 1e-5)


@pytest.mark.parametrize("n_rows", [300, 12_000])
def test_limits_found_together_are_where_the_penalised_likelihood_has_fallen(n_rows):
    random = np.random.default_rng(5)
    X, offset = random.normal(size=(n_rows, 16)), np.outer(random.normal(size=n_rows), [0, 1])
    y, weights = (X[:, 0] > random.logistic(size=n_rows)).astype(int), random.integers(1, 3, n_rows) * 1.0
    Z = np.column_stack((np.ones(n_rows), X))
    firth = fit_firth(loss_of(Dense(X), y, weights, offset))

    def fall(last):
        """By Fisher scoring on Firth's adjusted score."""
        table = np.append(firth.coef[:-1], last)
        for _ in range(15):
            chances = expit(Z @ table + offset[:, 1])
            scaled = Z * np.sqrt(weights * chances * (1 - chances))[:, None]
            information = scaled.T @ scaled
            hat = np.vecdot(scaled @ np.linalg.inv(information), scaled)
            score = (weights * (y - chances) + hat * (0.5 - chances)) @ Z
            table[:-1] += np.linalg.solve(information[:-1, :-1], score[:-1])
        return 2 * (firth.penalised_loglik - penalised_loglik(table, Z, y, weights, offset))

    profile = firth.profile()
    profile.interval = profile.statistic = None  # none may need a path of its own
    assert [fall(limit) for limit in profile.intervals()[-1, 0]] == pytest.approx([chi2.ppf(0.95, 1)] * 2)
    assert profile.statistics()[-1, 0] == pytest.approx(fall(0.0), abs=1e-7)
