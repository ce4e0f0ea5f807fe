import numpy as np
import pandas as pd
import pytest

from ogive.tables import find_non_predictors, match_column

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


def test_matching_a_name_in_a_frame():
    assert match_column(" AGE", pd.DataFrame(columns=[0, "Age"])) == "Age"
