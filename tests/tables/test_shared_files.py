import pandas as pd
import pytest
from shared_data import SHARED, needs_shared

from ogive.tables import ReadOptions, TableError, find_non_predictors, read_table

pytestmark = needs_shared
COLUMNS = ["survived", "sex", "age", "pclass", "fare"]


def read_form(form, columns=COLUMNS, **options):
    return read_table(SHARED / "files" / f"{form}.csv", columns, ReadOptions(**options)).frame


def assert_clean(frame):
    assert frame.to_dict("list") == pd.read_csv(SHARED / "files" / "clean.csv").to_dict("list")


@pytest.mark.parametrize(
    "form",
    [
        *("clean", "semicolons", "decimal-comma", "spaces-only-line", "mixed-line-ends", "value-spaces"),
        *("space-after-separator", "trailing-separator", "separator-rows", "header-case", "title-rows"),
        "thousands-commas",
    ],
)
def test_forms_that_hold_the_same_table(form):
    assert_clean(read_form(form))


def test_a_row_of_units_holds_no_values():
    assert_clean(read_form("units-row").dropna(how="all"))


@pytest.mark.parametrize(
    ("form", "message", "remedy"),
    [
        ("total-row", "Line 62 .* totals .* --skip-lines 62", {"skip_lines": [62]}),
        ("value-case", "line 3 .* 'MALE' .* --level-case merge", {"level_case": "merge"}),
    ],
)
def test_the_named_remedy_gives_the_same_table(form, message, remedy):
    with pytest.raises(TableError, match=message):
        read_form(form)
    assert_clean(read_form(form, **remedy))


@pytest.mark.parametrize("form", ["na-value", "error-cell"])
def test_a_marker_leaves_the_column_numeric(form):
    age = read_form(form)["age"]
    assert age.dtype == "float64"
    assert age.index[age.isna()].tolist() == [0]


def test_a_dirty_cell_matters_only_in_a_column_that_is_used():
    with pytest.raises(TableError, match=r"'age', line 2 .* 'about 22\.0'"):
        read_form("dirty-cell")
    assert len(read_form("dirty-cell", ["survived", "fare"])) == 60


def test_a_header_alone_is_an_error():
    with pytest.raises(TableError, match="no rows"):
        read_form("header-only")


@pytest.mark.parametrize("path", sorted(SHARED.glob("reference/data/*.csv")), ids=lambda path: path.stem)
def test_public_data_sets_read_as_in_pandas(path):
    expected = pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])
    options = ReadOptions(categorical=[name for name in expected if expected[name].dtype.kind == "O"])
    frame = read_table(path, options=options).frame
    pd.testing.assert_frame_equal(frame.astype(object), expected.astype(object), rtol=1e-14)
    assert set(find_non_predictors(frame)) <= {"id", "rownames"}
