import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogive.tables import ReadOptions, TableError, read_table


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "-2e3", "+.5", " 4 "], [1.5, -2000, 0.5, 4]),
        (["1,5", "1,234"], [1.5, 1.234]),
        (["1,234.5", "2,000", "12,34,567.5"], [1234.5, 2000, 1234567.5]),
        (["1.234,5", "2.000", "0,5"], [1234.5, 2000, 0.5]),
        (["1\N{NO-BREAK SPACE}234,5", "2'000"], [1234.5, 2000]),
        (["\N{MINUS SIGN}1.5", "(2.5)", "3.5-", "\N{FULLWIDTH DIGIT FOUR}"], [-1.5, -2.5, -3.5, 4]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["50%", "12.5 %", "0"], [0.5, 0.125, 0]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1", "n/a", "#DIV/0!", "-", "?", "NULL", "None", ""], [1] + [np.nan] * 7),
    ],
)
def test_numbers_as_people_write_them(column, cells, expected):
    np.testing.assert_array_equal(column(cells), expected)


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (["1", "2", "3+"], r"3\+"),
        (["5%", "6%", "7"], "7"),
        (["$5", "$6", "€7"], "€7"),
        (["1", "2", "3", *["unknown"] * 9], "unknown"),
        ([f"{weight} kg" for weight in range(50, 70)], "50 kg"),
    ],
)
def test_numbers_never_silently_become_levels(column, cells, stray):
    with pytest.raises(TableError, match=f"'{stray}' is not a number.*--categorical x.*--drop x"):
        column(cells)
    assert column(cells, categorical=["x"]).tolist() == cells


@pytest.mark.parametrize(
    ("cell", "separator", "point", "comma"), [("1,234", ",", 1234, 1.234), ("1.234", ";", 1.234, 1234)]
)
def test_an_ambiguous_mark_needs_the_option(column, cell, separator, point, comma):
    with pytest.raises(TableError, match=r"line 2 .* --decimal"):
        column([cell], separator)
    assert column([cell], separator, decimal=".").tolist() == [point]
    assert column([cell], separator, decimal=",").tolist() == [comma]


def test_one_slip_does_not_turn_decimals_into_thousands(column):
    with pytest.raises(TableError, match=r"line 4 .* '3,5' .* --decimal"):
        column(["1.234", "2.345", "3,5"])


def test_other_columns_settle_an_ambiguous_mark(read):
    assert read("a;b\n1.234;0,5\n").frame["a"].tolist() == [1234]


def test_whole_numbers_are_integers_and_long_ones_stay_exact(column):
    assert column(["1.0", "0"]).dtype == "int64"
    assert column(["9007199254740993", "9007199254740992"]).tolist() == [2**53 + 1, 2**53]


def test_zero_padded_numbers_are_noted_and_can_be_levels(read):
    assert "--categorical zip" in read("zip,y\n007,1\n10,0\n").notes[0]
    levels = read("zip,y\n10,0\n007,1\n9,1\n", categorical=["ZIP"]).frame["zip"].cat.categories
    assert levels.tolist() == ["007", "9", "10"]


def test_in_text_na_is_missing_and_none_is_a_level(column):
    values = column(["None", "NA", "", " mild ", "mild", "-"])
    assert values.cat.categories.tolist() == ["-", "None", "mild"]
    assert values.isna().tolist() == [False, True, True, False, False, False]


def test_the_missing_option(column):
    assert column(["NA", "EU", "?", ""], missing=["?"]).isna().tolist() == [False, False, True, True]
    assert column(["1", "-999.0", "NA"], missing=[-999]).isna().tolist() == [False, True, True]
    assert column(["1", "2", "refused"], missing="refused").isna().tolist() == [False, False, True]


def test_a_few_values_with_units_are_levels(column):
    assert column(["36 months", "60 months"]).dtype == "category"


def test_both_encodings_of_an_accent_are_one_level(column):
    assert column(["caf\u00e9", "cafe\u0301"]).cat.categories.tolist() == ["café"]


@pytest.mark.parametrize("slip", ["AA", "Aa.", "\N{FULLWIDTH LATIN CAPITAL LETTER A}a"])
def test_levels_that_differ_only_in_case_need_a_choice(column, slip):
    cells = ["Aa", slip, "Aa"]
    with pytest.raises(TableError, match=r"line 3 .* --level-case merge.* --level-case keep"):
        column(cells)
    assert column(cells, level_case="keep").tolist() == cells
    assert column(cells, level_case="merge").tolist() == ["Aa"] * 3


def test_case_is_no_slip_in_free_text(column):
    cells = ["fine", "Fine", "too slow", "late", "rude", "good"]
    assert column(cells).tolist() == cells


def test_booleans(column):
    assert column(["TRUE", "false", "True"]).to_numpy().tolist() == [True, False, True]
    assert column(["TRUE", "", "false"]).tolist() == [True, pd.NA, False]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.03.2024", "25 March 2024", "Mar 25, 2024"),
        *("25-Mar-24", "2024-03-25T02:00:00+02:00", "2024-03-25 00:00:00Z", "3/25/2024 12:00 AM"),
    ],
)
def test_dates_are_points_in_time(column, cell):
    assert column([cell, "n/a"]).tolist() == [pd.Timestamp(2024, 3, 25), pd.NaT]


def test_an_ambiguous_date_needs_the_option_or_a_telling_neighbour(column):
    with pytest.raises(TableError, match=r"'01/02/2024' .* --day-first"):
        column(["01/02/2024"])
    assert column(["01/02/2024"], day_first=True)[0] == pd.Timestamp(2024, 2, 1)
    assert column(["01/02/2024"], day_first=False)[0] == pd.Timestamp(2024, 1, 2)
    assert column(["01/02/2024", "13/02/2024"])[0] == pd.Timestamp(2024, 2, 1)


@pytest.mark.parametrize("cell", ["02/13/2024", "31/02/2024", "2024-13-01", "soon"])
def test_an_impossible_date_is_a_stray_cell(column, cell):
    with pytest.raises(TableError, match=f"line 4 .* '{cell}' is not a date"):
        column(["13/02/2024", "14/02/2024", cell])


def test_messages_pass_no_control_character_to_the_terminal(column):
    with pytest.raises(TableError) as error:
        column(["1", "2", "\x1b[2J"])
    assert str(error.value).isprintable()


def test_the_frame_can_be_edited(read):
    frame = read("x,y\n1.5,2\n").frame
    frame.loc[0, "x"] = 7.5
    assert frame["x"].tolist() == [7.5]


@pytest.mark.parametrize(
    "bad", [{"decimal": ";"}, {"level_case": "x"}, {"separator": "ab"}, {"header_line": 0}]
)
def test_bad_options_name_their_flag(bad):
    with pytest.raises(TableError, match="--" + next(iter(bad)).replace("_", "-")):
        ReadOptions(**bad)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,"))
def test_floats_are_read_to_the_last_bit(tmp_path_factory, numbers, mark):
    path = tmp_path_factory.mktemp("floats") / "data.csv"
    path.write_text("x;half\n" + "".join(f"{number!r};0.5\n" for number in numbers).replace(".", mark))
    assert read_table(path).frame["x"].tolist() == numbers
