"""No argument of any front door is silently ignored: it changes the result, or it is refused.

The arguments are read from the signatures, so a new one fails here until it has a case.
"""

import inspect
import pickle
import re
import warnings
from contextlib import nullcontext
from dataclasses import fields
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from model_data import people
from typer.testing import CliRunner

import ogive
from ogive.cli import app
from ogive.estimators import solving
from ogive.tables import ReadOptions

MIGRATION = Path(__file__).parents[2] / "docs" / "migrating-from-scikit-learn.md"
DATA = people(120).assign(
    id=np.arange(120) + 1000,
    set=np.arange(120) // 4,
    day=np.resize(["01/02/2024", "03/04/2024", "02/01/2024"], 120),
)
DATA.loc[::7, "site"] = "EAST"
X, Y = DATA[["age", "dose", "grade"]], DATA["y"]


class Given:
    """A value to try, where the `context` holds with it and without it."""

    def __init__(self, value, **context):
        self.value, self.context = value, context


class Refused(Given):
    """A value whose effect is an error."""


def assert_matters(run, name, case):
    case = case if isinstance(case, Given) else Given(case)
    with warnings.catch_warnings(action="ignore"):
        without = run(**case.context)
        try:
            changed = run(**case.context | {name: case.value})
        except ValueError:
            if isinstance(case, Refused):
                return
            raise
    assert changed != without


def parameters(function):
    own = inspect.signature(function).parameters.values()
    return [each.name for each in own if each.default is not each.empty]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)


# The estimators, and the other functions of arrays.

WITHOUT_EFFECT = re.findall(
    r"`(\w+)`", re.search(r"\|(.*)\| accepted, with no effect", MIGRATION.read_text())[1]
)
ARRAYS = {
    "penalty": "l1",
    "C": 0.1,
    "Cs": 4,
    "alpha": 10,
    "alphas": Given(4, Cs=10),
    "l1_ratio": 0.5,
    "l1_ratios": [0.5],
    "span": 10,
    "cv": 3,
    "scoring": "roc_auc",
    "refit": False,
    "use_legacy_attributes": False,
    "tol": 0.5,
    "max_iter": 1,
    "verbose": 1,
    "warm_start": True,
    "fit_intercept": False,
    "class_weight": "balanced",
    "standardize": True,
    "penalty_factor": [5, 5, 5],
    "bounds": (-0.01, 0.01),
    "sample_weight": DATA["grade"],
    "offset": DATA["dose"] ** 2,
}
ESTIMATORS = {ogive.LogisticRegression: {}, ogive.LogisticRegressionCV: {"Cs": 3, "cv": 2}}


@pytest.mark.parametrize(
    ("cls", "name"),
    [
        (cls, name)
        for cls in ESTIMATORS
        for name in parameters(cls) + parameters(cls.fit)
        if name not in (*WITHOUT_EFFECT, "n_jobs")
    ],
)
def test_estimators(cls, name, capsys):
    def run(sample_weight=None, offset=None, **options):
        model = cls(**ESTIMATORS[cls] | options).fit(X[:60], Y[:60]).fit(X, Y, sample_weight, offset)
        found = [getattr(model, each, None) for each in ("coef_", "n_iter_", "scores_")]
        return pickle.dumps(found), capsys.readouterr().out

    assert_matters(run, name, ARRAYS[name])


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize(("n_jobs", "limits"), [(1, [1]), (-1, []), (-10_000, [1])])
def test_n_jobs_limits_the_threads(cls, n_jobs, limits, monkeypatch):
    asked = []
    monkeypatch.setattr(solving, "at_most_threads", lambda most: asked.append(most) or nullcontext())
    cls(n_jobs=n_jobs, **ESTIMATORS[cls]).fit(X, Y)
    assert asked == limits


@pytest.mark.parametrize(
    "method", ["decision_function", "predict", "predict_proba", "predict_log_proba", "score"]
)
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_methods_of_estimators(cls, method):
    call = getattr(cls(**ESTIMATORS[cls]).fit(X, Y), method)
    for name in parameters(call):
        rows = (X, Y) if method == "score" else (X,)
        assert_matters(lambda rows=rows, **options: pickle.dumps(call(*rows, **options)), name, ARRAYS[name])


@pytest.mark.parametrize("name", parameters(ogive.regularization_path))
def test_the_path(name, capsys):
    def run(**options):
        return ogive.regularization_path(X, Y, **{"Cs": 3} | options).coef.tobytes(), capsys.readouterr().out

    assert_matters(run, name, ARRAYS[name])


def test_separation_and_the_best_line():
    assert (parameters(ogive.separation), parameters(ogive.best_line)) == (["sample_weight"], ["time_limit"])
    assert ogive.separation(X, Y).kind != ogive.separation(X, Y, sample_weight=(X["age"] > 50) == Y).kind
    assert [ogive.best_line(X[:30], Y[:30], time_limit).exact for time_limit in (0, 600)] == [False, True]


# `ogive.fit` and the model.

FORMULA = "y ~ age + dose + site + day"
HOW_TO_READ = {"level_case": "keep", "day_first": True}
READING = {
    "encoding": Refused("utf-16"),
    "separator": Refused(";"),
    "sheet": Refused("second"),
    "header_line": Refused(2),
    "skip_lines": [3],
    "missing": [str(DATA["age"][1])],
    "categorical": Refused(["age"]),
    "drop": Refused(["age"]),
    "level_case": "merge",
    "decimal": Refused(","),
    "day_first": False,
    "memory_limit": Refused("plenty"),
}
FITTING = READING | {
    "method": "firth",
    "event": 0,
    "weights": "grade",
    "trials": "grade",
    "offset": "dose",
    "cov": "HC3",
    "cluster": "set",
    "strata": "set",
    "order": [1, 0],
    "C": 0.1,
    "l1_ratio": Given(0.5, C=0.1),
    "bounds": Given({"age": (None, 0)}, C=0.1),
    "flic": Given(True, method="firth"),
    "threshold": 0.2,
    "costs": (1, 4),
    "seed": Given(1, method="ridge"),
    "drop_ids": Given(True, formula="y ~ ."),
    "scope": Given({"cut": 60}, formula="y ~ I(age > cut)", scope={"cut": 50}),
    "scheduler": Refused("unused", method="firth"),  # refused before any connection is made
}
READ_OPTIONS = [each.name for each in fields(ReadOptions)]


@pytest.mark.parametrize("name", parameters(ogive.fit) + READ_OPTIONS)
def test_fit(name):
    def run(formula=FORMULA, **options):
        model = ogive.fit(formula, "data.csv", **HOW_TO_READ | options)
        return model.record.estimates.coef.tobytes(), model.coefficients().to_json(), model.threshold

    assert_matters(run, name, FITTING[name])


@cache
def fitted(**options):
    DATA.replace("EAST", "east").to_csv("training.csv", index=False)
    return ogive.fit(FORMULA, "training.csv", **HOW_TO_READ, **options)


def shown(result):
    if isinstance(result, ogive.Model):
        return result.threshold
    if result is None:
        return Path("out").read_text()
    if isinstance(result, pd.DataFrame | pd.Series):
        return result.to_csv()
    return list(map(shown, result)) if hasattr(result, "__next__") else str(result)


METHODS = READING | {
    "level": 0.5,
    "interval": "profile",
    "variables": ["age"],
    "most_rows": 2,
    "keep": ["id"],
    "data": "data.csv",
    "folds": 3,
    "test_size": 0.3,
    "seed": 1,
    "resamples": 7,
    "threshold": 0.2,
    "costs": (1, 4),
    "inputs": Refused(["out"]),
    "dialect": "mysql",
    "table": "visits",
}


def arguments_of_methods():
    for method, function in inspect.getmembers(ogive.Model, inspect.isfunction):
        if not method.startswith("_") and method != "report":
            reads = "reading" in inspect.signature(function).parameters
            yield from ((method, name) for name in parameters(function) + READ_OPTIONS * reads)


@pytest.mark.parametrize(("method", "name"), list(arguments_of_methods()))
def test_methods_of_a_model(method, name):
    call = getattr(fitted(), method)
    usual = {"data": "data.csv", "path": "out", "resamples": 5}
    usual = {key: usual[key] for key in inspect.signature(call).parameters if key in usual and key != name}
    assert_matters(lambda **options: shown(call(**usual | options)), name, METHODS[name])


def test_options_that_agree_with_the_model_may_be_given_again():
    assert fitted().predict("data.csv", categorical=["Site"], drop=["id"], level_case="merge").notna().all()


def test_the_report():
    model = ogive.fit("y ~ smoker", DATA)
    run = cache(
        lambda evaluation=None, **options: shown(
            model.report("out", evaluation and model.evaluate(DATA), **options)
        )
    )
    for name in parameters(model.report):
        assert_matters(run, name, {"evaluation": True, "seed": 1, "inputs": Refused(("out",))}[name])


@pytest.mark.parametrize("method", ["coefficients", "odds_ratios", "marginal_effects"])
def test_a_level_is_refused_where_there_are_no_intervals(method):
    with pytest.raises(ogive.ModelError, match="interval"):
        getattr(fitted(C=1), method)(level=0.9)


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        *(("data.parquet", *each) for each in [("sheet", 1), ("header_line", 2)]),
        *((path, "encoding", "cp1252") for path in ("data.parquet", "data.xlsx")),
        *((path, "separator", ";") for path in ("data.parquet", "data.xlsx")),
        *(("data.csv", name, ["absent"]) for name in ("drop", "categorical")),
        *((None, name, ["absent"]) for name in ("drop", "categorical")),
        (None, "missing", ["-999"]),
    ],
)
def test_an_option_that_the_data_has_no_use_for_is_refused(path, name, value):
    data = DATA[["y", "age"]]
    if path not in (None, "data.csv"):
        (data.to_excel if path.endswith("xlsx") else data.to_parquet)(path, index=False)
    with pytest.raises(ValueError, match=f"{name.replace('_', '.')}|absent"):
        ogive.fit("y ~ age", path or data, **{name: value})


# The command line.

COMMANDS = typer.main.get_command(app).commands
USUAL = {
    "fit": (["data.csv"], HOW_TO_READ | {"formula": FORMULA, "evaluation": False}),
    "predict": (["model.json", "data.csv"], {}),
    "evaluate": (["model.json", "data.csv"], {}),
    "export": (["model.json"], {"sql": "duckdb"}),
    "separable": (["few.csv"], HOW_TO_READ | {"target": "y", "time_limit": 1e-9, "json": True}),
}
FLAGS = FITTING | {
    "target": Given("smoker", formula=None, target="y"),
    "formula": "y ~ age",
    "out": "out",
    "report": Given("out", evaluation=True, formula="y ~ smoker"),
    "json": Given(True, json=None),
    "all_terms": Given(True, formula="y ~ C(age)", C=1),
    "bounds": Given(["age=:0"], C=0.1),
    "cost_false_positive": Given(9, cost_false_positive=1, cost_false_negative=1),
    "cost_false_negative": Given(9, cost_false_positive=1, cost_false_negative=1),
    "folds": Given(3, evaluation=True),
    "test_size": Given(0.3, evaluation=True),
    "seed": Given(1, evaluation=True),
    "evaluation": True,
    "keep": ["id"],
    "sql": "mysql",
    "table": "visits",
}


def invoke(command, **options):
    line, usual = USUAL[command]
    flags = {each.name.lower(): each for each in COMMANDS[command].params}
    for name, value in (usual | options).items():
        flag = flags[name.lower()]
        if isinstance(value, bool):
            line = [*line, (flag.opts if value else flag.secondary_opts)[0]]
        elif value is not None:
            line = [*line, *(f"{flag.opts[0]}={each}" for each in np.atleast_1d(value))]
    result = CliRunner().invoke(app, [command, *line], catch_exceptions=False)
    if result.exit_code:
        raise ValueError(result.stderr)
    return result.stdout, Path("out").exists()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (command, each.name)
        for command in COMMANDS
        for each in COMMANDS[command].params
        if each.opts[0].startswith("-")
    ],
)
def test_commands(command, name):
    fitted().save("model.json")
    DATA[["y", "dose", "site", "day"]][:24].assign(age=DATA["age"]).to_csv("few.csv", index=False)
    own = {"target": "site", "time_limit": 600, "level_case": Refused(None)} if command == "separable" else {}
    assert_matters(partial(invoke, command), name, (FLAGS | own)[name])


def test_a_term_is_bounded_only_once():
    with pytest.raises(ValueError, match="twice"):
        invoke("fit", C=1, bounds=["age=0:", "age=:1"])
