import io
import os
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from model_data import people
from numpy.testing import assert_allclose

import ogive
from ogive.model.formula import expressions
from ogive.model.sql import arithmetic
from ogive.model.sql.query import DIALECTS

pytestmark = pytest.mark.filterwarnings("ignore::ogive.UnscoredRowsWarning")
# A connection string for psql, such as "host=localhost user=postgres". Only temporary tables are made.
POSTGRES = os.environ.get("OGIVE_TEST_POSTGRES")
postgres = pytest.param(
    "postgres", marks=pytest.mark.skipif(not POSTGRES, reason="OGIVE_TEST_POSTGRES is not set")
)
engines = pytest.mark.parametrize("dialect", ["duckdb", "sqlite", postgres])


def run_in_postgres(query, data, table):
    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    types = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp", "O": "text"}
    columns = ", ".join(f"{quoted(name)} {types[data[name].dtype.kind]}" for name in data)
    script = (
        f"CREATE TEMP TABLE {quoted(table)} ({columns});\nCOPY {quoted(table)} FROM STDIN CSV;\n"
        f"{data.to_csv(index=False, header=False)}\\.\n{query};"
    )
    command = ["psql", POSTGRES, "--no-psqlrc", "--quiet", "--csv", "--set=ON_ERROR_STOP=1"]
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return pd.read_csv(io.StringIO(done.stdout), true_values=["t"], false_values=["f"])


def run(query, data, dialect, table="data"):
    if dialect == "duckdb":
        with duckdb.connect() as connection:
            return connection.register(table, data).sql(query).df()
    if dialect == "postgres":
        return run_in_postgres(query, data, table)
    with closing(sqlite3.connect(":memory:")) as connection:
        data.to_sql(table, connection, index=False)
        return pd.read_sql(query, connection)


def check(model, data, dialect, keep=(), table="data"):
    got, expected = (
        run(model.to_sql(dialect, table, keep), data, dialect, table),
        model.predictions(data, keep),
    )
    assert list(got.columns) == list(expected.columns[:-1])
    chances = slice(len(keep) + 1, len(got.columns))
    assert_allclose(got.iloc[:, chances].astype(float), expected.iloc[:, chances], rtol=0, atol=1e-12)
    for name in got.columns[: len(keep) + 1]:
        assert got[name].isna().equals(expected[name].isna())
        assert got[name].dropna().tolist() == expected[name].dropna().tolist()


def dated(data):
    return data.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(data["dose"] * 1000, "h").dt.round("ms")
    )


def new_rows():
    data = dated(people(60, seed=1)).astype({"smoker": "boolean"})
    for row, name in enumerate(["age", "dose", "sex", "site", "smoker", "day"]):
        data.loc[row, name] = None
    data.loc[10, "site"], data.loc[11, "grade"], data.loc[12, "site"] = "moon", 9, " east "
    data.loc[13:16, "age"] = [0.0, 120.0, -1e3, 1e3]
    data.loc[17:18, "dose"] = [0.0, -1.0]
    return data


@engines
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("y ~ age + sex * site + smoker + day + C(grade)", {"threshold": 0.3}),
        ("smoker ~ 0 + site:age + C(grade, contr.helmert):dose", {"offset": "dose"}),
        ("y ~ bs(age, df=5) * sex + ns(dose, df=3) + poly(grade, 2)", {}),
        ("y ~ cc(age, df=4) + bs(dose, df=3, extrapolation='na'):poly(grade, 2)", {}),
        ("y ~ np.log(dose) + np.log2(age) + np.log10(grade) + np.log1p(dose) + np.sqrt(dose)", {}),
        ("y ~ I(grade / 2) + I(age / dose) + I(dose ** 0.5) + I(age ** 2) + I(age % 7) + I(-age // 9)", {}),
        (
            "y ~ np.sin(age) + cos(age) + exp(-dose) + abs(age - 50) + np.ceil(dose) + age.clip(30, 60)",
            {},
        ),
        ("y ~ I((age > 50) & ~(dose <= 2)) + I((sex == 'male') | (site != 'east')) + C(age >= 70)", {}),
        (
            "y ~ I(dose ** -1) + I(dose ** grade) + I((age - 50) ** (grade - 2)) + I(age - -2 * dose)",
            {"C": 1},
        ),
        ("y ~ np.where(age < 50, dose, 0) + site.isin(['east', 'west'])", {}),
        (f"y ~ age.isin({list(range(0, 300, 2))})", {}),
        ("kind ~ scale(age) + site * smoker", {"offset": "dose"}),
        ("kind ~ age + site", {"method": "lasso", "C": 0.01, "bounds": {"age": (0, None)}}),
        ("I(day > day.median()) ~ dose + age", {"method": "mle"}),
    ],
)
def test_the_query_matches_the_model(formula, options, dialect):
    check(ogive.fit(formula, dated(people()), **options), new_rows(), dialect)


@engines
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ exp(-age / 40) + I(grade ** (age / 40))", {"C": 1}),
        ("y ~ C(grade) + site", {}),
        ("kind ~ age + dose", {}),
        ("kind ~ age + site", {"order": ["c", "a", "b"]}),
    ],
)
def test_rows_far_from_the_training_rows_stop_no_query(formula, options, dialect):
    ages = np.outer([1, -1], [0, 700, 740, 800, *np.linspace(5e3, 3e4, 30), 1e9]).ravel()
    model = ogive.fit(formula, people(), **options)
    check(model, people(len(ages)).assign(age=ages), dialect)


@engines
def test_awkward_names_and_labels_stay_text(dialect):
    names = {
        "age": 'a"ge"; DROP TABLE t; --',
        "site": "select",
        "dose": "x0",
        "sex": "score_1",
        "grade": "ü ?:1",
    }
    labels = {"a": "it's", "b": 'say "hi"\\', "c": "--%\n/*"}
    data = (
        people()
        .replace({"kind": labels, "site": {"east": "o'clock", "west": "\\' OR 1=1"}})
        .rename(columns=names)
    )
    data["predicted"] = data.index
    model = ogive.fit("kind ~ . - y - predicted", data)
    check(model, data, dialect, keep=["predicted", "select"], table='my "table"')


@engines
def test_a_thousand_columns_and_levels_fit_in_a_query(dialect):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(3000, 1005))).add_prefix("v")
    data = data.assign(shop=(data.index % 1000).astype(str), y=data["v0"] > rng.normal(size=3000))
    check(ogive.fit("y ~ .", data, C=0.01), data.head(20), dialect)


@engines
def test_missing_markers_of_the_training_file_hold_everywhere(dialect, tmp_path):
    data = people()
    data.loc[:2, "age"] = -999
    data.loc[5, "site"] = "EAST"
    data.to_csv(tmp_path / "data.csv", index=False)
    ogive.fit("y ~ age + site", tmp_path / "data.csv", missing=["-999"], level_case="merge").save(
        tmp_path / "m.json"
    )
    model = ogive.load(tmp_path / "m.json")
    assert np.flatnonzero(model.predict(tmp_path / "data.csv").isna()).tolist() == [0, 1, 2]
    assert model.predict(data.head(4)).isna().tolist() == [True, True, True, False]
    check(model, data, dialect)


@engines
def test_truth_as_a_category_matches_a_boolean_column(dialect):
    check(ogive.fit("y ~ smoker", people(), categorical=["smoker"]), people(20), dialect)


@engines
def test_many_classes_fit_in_a_query(dialect):
    data = people(3000).assign(kind=lambda d: "class " + (d.index % 150).astype(str))
    check(ogive.fit("kind ~ age + site", data, C=1), data.head(20), dialect)


def test_sqlite_takes_neither_text_nor_an_absent_column_for_zero():
    model = ogive.fit("y ~ age", people())
    got = run(model.to_sql("sqlite"), pd.DataFrame({"age": ["41.5", "", "n/a"]}), "sqlite")
    assert got["probability_1"].isna().tolist() == [False, True, True]
    with pytest.raises(pd.errors.DatabaseError, match="no such column"):
        run(model.to_sql("sqlite"), pd.DataFrame({"other": [1]}), "sqlite")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses(dialect):
    model = ogive.fit("kind ~ bs(age, df=4) + np.log(dose) * site + smoker + day", dated(people()))
    assert len(sqlglot.parse_one(model.to_sql(dialect), dialect).selects) == 4


def test_every_transform_that_can_be_saved_has_sql():
    assert arithmetic.FUNCTIONS.keys() == expressions.FUNCTIONS.keys()
