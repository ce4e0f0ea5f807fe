"""Separation that a penalty or bounds leave open."""

import warnings

import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.linear_model
from crossing.conditions import MOST_GAIN, Net, all_scores, softmax_gain
from scipy.optimize import linprog
from separation_oracle import awkward_data

import ogive
from ogive.engine import Binomial, Dense, Loss, Multinomial, Penalty, Settings, SparseRows, Stacked
from ogive.separability.free_columns import find_free_separation

LIMITS = np.array([(-np.inf, np.inf), (0, np.inf), (-np.inf, 0.5), (-1, 1)])


def by_definition(X, y, n_classes, has_intercept, is_penalised, lower, upper):
    """For each row and rival, whether some direction that costs nothing and meets no bound wins."""
    Z, classes = (
        np.column_stack((np.full(len(y), has_intercept), X)),
        np.eye(n_classes)[:, int(n_classes == 2) :],
    )
    A = np.array(
        [np.kron(classes[own] - classes[k], z) for z, own in zip(Z, y, strict=True) for k in range(n_classes)]
    )
    lows, highs = (np.where(is_penalised | np.isfinite(side), 0, side) for side in (lower, upper))
    limits = [(None, None), *zip(lows, highs, strict=True)] * classes.shape[1] + [(0, 1)] * len(A)
    cost = np.append(np.zeros(A.shape[1]), -np.ones(len(A)))
    most = linprog(cost, np.hstack((-A, np.eye(len(A)))), np.zeros(len(A)), bounds=limits)
    return most.x[A.shape[1] :].reshape(len(y), n_classes) > 0.5


@pytest.mark.parametrize("seed", range(120))
def test_the_verdict_is_that_of_the_definition_and_the_fits_reach_the_limit(seed):
    X, y, n_classes = awkward_data(seed)
    random, has_intercept = np.random.default_rng(seed), seed % 5 > 0
    is_penalised, (lower, upper) = random.random(X.shape[1]) < 0.3, random.choice(LIMITS, X.shape[1]).T
    l1, l2 = is_penalised * float(seed % 2), is_penalised * 0.5
    design = Dense(X, has_intercept)
    if seed % 3 == 0:
        design = Stacked(Dense(X[:, :0], has_intercept), SparseRows(scipy.sparse.csr_array(X)))
    loss = Loss(design, Binomial(y) if n_classes == 2 else Multinomial(y, n_classes))

    found = find_free_separation(loss, Penalty.on_columns(l1, l2, (lower, upper)))

    expected = by_definition(X, y, n_classes, has_intercept, is_penalised, lower, upper)
    assert (found is not None) == expected.any()
    if found is not None:
        np.testing.assert_array_equal(found.strict, expected)
        for C, fit in zip((2.0, 0.5), found.fit_path([2.0, 0.5], Settings()), strict=True):
            slopes, net = fit.coef[1:].T, Net(l1 / C, l2 / C, lower, upper)
            scores = all_scores(X, slopes, fit.coef[0], 0.0)
            assert fit.converged
            assert (scores[np.arange(len(y)), y][:, None] - scores)[expected].min() > 39
            assert softmax_gain(X, np.eye(n_classes)[y], slopes, scores, net, has_intercept) < MOST_GAIN


@pytest.fixture
def trial():
    """Nobody who was exposed fell ill."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.normal(size=200), "exposed": np.arange(200) % 10 == 0})
    return X, (X["age"] + random.logistic(size=200) > 0) & ~X["exposed"]


@pytest.mark.parametrize(
    "options", [{"penalty_factor": {"exposed": 0}}, {"C": np.inf, "bounds": {"exposed": (None, 0)}}]
)
def test_the_estimator_names_the_column_and_fits_the_other_rows(trial, options):
    X, y = trial
    with pytest.warns(ogive.SeparationWarning, match="exposed predicts 20 rows") as caught:
        model = ogive.LogisticRegression(**options).fit(X, y)
    others = ~X["exposed"]
    peer = sklearn.linear_model.LogisticRegression(C=options.get("C", 1.0), tol=1e-12, solver="newton-cg")
    assert caught[0].filename == __file__
    assert model.coef_[0, 0] == pytest.approx(peer.fit(X[others][["age"]], y[others]).coef_[0, 0], rel=1e-6)
    assert model.predict_proba(X)[~others, 1].max() < 1e-16


@pytest.mark.parametrize("is_partitioned", [False, True])
@pytest.mark.parametrize("options", [{"penalty_factor": [1, 0]}, {"C": np.inf}])
def test_a_bound_in_the_way_leaves_an_ordinary_minimum(trial, options, is_partitioned):
    X, y = (each.to_numpy(float) for each in trial)
    with warnings.catch_warnings(action="error"):
        model = ogive.LogisticRegression(bounds={1: (-1, None)}, **options)
        model.fit(dask.array.from_array(X, (70, 2)) if is_partitioned else X, y)
    assert model.coef_[0, 1] == -1


def test_paths_and_folds_are_checked_too(trial):
    options = {"Cs": 3, "penalty_factor": {"exposed": 0}}
    with pytest.warns(ogive.SeparationWarning, match="exposed predicts 20 rows"):
        path = ogive.regularization_path(*trial, **options)
    assert path.coef[0, 0, 0] == 0 and path.coef[1:, 0, 0].all() and (path.coef[:, 0, 1] < -39).all()
    with pytest.warns(ogive.SeparationWarning, match="exposed predicts .* of a fold"):
        ogive.LogisticRegressionCV(refit=False, **options).fit(*trial)


def test_a_path_on_completely_separated_rows_is_finite(trial):
    X, y = trial[0], trial[0]["age"] > 0
    with pytest.warns(ogive.SeparationWarning, match="Complete separation: age"):
        path = ogive.regularization_path(X, y, 3, penalty_factor={"age": 0})
    assert np.isfinite(path.Cs).all() and np.isfinite(path.coef).all() and not path.coef[:, 0, 1].any()


def test_a_class_without_weight_is_no_separation(trial):
    X, y = trial[0], np.arange(200) % 3
    with warnings.catch_warnings(action="error"):
        model = ogive.LogisticRegression(penalty_factor={"age": 0}).fit(X, y, sample_weight=y < 2)
    assert model.predict_proba(X)[:, 2].max() < 1e-15


def test_over_partitions_the_limit_is_refused(trial):
    X, y = (each.to_numpy(float) for each in trial)
    with pytest.raises(ValueError, match=r"x1 predicts 20 rows.*over partitions"):
        ogive.LogisticRegression(penalty_factor=[1, 0]).fit(dask.array.from_array(X, (70, 2)), y)
