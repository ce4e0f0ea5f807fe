import pandas as pd
import pytest

from ogive.tables import TableError, read_with_schema


def test_the_schema_decides_kinds_and_order(score):
    schema = {"code": "category", "x": "number", "ok": "boolean"}
    table = score("OK,extra,X,code\n1,?!,2,007\nno,,3,7\n", schema)
    assert list(table.frame) == list(schema)
    assert table.frame.to_dict("list") == {"code": ["007", "7"], "x": [2, 3], "ok": [True, False]}
    assert table.problems == {}


def test_every_row_stays_and_a_bad_one_has_its_reason(score):
    content = "x,on\n1,2024-01-05\nabc,soon\n,\n\n2,01/02/2024\n3,2024-01-06,surplus\ninf,\nTotal,6\n"
    table = score(content, {"x": "number", "on": "date"})
    assert table.lines.tolist() == [2, 3, 4, 6, 7, 8, 9]
    assert table.frame["x"].fillna(0).tolist() == [1, 0, 0, 2, 3, 0, 0]
    assert list(table.problems) == [1, 3, 4, 5, 6]
    assert table.problems[1] == "column 'x': 'abc' is not a number; column 'on': 'soon' is not a date"
    assert "--day-first" in table.problems[3]
    assert "'surplus'" in table.problems[4]
    assert "totals" in table.problems[6]


@pytest.mark.parametrize(("content", "rows"), [("x,y\n1,2\n,\n\n3,4\n", 3), ("x\n1\n\n3\n", 3)])
def test_a_row_of_missing_values_is_a_row(score, content, rows):
    assert len(score(content, {"x": "number"}).frame) == rows


def test_kept_columns_are_as_written_even_if_the_model_uses_them(score):
    table = score("id,x\n007,1.50\n NA ,2e0\n", {"x": "number"}, keep=["id", "x"])
    assert table.kept.to_dict("list") == {"id": ["007", " NA "], "x": ["1.50", "2e0"]}
    assert table.frame["x"].tolist() == [1.5, 2]


def test_known_levels(score):
    arguments = ("g,n\nNA,1\nMALE,2\na b,3\n", {"g": "category"}, (), {"g": ["NA", "male", "a  b "]})
    assert score(*arguments).frame["g"].tolist() == ["NA", "MALE", "a  b "]
    assert score(*arguments, level_case="merge").frame["g"].tolist() == ["NA", "male", "a  b "]


def test_a_model_without_predictors_gets_the_rows(score):
    assert len(score("a,b\n1,2\n3,4\n", {}).frame) == 2


def test_an_absent_column_is_an_error(score):
    with pytest.raises(TableError, match="Did you mean 'ages'"):
        score("ages,b\n1,2\n", {"age": "number"})


def test_parquet_columns_follow_the_schema_and_kept_ones_keep_their_type(tmp_path):
    big = pd.array([2**60 + 1, None], "Int64")
    pd.DataFrame({"g": [7.0, 8.5], "x": ["1", "b"], "id": big}).to_parquet(tmp_path / "data.parquet")
    table = read_with_schema(tmp_path / "data.parquet", {"g": "category", "x": "number"}, keep=["id"])
    assert table.frame["g"].tolist() == ["7", "8.5"]
    assert list(table.problems) == [1]
    assert table.kept["id"].tolist() == [2**60 + 1, pd.NA]
