"""Every method and command either works for the ordinal and conditional kinds, or says why not."""

import json
import pickle
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest
from kinds_oracle import graded, matched
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import ogive
from ogive import Model, ModelError, plot
from ogive.cli import app
from ogive.report import pictures

FORMULA, ORDER = "y ~ x + z + g", {"order": [0, 1, 2, 3]}
CASES = {
    "ordinal": (graded(), ORDER),
    "ordinal of two": (graded(n_classes=2), {"order": [0, 1]}),
    "ordinal separated": (graded().assign(y=lambda data: data["y"].mask(data["g"] == "c", 3)), ORDER),
    "conditional": (matched(), {"strata": "set"}),
    "conditional separated": (matched().assign(y=lambda data: 1 * (data["x"] > 0)), {"strata": "set"}),
}


def drawn(figure, *arguments):
    return lambda model, data: figure(model, *arguments, ax=Figure().add_subplot()).has_data()


USES = {
    "coefficients": lambda model, data: len(model.coefficients(interval="profile")),
    "odds_ratios": lambda model, data: len(model.odds_ratios()) == 4,
    "covariance": lambda model, data: model.covariance().index.tolist() == model.record.names[1:],
    "term_tests": lambda model, data: model.term_tests()["p_value"].between(0, 1).all(),
    "proportional_odds_test": lambda model, data: len(model.proportional_odds_test()) == 4,
    "marginal_effects": lambda model, data: len(model.marginal_effects()) == 4 * len(model.classes),
    "influence": lambda model, data: model.influence(),
    "summary": lambda model, data: model.kind.capitalize() in model.summary(3).html(),
    "to_dict": lambda model, data: model.to_dict()["kind"] == model.kind,
    "predict": lambda model, data: model.predict(data).isin(model.classes).all(),
    "predict_proba": lambda model, data: (model.predict_proba(data).sum(axis=1) - 1).abs().max() < 1e-12,
    "predictions": lambda model, data: len(model.predictions(data, keep=["w"])) == len(data),
    "predict_interval": lambda model, data: model.predict_interval(data)["lower"].notna().any(),
    "evaluate": lambda model, data: model.evaluate(data).auc > 0.6,
    "cross_validate": lambda model, data: model.cross_validate(test_size=0.5).auc > 0.6,
    "validate": lambda model, data: model.validate(),
    "with_threshold": lambda model, data: (model.with_threshold(0.0).predict(data) == 1).all(),
    "to_sql": lambda model, data: model.to_sql("postgres"),
    "effect": drawn(plot.effect, "x"),
    "boundary": drawn(plot.boundary),
    "path": drawn(plot.path),
    **{
        name: drawn(getattr(plot, name))
        for name in ("forest", "roc", "precision_recall", "calibration", "confusion")
    },
}
REFUSED = {
    "ordinal": {"with_threshold"},
    "conditional": {"marginal_effects", "predict_interval", "to_sql", "effect", "boundary"},
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    data, options = CASES[request.param]
    return ogive.fit(FORMULA, data, **options), data, request.param


def test_no_method_is_left_out():
    methods = {name for name in dir(Model) if callable(getattr(Model, name)) and name[0] != "_"}
    assert methods - set(USES) == {
        "compare",
        "save",
        "report",
        "training",
        "quick_profile",
        "prediction_batches",
    }


@pytest.mark.parametrize("use", USES)
def test_works_or_is_refused(case, use):
    model, data, name = case
    refused = REFUSED[model.kind] | {"influence", "validate", "path"}
    if use in refused or (use == "proportional_odds_test" and name != "ordinal"):
        with pytest.raises(ModelError, match=r"ordinal|conditional|cannot be tested|penal"):
            USES[use](model, data)
    else:
        assert USES[use](model, data)


def test_saving_changes_nothing(case, tmp_path):
    model, data, _ = case
    model.save(tmp_path / "model.json")
    for other in (ogive.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert str(other) == str(model)
        assert_frame_equal(other.predictions(data), model.predictions(data), check_exact=True)
        assert_frame_equal(other.coefficients(), model.coefficients(), check_exact=True)


def test_a_file_with_unordered_thresholds_is_refused(tmp_path):
    ogive.fit(FORMULA, graded(), **ORDER).save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    content["coefficients"][-1] = [-9.0]
    path.write_text(json.dumps(content))
    with pytest.raises(ModelError, match="out of order"):
        ogive.load(path)


def test_report(case, tmp_path, monkeypatch):
    model = case[0]
    monkeypatch.setattr(pictures, "_drawn", lambda draw, size: "data:,")
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"{model.kind.capitalize()} logistic regression" in page
    assert ("What if" in page) == ("Thresholds" in page) == (model.kind == "ordinal")


@pytest.mark.parametrize("name", [name for name in CASES if "ordinal" in name])
def test_sql_agrees_with_predictions(name):
    data, options = CASES[name]
    model = ogive.fit(FORMULA, data, offset="o", **options)
    with duckdb.connect() as duck, closing(sqlite3.connect(":memory:")) as lite:
        data.to_sql("data", lite)
        for got in (
            duck.register("data", data).sql(model.to_sql()).df(),
            pd.read_sql(model.to_sql("sqlite"), lite),
        ):
            assert_allclose(got, model.predictions(data).drop(columns="reason").astype(float), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("ordinal", ["--order", "0,1,2,3"]),
        ("ordinal of two", ["--order", "0", "--order", "1"]),
        ("conditional", ["--strata", "set"]),
    ],
)
def test_commands(name, flags, tmp_path, monkeypatch):
    def run(*arguments, code=0):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        return result

    monkeypatch.chdir(tmp_path)
    data, options = CASES[name]
    model = ogive.fit(FORMULA, data, **options)
    data.filter(["y", "x", "z", "g", "set"]).to_csv("data.csv", index=False)
    answer = json.loads(run("fit", "data.csv", "--target", "y", *flags, "--out", "m.json", "--json").stdout)
    assert_allclose([row["estimate"] for row in answer["coefficients"]], model.coefficients()["estimate"])
    run("predict", "m.json", "data.csv", "--out", "scores.csv")
    assert_allclose(pd.read_csv("scores.csv").filter(like="probability"), model.predict_proba(data), 1e-6)
    judged = json.loads(run("evaluate", "m.json", "data.csv", "--json").stdout)
    assert_allclose(judged["log_loss"], model.evaluate(data).log_loss)
    exported = run("export", "m.json", "--sql", "duckdb", code=int(model.kind == "conditional"))
    assert "SELECT" in exported.stdout or "conditional" in exported.stderr


@pytest.mark.parametrize("name", ["ordinal", "conditional"])
@pytest.mark.parametrize(
    "options",
    [{"method": "firth"}, {"method": "lasso"}, {"C": 1}, {"flic": True}, {"cov": "HC0"}, {"cluster": "g"}],
)
def test_unsupported_options(name, options):
    with pytest.raises(ModelError, match=f"not available for an? {name} model"):
        ogive.fit(FORMULA, CASES[name][0], **CASES[name][1], **options)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("w ~ x", {"order": [1, 2]}, "also has"),
        ("w ~ x", {"order": [1, 2, 3, 4]}, "is not a value"),
        ("w ~ x", {"order": [1, 2, 2, 3]}, "twice"),
        ("w ~ x", {"order": [1]}, "from 2 to"),
        ("w ~ x", {"order": "123"}, "as a list"),
        ("w ~ x", {"order": [1, 2, 3], "event": 3}, "cannot go with `order`"),
        ("w ~ x", {"order": [1, 2, 3], "strata": "set"}, "cannot go with `order`"),
        ("w ~ x", {"order": [1, 2, 3], "threshold": 0.2}, "ordinal"),
        ("w ~ x", {"strata": "set"}, "two classes"),
        ("I(w / 3) ~ x", {"strata": "set"}, "fractions"),
        ("y ~ x", {"strata": "set", "weights": "w"}, "no weights"),
        ("y ~ x", {"strata": "z"}, "has both outcomes"),
        ("y ~ shared", {"strata": "set"}, "shared.* is constant within"),
    ],
)
def test_senseless_requests(formula, options, message):
    with pytest.raises(ModelError, match=message):
        ogive.fit(formula, matched(), **options)


def test_comparing_models():
    data = matched()
    small, large = (ogive.fit(formula, data, strata="set") for formula in ("y ~ x + z", FORMULA))
    assert_allclose(small.compare(large)["statistic"], large.term_tests()["statistic"][2])
    with pytest.raises(ModelError, match="differ in"):
        ogive.fit("y ~ x", data).compare(large)
