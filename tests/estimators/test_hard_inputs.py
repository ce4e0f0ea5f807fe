"""The shared hard inputs, and each one's kind at the sizes that take other routes through the engine."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from oracle import log_loss, newton_probabilities, optimality_error, simulate
from scipy.special import expit
from shared_data import hard_input, needs_shared
from sklearn.exceptions import ConvergenceWarning

from ogive import LogisticRegression, LogisticRegressionCV
from ogive.engine.solvers import choice
from ogive.separability.warning import SeparationWarning

WITH_FINITE_OPTIMUM = (
    "rare_dummy raw_units year float32_year large_weights dummy_trap intercept_penalty lasso_uncentred "
    "boolean_label hc3 offset_margins tiny_values huge_outlier unix_timestamps scales_1e_8_to_1e8"
)


@needs_shared
@pytest.mark.parametrize("name", WITH_FINITE_OPTIMUM.split())
def test_shared_case(name):
    case, data = hard_input(name)
    settings, beta = case["settings"], np.array(case["expected"]["beta"])
    X, offset = data.filter(regex="^x").to_numpy(settings.get("dtype", "float64")), data.get("offset")
    model = LogisticRegression(C=float(settings["C"]), l1_ratio=settings.get("l1_ratio", 0.0))
    model.fit(X, data["y"], data.get("sample_weight"), offset)
    expected = expit(beta[0] + X @ beta[1:] + (0 if offset is None else offset))
    assert_allclose(model.predict_proba(X, offset)[:, 1], expected, atol=1e-8)
    if name != "dummy_trap":
        assert_allclose(model.coef_[0], beta[1:], rtol=1e-7, atol=1e-100)


@needs_shared
def test_cross_validation_with_rare_events():
    case, data = hard_input("cv_rare_events")
    rows = np.arange(len(data))
    folds = [(rows[rows % 5 != fold], rows[rows % 5 == fold]) for fold in range(5)]
    model = LogisticRegressionCV(Cs=case["settings"]["Cs"], cv=folds).fit(data[["x0", "x1"]], data["y"])
    assert model.C_[0] == case["expected"]["C"]
    assert_allclose(np.append(model.intercept_, model.coef_), case["expected"]["beta"], rtol=1e-7)


def huge_means(X, y, random):
    X[:, :3] = np.round(X[:, :3] * [1e5, 100, 3]) + np.array([1.7e9, 1e9, 2020])


def mixed_scales(X, y, random):
    X *= np.geomspace(1e-9, 1e9, X.shape[1])


def outliers_that_agree(X, y, random):
    rising = np.corrcoef(X[:, 0], y)[0, 1] > 0
    X[np.flatnonzero(y == rising)[[3, -7]], 0] = [999_999_999, 1e15]


def outlier_that_disagrees(X, y, random):
    X[np.flatnonzero(y != (np.corrcoef(X[:, 0], y)[0, 1] > 0))[5], 0] = 999_999_999


def row_of_sentinels(X, y, random):
    X[11, :3] = 9_999_999


def heavy_tails(X, y, random):
    X[:, :3] = np.exp(3 * X[:, :3])


def rare_flags(X, y, random):
    for column, count in enumerate((3, 8, 20)):
        rows = random.choice(len(y), count, replace=False)
        X[:, column] = np.isin(np.arange(len(y)), rows)
        y[rows] = np.arange(count) % 3 > 0


def rare_events(X, y, random):
    y[np.flatnonzero(y)[60:]] = 0
    rare_flags(X, y, random)


def collinear_columns(X, y, random):
    X[:, 0], X[:, 1], X[:, 2], X[:, 3] = 7.0, 0.0, X[:, 4], X[:, 4] - 2 * X[:, 5]


def powers_of_a_year(X, y, random):
    year = np.round(2010 + 5 * X[:, 0])
    X[:, :3] = year[:, None] ** [1, 2, 3]


def uneven_weights(X, y, random):
    return 1e12 * random.lognormal(0, 3, len(y))


def tiny_weights(X, y, random):
    return 1e-12 * random.random(len(y))


def nonsense_under_zero_weights(X, y, random):
    weights = 1.0 * (random.random(len(y)) < 0.4)
    X[weights == 0, 0] = 1e8
    return weights


def sorted_by_label(X, y, random):
    order = np.argsort(y)
    X[:], y[:] = X[order], y[order]


KINDS = [
    huge_means,
    mixed_scales,
    outliers_that_agree,
    outlier_that_disagrees,
    row_of_sentinels,
    heavy_tails,
    rare_flags,
    rare_events,
    collinear_columns,
    powers_of_a_year,
    uneven_weights,
    tiny_weights,
    nonsense_under_zero_weights,
    sorted_by_label,
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("C", [1.0, np.inf])
@pytest.mark.parametrize("shape", [(600, 6), (40_000, 24)], ids=["exact steps", "sampled steps"])
def test_kind(kind, C, shape):
    X, y = simulate(*shape)
    weights = kind(X, y, np.random.default_rng(1))
    expected = newton_probabilities(X, y, C, weights)
    counts = slice(None) if weights is None else weights > 0
    for stored in (X, np.asfortranarray(X), scipy.sparse.csr_array(X)):
        model = LogisticRegression(C=C).fit(stored, y, weights)
        assert model.converged_
        assert_allclose(model.predict_proba(stored)[counts, 1], expected[counts], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(40, 120), (400, 60)], ids=["wide", "tall"])
@pytest.mark.parametrize("largest_hessian", [0, 1000], ids=["conjugate gradients", "Cholesky"])
def test_kind_with_many_columns(kind, shape, largest_hessian, monkeypatch):
    monkeypatch.setattr(choice, "LARGEST_HESSIAN", largest_hessian)
    X, y = simulate(*shape)
    weights = kind(X, y, np.random.default_rng(1))
    weights = None if weights is None else weights / weights.mean()
    model = LogisticRegression().fit(X, y, weights)
    counts = slice(None) if weights is None else weights > 0
    assert_allclose(
        model.predict_proba(X)[counts, 1], newton_probabilities(X, y, 1.0, weights)[counts], atol=1e-5
    )


@pytest.mark.parametrize("scale", [1e-200, 1e-160, 1e160, 1e250])
def test_columns_whose_squares_leave_the_range_of_floats(scale):
    X, y = simulate(300, 3)
    model = LogisticRegression(C=np.inf).fit(X * [scale, 1, 1], y)
    assert_allclose(model.predict_proba(X * [scale, 1, 1])[:, 1], newton_probabilities(X, y), atol=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_powers_of_a_year_beside_many_flags(seed):
    random = np.random.default_rng(seed)
    year = random.integers(1990, 2021, 3000).astype(float)
    flags = np.eye(25)[random.integers(25, size=3000)][:, 1:]
    y = (np.sin(year / 5) + random.logistic(size=3000) > 0).astype(int)
    X = np.column_stack((year[:, None] ** [1, 2, 3], flags))
    expected = newton_probabilities(np.column_stack(((year[:, None] - 2005) ** [1, 2, 3], flags)), y)
    assert_allclose(LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)[:, 1], expected, atol=1e-6)


def test_separated_data_give_the_limit_and_name_the_columns():
    X, y = simulate(200, 2)
    frame = pd.DataFrame(
        {"group": np.where(X[:, 0] > 0, "u", "v"), "dose": X[:, 1], "exposed": np.arange(200) < 9}
    )
    y[:9] = 1
    with pytest.warns(SeparationWarning, match="exposed") as caught:
        model = LogisticRegression(C=np.inf).fit(frame, y)
    assert "dose" not in str(caught[0].message)
    rest = newton_probabilities(np.column_stack((X[9:, 0] > 0, X[9:, 1])), y[9:])
    assert_allclose(model.predict_proba(frame)[:, 1], np.append(np.ones(9), rest), atol=1e-8)


def test_own_column_of_ones_beside_a_huge_mean():
    X, y = simulate(500, 3)
    X[:, 0] = np.round(1e3 * X[:, 0]) + 1.7e9
    with_ones = np.column_stack((np.ones(500), X))
    model = LogisticRegression(C=np.inf, fit_intercept=False).fit(with_ones, y)
    assert_allclose(model.predict_proba(with_ones)[:, 1], newton_probabilities(X, y), atol=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_offsets_that_start_far_from_the_optimum(classes):
    X, y = simulate(400, 3, classes)
    shift = np.array([[900.0, 0, 0]]) if classes == 2 else np.array([[900.0, 0, 0], [-900, 0, 0], [0, 0, 0]])
    plain = LogisticRegression(C=1e12).fit(X, y)
    shifted = LogisticRegression(C=1e12).fit(X, y, offset=X @ shift.T)
    assert_allclose(shifted.coef_ + shift, plain.coef_, atol=1e-6)


@pytest.mark.parametrize("n", [300, 30_000])
def test_unequal_classes_in_raw_units(n):
    X, y = simulate(n, 5, classes=4, signal=3)
    y[np.flatnonzero(y == 3)[4:]] = 0
    X = X * [1, 1e3, 1e-3, 1e6, 10] + [0, 1e6, 0, 0, 2020]
    model, tight = LogisticRegression().fit(X, y), LogisticRegression(tol=1e-8).fit(X, y)
    assert optimality_error(tight, X, y, 0.0, 1.0) < 1e-8
    assert_allclose(model.predict_proba(X), tight.predict_proba(X), atol=1e-5)
    assert_allclose(model.coef_.sum(axis=0), 0, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_an_outlier_among_many_classes(seed, l1_ratio):
    X, y = simulate(150, 20, classes=6, seed=seed, signal=3)
    moderate = X.copy()
    X[9, 0], moderate[9, 0] = 1e9, 1e7
    # So far out, the row only forbids slopes that would misclassify it, whatever its exact value.
    fits = [LogisticRegression(l1_ratio=l1_ratio).fit(each, y) for each in (X, moderate)]
    # That row dominates its column's gradient, whose relative error is then the error in its score.
    assert optimality_error(fits[1], moderate, y, l1_ratio, 1 - l1_ratio) < 1e-5
    assert_allclose(fits[0].predict_proba(X), fits[1].predict_proba(moderate), atol=1e-4)


def test_a_fit_that_stops_short_says_so():
    X, y = simulate(300, 4)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = LogisticRegression(max_iter=2).fit(X, y)
    assert not model.converged_
    assert model.n_iter_[0] == 2


@pytest.mark.parametrize("classes", [2, 3])
def test_log_probabilities_stay_finite(classes):
    X, y = simulate(100, 3, classes)
    model = LogisticRegression().fit(X, y)
    logs, scores = model.predict_log_proba(X * 1e6), model.decision_function(X * 1e6).reshape(100, -1)
    assert np.isfinite(logs).all()
    assert -logs[np.arange(100), y].sum() == pytest.approx(log_loss(scores, y))
