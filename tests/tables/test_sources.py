import bz2
import datetime
import decimal
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ogive.tables import TableError, parquet, read_table, source

TEXT = "city,x\nZürich,1\n"
TABLE = {"city": ["Zürich"], "x": [1]}


def zipped(content, names=("data.csv",)):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


def as_parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def as_workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


FORMATS = {
    "csv": TEXT.encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "bz2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zstd": pa.compress(TEXT.encode(), "zstd", asbytes=True),
    "zip": zipped(TEXT),
    "parquet": as_parquet(TABLE),
    "xlsx": as_workbook(data=[["city", "x"], ["Zürich", 1]]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_the_content_tells_the_format_in_a_file_and_on_standard_input(read, monkeypatch, name):
    assert read(FORMATS[name]).frame.to_dict("list") == TABLE
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMATS[name])))
    assert read_table("-").frame.to_dict("list") == TABLE


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"csv"}))
def test_a_truncated_file_is_explained(read, name):
    with pytest.raises(TableError, match="again"):
        read(FORMATS[name][:-9])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(read, encoding):
    with pytest.raises(TableError, match="--encoding"):
        read(TEXT.encode(encoding))
    assert read(TEXT.encode(encoding), encoding=encoding).frame.to_dict("list") == TABLE


def test_mistakes_about_the_file(read, tmp_path):
    with pytest.raises(TableError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(TableError, match="no text encoding"):
        read(TEXT, encoding="klingon")
    with pytest.raises(TableError, match=r"'a\.csv', 'b\.csv'"):
        read(zipped(TEXT, ["a.csv", "b.csv"]))


@pytest.mark.parametrize(
    "content", [b"x\n" * 1000, gzip.compress(b"x\n" * 1000), FORMATS["parquet"]], ids=len
)
def test_limits_of_size(read, monkeypatch, content):
    monkeypatch.setattr(source, "MOST_BYTES", 1500)
    monkeypatch.setattr(parquet, "MOST_CELLS", 1)
    with pytest.raises(TableError, match="read into memory"):
        read(content)


def test_parquet_types(read):
    noon = datetime.datetime(2024, 3, 25, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    columns = {
        "small": pa.array([1, None], pa.int8()),
        "money": [decimal.Decimal("0.10"), decimal.Decimal("2.30")],
        "flag": [True, None],
        "at": [noon, None],
        "day": [datetime.date(2024, 3, 25), None],
        "text": [" a", None],
        "digits": ["1.5", "n/a"],
        "declared": pa.DictionaryArray.from_arrays([0, 1], ["2", "1"]),
    }
    frame = read(as_parquet(columns)).frame
    first = [1, 0.1, True, pd.Timestamp(2024, 3, 25, 10), pd.Timestamp(2024, 3, 25), "a", 1.5, "2"]
    assert frame.iloc[0].tolist() == first
    assert frame.columns[frame.iloc[1].notna()].tolist() == ["money", "declared"]
    assert frame["declared"].cat.categories.tolist() == ["2", "1"]


@pytest.mark.parametrize(("cells", "message"), [([1, np.inf], "row 2 .* 'inf'"), ([[1], [2]], "--drop x")])
def test_parquet_values_that_no_model_can_use(read, cells, message):
    with pytest.raises(TableError, match=message):
        read(as_parquet({"x": cells}))


def test_a_sheet_means_what_a_csv_would(read):
    day = datetime.datetime(2024, 3, 25)
    rows = [["Title"], [], [None, "x", "on", "ok"], [None, 1.234, day, True], [None, "2,5", "n/a", False]]
    table = read(as_workbook(data=rows))
    assert table.frame.to_dict("list") == {"x": [1.234, 2.5], "on": [day, pd.NaT], "ok": [True, False]}
    assert table.place(1).startswith("row 5 of ")


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", "visit"])
    pd.DataFrame({"x": [4, 5, 6]}, index).to_excel(tmp_path / "merged.xlsx", merge_cells=True)
    assert read_table(tmp_path / "merged.xlsx").frame["site"].tolist() == ["a", "a", "b"]


@pytest.mark.parametrize("name", ["visits.xls", "visits.ods"])
def test_old_excel_and_open_document_files(name):
    """Written with xlwt and odfpy: a title, a merged cell, a percentage, dates and gaps."""
    table = read_table(Path(__file__).with_name(name))
    expected = {
        "site": ["Zürich", "Zürich", "Oslo"],
        "n": [3, np.nan, 1200],
        "share": [0.45, 0.5, np.nan],
        "day": [pd.Timestamp(2024, 3, day) for day in (1, 2, 25)],
        "at": [pd.Timestamp(at) for at in ("2024-03-01 09:30", "2024-03-02 18:00", "2024-03-25")],
        "ok": [True, False, True],
    }
    np.testing.assert_equal(table.frame.to_dict("list"), expected)
    assert table.lines.tolist() == [4, 5, 6]


def test_choosing_a_sheet(read):
    book = as_workbook(first=[["a", "b"], [1, 2]], second=[["c", "d"], [3, 4]])
    assert "'second'" in read(book).notes[0]
    assert list(read(book, sheet="Second").frame) == list(read(book, sheet=3).frame) == ["c", "d"]
    with pytest.raises(TableError, match="--sheet"):
        read(book, ["c"])
    with pytest.raises(TableError, match="no sheet 'third'"):
        read(book, sheet="third")


def test_reading_a_csv_loads_no_heavy_library(saved):
    code = "import sys, ogive.tables as t; t.read_table(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, saved(TEXT)], text=True).split()
    assert not {"sklearn", "numba", "scipy", "python_calamine", "ogive.engine"} & set(modules)


@pytest.mark.parametrize(
    ("writer", "options"),
    [
        ("to_csv", {"sheet": 2}),
        ("to_excel", {"separator": ";"}),
        ("to_excel", {"encoding": "cp1252"}),
        ("to_parquet", {"header_line": 2}),
    ],
)
def test_an_option_for_another_format_is_refused(read, writer, options):
    content = io.BytesIO()
    getattr(pd.DataFrame(TABLE), writer)(content)
    with pytest.raises(TableError, match="which has none"):
        read(content.getvalue(), **options)
