"""The estimators in scikit-learn's own machinery."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import simulate
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ogive import LogisticRegression, LogisticRegressionCV


def exact(**parameters):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **parameters)


@parametrize_with_checks(
    [LogisticRegression(), LogisticRegression(l1_ratio=0.5), LogisticRegressionCV(Cs=3, cv=3)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_every_parameter_is_accepted(name):
    theirs = getattr(linear_model, name)().get_params()
    assert globals()[name](**theirs).fit(*simulate(60, 3)).coef_.shape == (1, 3)


@pytest.mark.parametrize(("alpha", "C"), [(4, 0.25), (0, np.inf)])
def test_alpha_is_the_inverse_of_C(alpha, C):
    X, y = simulate(400, 5)
    assert_allclose(LogisticRegression(alpha=alpha).fit(X, y).coef_, exact(C=C).fit(X, y).coef_, atol=1e-8)


def test_alphas_are_the_inverses_of_Cs():
    X, y = simulate(400, 5)
    search = LogisticRegressionCV(alphas=[1e6, 4], use_legacy_attributes=False).fit(X, y)
    assert (search.alpha_, search.C_) == (4, 0.25)
    assert_allclose(search.alphas_, [1e6, 4])
    assert_allclose(search.coef_, exact(C=0.25).fit(X, y).coef_, atol=1e-8)


@pytest.mark.parametrize("model", [LogisticRegression(C=2, alpha=2), LogisticRegressionCV(Cs=3, alphas=[2])])
def test_a_penalty_given_twice_is_refused(model):
    with pytest.raises(ValueError, match="not both"):
        model.fit(*simulate(60, 3))


@pytest.mark.parametrize(
    ("model", "accuracy"), [(LogisticRegression(), 1.0), (OneVsRestClassifier(LogisticRegression()), 0.9667)]
)
def test_iris(model, accuracy):
    X_train, X_test, y_train, y_test = train_test_split(
        *load_iris(return_X_y=True), test_size=0.2, random_state=0
    )
    assert model.fit(X_train, y_train).score(X_test, y_test) == pytest.approx(accuracy, abs=5e-5)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"C": np.inf}, {"fit_intercept": False}, {"class_weight": "balanced"}, {"class_weight": {1: 4}}],
)
def test_same_optimum_as_scikit_learn(classes, parameters):
    X, y = simulate(400, 5, classes)
    weights = np.random.default_rng(0).random(400)
    ours, theirs = LogisticRegression(**parameters).fit(X, y, weights), exact(**parameters).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"C": [0.01, 1.0]}, n_jobs=2, scoring="neg_log_loss"),
        OneVsRestClassifier,
        CalibratedClassifierCV,
        lambda model: RFE(model, n_features_to_select=2),
    ],
)
def test_inside_meta_estimators(wrap):
    X, y = simulate(200, 4, 3)
    assert_allclose(
        wrap(LogisticRegression()).fit(X, y).predict_proba(X),
        wrap(exact()).fit(X, y).predict_proba(X),
        atol=1e-6,
    )


def test_select_from_model_keeps_what_the_lasso_keeps():
    selector = SelectFromModel(LogisticRegression(C=0.3, l1_ratio=1)).fit(*simulate(200, 20))
    assert_array_equal(selector.get_support(), selector.estimator_.coef_[0] != 0)


@pytest.mark.parametrize("kind", [LogisticRegression, LogisticRegressionCV])
@pytest.mark.parametrize("classes", [2, 3])
def test_pickle_and_to_sklearn_predict_alike(kind, classes):
    X, y = simulate(100, 3, classes)
    frame, labels = pd.DataFrame(X, columns=list("abc")), np.array(["u", "v", "w"])[y]
    model = kind().fit(frame, labels)
    assert type(model.to_sklearn()) is linear_model.LogisticRegression
    for copy in (pickle.loads(pickle.dumps(model)), model.to_sklearn()):
        assert_allclose(copy.predict_proba(frame), model.predict_proba(frame))
        assert_array_equal(copy.predict(frame), model.predict(frame))


def test_a_class_of_zero_weight_is_never_predicted():
    X, y = simulate(300, 3, 4)
    model = LogisticRegression(class_weight={1: 0.0}).fit(X, y)
    without = exact().fit(X[y != 1], y[y != 1])
    assert_allclose(model.predict_proba(X)[:, [0, 2, 3]], without.predict_proba(X), atol=1e-8)


def test_verbose_prints_each_iteration(capsys):
    model = LogisticRegression(verbose=1).fit(*simulate(100, 3))
    assert capsys.readouterr().out.count("iteration") == model.n_iter_[0]
