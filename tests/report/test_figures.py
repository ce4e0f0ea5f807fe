import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.formula.api as smf
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from model_data import people
from scipy.special import expit
from sklearn import metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import ogive
from ogive import plot
from ogive.model.prediction.evaluation import Cases, Evaluation

DATA = people()
X, Y = DATA[["age", "dose"]], DATA["y"]


@pytest.fixture(scope="module")
def model():
    return ogive.fit("y ~ age + dose", DATA)


@pytest.fixture(scope="module")
def estimator():
    return ogive.LogisticRegression(C=np.inf).fit(X, Y)


def texts(ax):
    out = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(out, format="svg")
    return "\n".join(
        node.text or "" for node in ElementTree.fromstring(out.getvalue()).iterfind(".//{*}text")
    )


def contours(ax):
    lines = [each for each in ax.collections if isinstance(each, ContourSet) and not each.filled]
    return [pd.DataFrame(each.get_paths()[0].vertices, columns=["age", "dose"]) for each in lines]


@pytest.mark.parametrize("threshold", [0.5, 0.3])
def test_boundary_is_where_the_probability_meets_the_threshold(model, threshold):
    ax = plot.boundary(model.with_threshold(threshold))
    own, *_, best = contours(ax)
    np.testing.assert_allclose(model.predict_proba(own)[1], threshold, atol=1e-9)
    line = ogive.best_line(X, Y)
    np.testing.assert_allclose(best @ line.coef, -line.intercept)
    assert f"best line: {line.accuracy:.1%} right" in texts(ax)


def test_boundary_of_estimators_and_saved_models(model, estimator, tmp_path):
    model.save(tmp_path / "model.json")
    bent = make_pipeline(SplineTransformer(), ogive.LogisticRegression()).fit(X, Y)
    for fit, data in ((estimator, (X, Y)), (bent, (X, Y)), (ogive.load(tmp_path / "model.json"), (DATA,))):
        own = contours(plot.boundary(fit, *data, best_line=False))[0]
        np.testing.assert_allclose(np.asarray(fit.predict_proba(own))[:, 1], 0.5, atol=1e-4)


def test_effect_and_its_band_match_statsmodels():
    ax = plot.effect(ogive.fit("y ~ age + dose + site", DATA), "age")
    ages, chances = ax.lines[0].get_data()
    rows = pd.DataFrame({"age": ages, "dose": DATA["dose"].median(), "site": DATA["site"].mode()[0]})
    peer = smf.logit("y ~ age + dose + site", DATA).fit(disp=0).get_prediction(rows)
    np.testing.assert_allclose(chances, peer.predicted, rtol=1e-6)
    band = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    np.testing.assert_allclose(band, peer.conf_int(), rtol=1e-6)


def test_effect_for_estimators():
    frame = DATA[["age", "grade"]].astype({"grade": "category"})
    fit = ogive.LogisticRegression().fit(frame, DATA["kind"])
    rows = pd.DataFrame({"age": frame["age"].median(), "grade": pd.Categorical([1, 2, 3])})
    drawn = [line.get_xdata() for line in plot.effect(fit, "grade", frame).lines]
    np.testing.assert_allclose(drawn, fit.predict_proba(rows).T)
    sparse = scipy.sparse.csr_array(X)
    assert plot.effect(ogive.LogisticRegression().fit(sparse, Y), 1, sparse).get_xlabel() == "x1"


def test_forest(model, estimator):
    peer = smf.logit("y ~ age + dose", DATA).fit(disp=0)
    ax, steps = plot.forest(model, per={"age": 10}), np.array([10, 1])
    np.testing.assert_allclose(ax.lines[0].get_xdata(), np.exp(peer.params[1:] * steps), rtol=1e-6)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, np.exp(peer.conf_int()[1:] * steps[:, None]), rtol=1e-6)
    np.testing.assert_allclose(
        plot.forest(estimator).lines[0].get_xdata(), np.exp(peer.params[1:]), rtol=1e-5
    )
    assert "inf" in texts(
        plot.forest(ogive.fit("y ~ age + leak", DATA.assign(leak=Y * DATA.smoker), method="mle"))
    )


def test_a_hundred_terms_do_not_overlap():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1000, 100))).add_prefix("x")
    wide = ogive.fit("y ~ .", data.assign(y=data.x77 > rng.logistic(size=1000)))
    assert "x77\n" in texts(plot.forest(wide)) and "30 strongest of 100" in texts(plot.forest(wide))
    ax = plot.forest(wide, most=None)
    ax.figure.draw_without_rendering()
    boxes = [name.get_window_extent() for name in ax.get_yticklabels()]
    assert len(boxes) == 100 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_curves_match_scikit_learn(model, estimator):
    chances = estimator.predict_proba(X)[:, 1]
    for arguments in ((model, DATA), (estimator, X, Y), (model.evaluate(DATA),)):
        roc = metrics.roc_curve(Y, chances, drop_intermediate=False)[:2]
        np.testing.assert_allclose(plot.roc(*arguments).lines[0].get_data(), roc)
        assert f"{metrics.average_precision_score(Y, chances):.3f}" in texts(
            plot.precision_recall(*arguments)
        )
        expected = metrics.confusion_matrix(Y, chances >= 0.5, normalize="true")
        np.testing.assert_allclose(plot.confusion(*arguments).images[0].get_array(), expected)
        assert "slope 1.00" in texts(plot.calibration(*arguments))
    assert "cross-validation" in texts(plot.calibration(model.validate(1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("heaviest", [1, 4])
def test_roc_with_ties_certainties_and_weights(dtype, heaviest):
    rng = np.random.default_rng(0)
    chances = rng.choice([-0.0, 0.0, 1e-30, 0.3, 0.5, np.nextafter(0.5, 1), 1.0], 300).astype(dtype)
    y, weights = (rng.random(300) < 0.2 + 0.6 * chances).astype(int), rng.integers(heaviest, size=300) + 1.0
    cases = Cases(np.column_stack((1 - chances, chances)), y, weights)
    line = plot.roc(Evaluation((0, 1), 0.5, "a test", 0.0, cases)).lines[0]
    expected = metrics.roc_curve(y, chances, sample_weight=weights, drop_intermediate=False)[:2]
    np.testing.assert_allclose(line.get_data(), expected)
    assert line.get_label() == f"AUC {metrics.roc_auc_score(y, chances, sample_weight=weights):.3f}"


def test_roc_rounds_its_area_as_the_evaluation_does():
    # With 8 events and 10 others, every other possible area ends in a 5 at the fourth place.
    rng, y, ax = np.random.default_rng(0), np.repeat([1, 0], [8, 10]), Figure().add_subplot()
    for chances in rng.random((30, 18)):
        cases = Cases(np.column_stack((1 - chances, chances)), y, np.ones(18))
        judged = Evaluation((0, 1), 0.5, "a test", 0.0, cases)
        assert plot.roc(judged, ax=ax).lines[-2].get_label() == f"AUC {judged.auc:.3f}"


def test_many_rows_make_a_small_drawing():
    data = people(100_000)
    large = ogive.fit("y ~ age + dose", data)
    x, y = plot.roc(large, data).lines[0].get_data()
    assert len(x) < 7000
    assert np.trapezoid(y, x) == pytest.approx(
        metrics.roc_auc_score(data.y, large.predict_proba(data)[1]), abs=1e-5
    )
    ax = plot.boundary(large, best_line=False)
    assert sum(len(each.get_offsets()) for each in ax.collections) < 3100 and "A sample of" in texts(ax)


@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("ratios", [None, [0.2, 1.0]])
def test_path_of_an_estimator_marks_the_best_score(legacy, ratios):
    fit = ogive.LogisticRegressionCV(Cs=6, l1_ratios=ratios, use_legacy_attributes=legacy).fit(
        X, DATA["kind"]
    )
    ax = plot.path(fit)
    Cs, losses = ax.child_axes[0].lines[0].get_data()
    assert Cs[np.argmin(losses)] == np.ravel(fit.C_)[0] and "age (b)" in texts(ax)


def test_path_of_a_model_passes_through_its_coefficients():
    lasso = ogive.fit("y ~ age + dose", DATA, method="lasso", C=0.05)
    lines = {line.get_label(): line.get_data() for line in plot.path(lasso).lines}
    expected = lasso.coefficients()["estimate"][1] * DATA["age"].std(ddof=0)
    assert np.interp(0.05, *lines["age"]) == pytest.approx(expected, rel=1e-3)
    assert not plot.path(ogive.regularization_path(X, Y, 10)).child_axes


def test_scales():
    x, chances = plot.sigmoid(1, -2).lines[-1].get_data()
    np.testing.assert_allclose(chances, expit(1 - 2 * x))
    x, chances = plot.odds().lines[0].get_data()
    np.testing.assert_allclose(chances, x / (1 + x))
    x, chances = plot.log_odds().lines[0].get_data()
    np.testing.assert_allclose(chances, expit(x))


def test_every_figure_uses_its_axes_and_keeps_names_as_text():
    data = DATA[["age", "dose", "kind"]].rename(columns={"age": "$x$", "dose": "<script>"})
    data["kind"] = data["kind"].map({"a": "$\\no$", "b": "_$x$", "c": "<b>&"})
    fit = ogive.fit("kind ~ .", data, method="ridge")
    judged = fit.evaluate(data)
    calls = dict.fromkeys((plot.roc, plot.precision_recall, plot.calibration, plot.confusion), (judged,))
    calls |= dict.fromkeys((plot.boundary, plot.forest, plot.path), (fit,)) | {plot.effect: (fit, "$x$")}
    for draw, arguments in calls.items():
        ax = Figure().add_subplot()
        assert draw(*arguments, ax=ax) is ax and ax.get_title() and ax.get_xlabel()
        assert "_$x$" in texts(ax)


def test_refusals(model, estimator):
    for message, call in {
        "keeps no rows": lambda: plot.roc(estimator),
        "needs y": lambda: plot.roc(estimator, X),
        "has the value 2": lambda: plot.confusion(estimator, X, Y + 1),
        "Leave y out": lambda: plot.roc(model, DATA, Y),
        "two classes": lambda: plot.roc(model, DATA[Y == 1]),
        "two numeric variables": lambda: plot.boundary(ogive.fit("y ~ age + sex", DATA)),
        "penalised": lambda: plot.path(model),
        "fitted estimator": lambda: plot.forest(ogive.LogisticRegression()),
        "Did you mean": lambda: plot.effect(model, "agee"),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
