import numpy as np
import pandas as pd
import pytest

import ogive
from ogive.tables import ReadOptions, find_non_predictors, match_column, read_table

ROWS = np.arange(60)
SCATTERED = ROWS * 37 % 101


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("ref", [f"P{row}" for row in ROWS], "an ID"),
        ("ref", pd.Categorical([f"P{row}" for row in ROWS]), "an ID"),
        ("remark", [f"called {row % 50} times" for row in ROWS], "free text"),
        ("n", ROWS + 1, "an ID"),
        ("PassengerId", SCATTERED, "an ID"),
        ("patient_id", ROWS // 2, "an ID"),
        ("Unnamed: 0", SCATTERED, "an ID"),
        ("gap", [np.nan] * 60, "empty"),
        ("income", SCATTERED, None),
        ("nullable", pd.array([None, *SCATTERED], "Int64"), None),
        ("paid", SCATTERED, None),
        ("year", ROWS + 1950, None),
        ("dose", ROWS[:10], None),
        ("index", SCATTERED / 7, None),
        ("state", [f"s{row % 25}" for row in ROWS], None),
        ("day", pd.date_range("2024-01-01", periods=60).date, None),
    ],
)
def test_what_cannot_be_a_predictor(name, values, reason):
    assert find_non_predictors(pd.DataFrame({name: values})).get(name) == reason


def test_spared_columns_stay():
    assert find_non_predictors(pd.DataFrame({"id": ROWS, "key": ROWS}), spare=["key"]) == {"id": "an ID"}


@pytest.mark.parametrize("rows", [60, 120_000])
def test_the_reader_can_leave_ids_out(saved, rows):
    lines = [f"{row % 2},P{row},Q{row},{row + 1},g{row % 7}\n" for row in range(rows)]
    path = saved("y,ref,declared,n,g\n" + "".join(lines))
    table = read_table(path, ["y"], ReadOptions(categorical=["declared"]), others=True, leave_out_ids=True)
    assert table.left_out == {"ref": "an ID", "n": "an ID"}
    assert list(table.frame) == ["y", "declared", "g"]


def test_a_fit_names_the_id_that_the_reader_skipped_and_keeps_a_count(saved):
    path = saved("y,ref,n\n" + "".join(f"{row % 3 // 2},P{row},{row + 1}\n" for row in range(120_000)))
    assert read_table(path, leave_out_ids="evident").left_out == {"ref": "an ID"}
    model = ogive.fit("y ~ .", path)
    assert model.to_dict()["left_out"] == {"ref": "an ID"}
    assert model.coefficients()["term"].tolist() == ["Intercept", "n"]


def test_matching_a_name_in_a_frame():
    assert match_column(" AGE", pd.DataFrame(columns=[0, "Age"])) == "Age"
