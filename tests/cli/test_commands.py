import io
import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from shared_data import ROOT, SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("always::ogive.UnscoredRowsWarning")
IRIS = ROOT / "examples" / "iris.csv"
FIT = ("fit", "data.csv", "--formula", "y ~ age + site")


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_iris_says_in_plain_words_that_setosa_is_separable(ogive_command):
    result = ogive_command("fit", IRIS, "--target", "Species")
    for phrase in (
        "setosa is separable from the rest",
        "Firth",
        "Odds ratio",
        "5-fold",
        "Precision",
        "always guessing",
    ):
        assert phrase in result.stdout
    assert not result.stderr and "\x1b" not in result.stdout


def test_json_holds_the_fit_and_is_the_same_each_time(ogive_command):
    text = ogive_command(
        "fit", "data.csv", "--target", "y", "--drop", "dose", "--categorical", "grade", "--json"
    ).stdout
    assert (
        text
        == ogive_command(
            "fit", "data.csv", "--target", "y", "--drop", "dose", "--categorical", "grade", "--json"
        ).stdout
    )
    got = strict_json(text)
    expected = smf.logit("y ~ age + sex + site + C(grade) + smoker", pd.read_csv("data.csv")).fit(disp=0)
    assert_allclose(
        sorted(row["estimate"] for row in got["coefficients"]), sorted(expected.params), rtol=1e-6
    )
    assert (got["left_out"], got["event"], got["evaluation"]["n"]) == ({"customer": "an ID"}, 1, 400)
    documented = (ROOT / "docs" / "command-line.md").read_text()
    keys = [*got, *got["evaluation"], *got["coefficients"][0], *got["statistics"], *got["rows"]]
    assert not [key for key in keys if f"`{key}`" not in documented]


def test_infinite_estimates_are_valid_json(ogive_command):
    got = strict_json(ogive_command("fit", IRIS, "--target", "species", "--method", "mle", "--json").stdout)
    assert got["separation"]["pairs"] == [["setosa", "versicolor"], ["setosa", "virginica"]]
    assert all(row["estimate"] is None and row["status"] != "finite" for row in got["coefficients"])


def test_fit_predict_evaluate_and_export_agree(ogive_command):
    ogive_command(*FIT, "--out", "model.json", "--cost-false-positive", 1, "--cost-false-negative", 4)
    data = pd.read_csv("data.csv")
    expected = smf.logit("y ~ age + site", data).fit(disp=0).predict()
    data.iloc[:, ::-1].to_parquet("new.parquet")
    assert not ogive_command(
        "predict", "model.json", "new.parquet", "--out", "s.parquet", "--keep", "customer"
    ).stdout
    piped = ogive_command(
        "predict", "model.json", "-", "--keep", "customer", input=Path("data.csv").read_bytes()
    )
    query = ogive_command("export", "model.json", "--sql", "duckdb", "--keep", "customer").stdout
    with duckdb.connect() as connection:
        by_sql = connection.register("data", data).sql(query).df()
    for scores in (pd.read_parquet("s.parquet"), pd.read_csv(io.StringIO(piped.stdout)), by_sql):
        assert scores["customer"].tolist() == data["customer"].tolist()
        assert_allclose(scores["probability_1"], expected, rtol=1e-7)
        assert (scores["predicted"].astype(int) == (expected >= 0.2)).all()
    for threshold, options in ((0.2, ()), (0.6, ("--threshold", 0.6))):
        got = strict_json(ogive_command("evaluate", "model.json", "data.csv", "--json", *options).stdout)
        assert got["accuracy"] == pytest.approx(np.mean((expected >= threshold) == data["y"]))


def test_rows_that_cannot_be_scored_keep_their_place_with_a_reason(ogive_command):
    ogive_command(*FIT, "--out", "model.json")
    Path("new.csv").write_text("Site,AGE,note\neast,50,=1+1\nmoon,50,a\nwest,,b\nwest,old,c\n west ,50,007\n")
    result = ogive_command("predict", "model.json", "new.csv", "--keep", "note")
    scores = pd.read_csv(io.StringIO(result.stdout), dtype={"note": str})
    assert scores["note"].tolist() == ["'=1+1", "a", "b", "c", "007"]
    assert scores["predicted"].notna().tolist() == [True, False, False, False, True]
    assert all(
        word in reason for word, reason in zip(("moon", "missing", "old"), scores["reason"][1:4], strict=True)
    )
    assert "3 of 5 rows" in result.stderr


@pytest.mark.parametrize("how", [("--target", "y", "--categorical", "code"), ("--formula", "y ~ C(code)")])
def test_the_saved_schema_keeps_codes_as_levels(ogive_command, how):
    Path("codes.csv").write_text("code,y\n" + "007,1\n007,1\n007,1\n007,0\n7,0\n7,0\n7,0\n7,1\n" * 3)
    ogive_command("fit", "codes.csv", *how, "--out", "model.json")
    scores = ogive_command("predict", "model.json", "-", input="code\n007\n7\n").stdout
    assert_allclose(pd.read_csv(io.StringIO(scores))["probability_1"], [0.75, 0.25])


def test_separable_gives_the_verdict_and_both_accuracies(ogive_command):
    text = ogive_command("separable", IRIS, "--target", "species", "--time-limit", 1).stdout
    assert (
        "setosa against the rest\nSeparable" in text and "virginica against the rest\nNot separable" in text
    )
    x = np.linspace(-4, 4, 30)
    curve = {"x": np.tile(x, 2), "height": np.add.outer([-0.02, 0.02], 1 / (1 + np.exp(-x))).ravel()}
    pd.DataFrame(curve | {"side": np.repeat(["below", "over"], 30)}).to_csv("curve.csv", index=False)
    (got,) = strict_json(ogive_command("separable", "curve.csv", "--target", "side", "--json").stdout)[
        "verdicts"
    ]
    assert (got["class"], got["separation"], got["exact"]) == ("over", "none", True)
    assert_allclose([got["fitted_accuracy"], got["best_accuracy"]], [36 / 60, 42 / 60])


def test_the_options_of_the_library_reach_it(ogive_command):
    def run(*options):
        return strict_json(ogive_command(*FIT, "--json", *options).stdout)

    assert run("--cov", "hc3", "--event", "0")["cov"] == "HC3" and run("--event", "0")["event"] == 0
    assert run("--weights", "grade")["statistics"]["n_obs"] == pd.read_csv("data.csv")["grade"].sum()
    assert "clusters" in run("--cluster", "grade")["evaluation"]["how"]
    assert run("--test-size", 0.25, "--seed", 3)["evaluation"]["n"] == 100
    assert run("--no-evaluation", "--trials", "grade", "--offset", "dose")["evaluation"] is None
    bounded = run("--C", 0.5, "--l1-ratio", 0.3, "--bounds", "age=:0")
    assert (bounded["method"], bounded["penalty"]["C"], bounded["coefficients"][1]["estimate"]) == (
        "elasticnet",
        0.5,
        0,
    )


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("fit", "data.csv"), 2, "--target"),
        (("fit", "data.csv", "--target", "smokr"), 1, "Did you mean 'smoker'"),
        (("fit", "absent.csv", "--target", "y"), 1, "Cannot read absent.csv"),
        (("fit", "data.csv", "--target", "customer"), 1, "an ID"),
        (("fit", "data.csv", "--target", "age"), 1, "--trials"),
        ((*FIT, "--out", "data.csv"), 1, "would overwrite"),
        ((*FIT, "--test-size", 20), 1, "between 0 and 1"),
        ((*FIT, "--bounds", "age"), 2, "TERM=LOW:HIGH"),
        ((*FIT, "--cost-false-positive", 2), 2, "both"),
        (("predict", "data.csv", "model.json"), 1, "not an ogive model"),
        (("predict", "model.json", IRIS), 1, "no column 'age'"),
        (("predict", "model.json", "data.csv", "--out", "model.json"), 1, "would overwrite"),
        (("export", "model.json", "--sql", "cobol"), 1, "duckdb"),
        (("export", "model.json", "--sql", "sqlite", "--out", "model.json"), 1, "would overwrite"),
        (("separable", "data.csv", "--target", "y", "--time-limit", -1), 1, "time limit"),
    ],
)
def test_a_mistake_is_explained_on_standard_error(ogive_command, arguments, code, message):
    ogive_command(*FIT, "--out", "model.json", "--no-evaluation")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = ogive_command(*arguments, code=code)
    assert message in result.stderr and "in Python" not in result.stderr and not result.stdout
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@needs_shared
@pytest.mark.parametrize(
    "name", ["semicolons", "decimal-comma", "value-spaces", "header-case", "trailing-separator"]
)
def test_another_form_of_a_file_gives_the_same_output(ogive_command, name):
    def run(name):
        return ogive_command(
            "fit", SHARED / "files" / f"{name}.csv", "--formula", "survived ~ sex + fare + pclass", "--json"
        )

    assert run(name).stdout == run("clean").stdout


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_excel"])
@pytest.mark.parametrize("limit", [(), ("--memory-limit", "1")])
def test_a_header_alone_gives_no_scores_and_cannot_be_judged(ogive_command, writer, limit):
    frame = pd.DataFrame({"x": [1, 2, 3, 4] * 5, "g": list("aabbb") * 4, "y": [0, 1, 1, 0] * 5})
    frame = frame.assign(on=pd.date_range("2024-01-01", periods=20), ok=frame.index % 3 == 0)
    frame.to_csv("few.csv", index=False)
    ogive_command("fit", "few.csv", "--target", "y", "--C", 1, "--no-evaluation", "--out", "m.json")
    with open("none", "wb") as file:
        getattr(frame[:0], writer)(file, index=False)
    scores = ogive_command("predict", "m.json", "none", "--keep", "g", *limit).stdout
    assert scores == "g,predicted,probability_0,probability_1,reason\n"
    assert "no rows" in ogive_command("evaluate", "m.json", "none", *limit, code=1).stderr


def test_a_report_is_not_written_under_the_name_of_another_format(ogive_command):
    assert ".html" in ogive_command("fit", "data.csv", "--target", "y", "--report", "r.pdf", code=1).stderr


def test_columns_joined_by_commas_get_the_remedy(ogive_command):
    refusal = ogive_command("fit", "data.csv", "--target", "y", "--drop", "age,site", code=1).stderr
    assert "repeating the option" in refusal
