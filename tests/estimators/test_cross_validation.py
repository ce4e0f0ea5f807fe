import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import log_loss, scores_of, simulate
from sklearn import config_context, linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ogive import LogisticRegression, LogisticRegressionCV

CS = [0.01, 0.3, 10.0]


def search(**parameters):
    return LogisticRegressionCV(Cs=CS, use_legacy_attributes=False, **parameters)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc_ovr"])
def test_scores_equal_scikit_learns(classes, scoring):
    X, y = simulate(300, 5, classes)
    weights = np.random.default_rng(0).random(300)
    theirs = linear_model.LogisticRegressionCV(
        Cs=CS,
        l1_ratios=(0.0,),
        scoring=scoring or "neg_log_loss",
        solver="newton-cholesky",
        tol=1e-12,
        use_legacy_attributes=False,
    ).fit(X, y, weights)
    ours = search(scoring=scoring).fit(X, y, weights)
    assert ours.C_ == theirs.C_
    for name in ("scores_", "coefs_paths_", "coef_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)


@pytest.mark.parametrize("n", [200, 40_000])
def test_warm_fits_equal_cold_ones(n):
    X, y = simulate(n, 25)
    model = search(l1_ratios=[0.0, 0.5, 1.0], cv=TimeSeriesSplit(2)).fit(X, y)
    for fold, (train, _) in enumerate(TimeSeriesSplit(2).split(X)):
        for (row, column), _ in np.ndenumerate(model.scores_[fold]):
            cold = LogisticRegression(C=CS[column], l1_ratio=model.l1_ratios_[row]).fit(X[train], y[train])
            assert_allclose(model.coefs_paths_[fold, row, column, :, :-1], cold.coef_, atol=2e-5)
    assert_allclose(
        model.coef_, LogisticRegression(C=model.C_, l1_ratio=model.l1_ratio_).fit(X, y).coef_, atol=2e-5
    )


def test_held_out_rows_do_not_enter_the_scaling():
    X, y = simulate(200, 4)
    X[150:] *= [100, 1, 0.01, 5]
    model = search(cv=[(np.arange(150), np.arange(150, 200))], standardize=True).fit(X, y)
    for C, score in zip(CS, model.scores_.ravel(), strict=True):
        by_hand = make_pipeline(
            StandardScaler(), linear_model.LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12)
        )
        scores = by_hand.fit(X[:150], y[:150]).decision_function(X[150:])
        assert score == pytest.approx(-log_loss(scores[:, None], y[150:]) / 50)


def test_groups_reach_the_splitter_through_routing():
    X, y = simulate(200, 4)
    groups = np.arange(200) // 17
    with config_context(enable_metadata_routing=True):
        routed = search(cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert_allclose(routed.scores_, search(cv=GroupKFold(3).split(X, y, groups)).fit(X, y).scores_)


@pytest.mark.parametrize("scoring", [None, get_scorer("neg_log_loss"), "neg_brier_score", "accuracy"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_fold_may_lack_a_class(scoring, classes):
    X, y = simulate(90, 3, classes)
    y[y == classes - 1] = 0
    y[:2] = classes - 1
    model = search(cv=KFold(3), scoring=scoring).fit(X, y)
    assert np.isfinite(model.scores_).all()
    assert_allclose(model.coef_, LogisticRegression(C=model.C_).fit(X, y).coef_, atol=1e-7)


@pytest.mark.filterwarnings("ignore:Only one class")
def test_undefined_scores_get_no_vote():
    X, y = simulate(90, 3)
    y[:30] = 0
    model = search(cv=KFold(3), scoring="roc_auc").fit(X, y)
    assert CS[model.scores_[1:].sum(axis=0).argmax()] == model.C_
    with pytest.raises(ValueError, match="undefined in every fold"):
        search(cv=LeaveOneOut(), scoring="roc_auc").fit(X[25:45], y[25:45])


@pytest.mark.parametrize("scoring", [None, get_scorer("neg_log_loss")])
def test_offsets_and_categories_reach_the_held_out_rows(scoring):
    X, y = simulate(200, 3)
    frame = pd.DataFrame({"g": np.where(X[:, 0] > 0, "u", "v"), "x": X[:, 1]})
    plain, train, test = np.column_stack((X[:, 0] > 0, X[:, 0] <= 0, X[:, 1])), slice(150), slice(150, 200)
    model = search(cv=[(np.arange(150), np.arange(150, 200))], scoring=scoring).fit(frame, y, offset=X[:, 2])
    cold = LogisticRegression(C=CS[1]).fit(plain[train], y[train], offset=X[train, 2])
    assert model.scores_[0, 0, 1] == pytest.approx(
        -log_loss(scores_of(cold, plain[test], X[test, 2]), y[test]) / 50
    )
