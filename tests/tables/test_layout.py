import csv
import io
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogive.tables import ReadOptions, TableError, blocks, read_table, read_with_schema

TABLE = {"y": ["no", "yes"], "x": [1.5, 2.5], "g": ["a", "b"]}


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("y,x,g\nno,1.5,a\nyes,2.5,b", [2, 3]),
        ("\ufeffy,x,g\r\nno,1.5,a\r\nyes,2.5,b\r\n", [2, 3]),
        ("y,x,g\rno,1.5,a\ryes,2.5,b\r", [2, 3]),
        ("y\tx\tg\nno\t1.5\ta\nyes\t2.5\tb\n", [2, 3]),
        ("y|x|g\nno|1.5|a\nyes|2.5|b\n", [2, 3]),
        ("sep=;\ny;x;g\nno;1,5;a\nyes;2,5;b\n", [3, 4]),
        ('"y", "x", "g"\n"no", 1.5, "a"\n"yes", 2.5, "b" \n', [2, 3]),
        ("y,x,g\n\nno,1.5,a\n,,\nyes,2.5,b\n\n\n", [3, 5]),
        ("y,x,g\n\nno,1.5,a\n  \nyes,2.5,b,,\n", [3, 5]),
        ("y,x,g,\nno,1.5,a,\nyes,2.5,b,\n", [2, 3]),
        ("Report\nMade on,Monday\n\ny,x,g\nno,1.5,a\nyes,2.5,b\n", [5, 6]),
        ('"y\n",x,g\nno,1.5,"a\n"\nyes,2.5,b\n', [3, 5]),
    ],
)
def test_layouts_give_the_same_rows_and_their_true_lines(read, content, lines):
    table = read(content)
    assert table.frame.to_dict("list") == TABLE
    assert table.lines.tolist() == lines


def test_a_title_is_noted(read):
    assert "'Sales report'" in read("Sales report,\ny,x\nno,1\nyes,2\n").notes[0]


def test_a_gap_in_the_header_does_not_make_a_title_of_it(read):
    frame = read("a,,c,d\n1,2,3,4\n5,6,7,8\n").frame
    assert frame.to_dict("list") == {"a": [1, 5], "column 2": [2, 6], "c": [3, 7], "d": [4, 8]}


def test_the_header_line_and_separator_can_be_set(read):
    frame = read("made by\ny x\nno 1\n", header_line=2, separator=" ").frame
    assert frame.to_dict("list") == {"y": ["no"], "x": [1]}


def test_one_column_of_decimal_commas_is_not_split(read):
    assert read("x\n1,5\n2,25\n").frame["x"].tolist() == [1.5, 2.25]


def test_a_row_that_is_empty_only_in_the_columns_read_is_kept(read):
    assert read("x,g\n1,a\n,b\n,\n3,c\n", ["x"]).lines.tolist() == [2, 3, 5]


def test_a_short_row_is_padded_and_noted(read):
    table = read("y,x,g\nno,1,a\nyes,2\nno,3,b\n")
    assert table.frame["g"].isna().tolist() == [False, True, False]
    assert "line 3" in table.notes[0]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("yes,2,b,extra", "'extra' belongs to none"),
        ("Source: a survey", "lone cell"),
        ("Total,4,", "totals"),
        ("yes,years,b", "'years' is not a number"),
    ],
)
def test_a_line_that_is_no_observation_is_refused_until_skipped(read, last, message):
    content = f"y,x,g\nno,1,a\nyes,3,b\n{last}\n"
    with pytest.raises(TableError, match=f"{message}.*--skip-lines 4"):
        read(content)
    assert read(content, skip_lines=[4]).frame["x"].tolist() == [1, 3]


def test_total_may_be_a_level(read):
    assert len(read("surgery,x\nTotal,1\nPartial,2\nTotal,3\n").frame) == 3


@pytest.mark.parametrize("rest", ["", "3,c\n", '3,"c"\n4,d\n'])
def test_an_open_quote_swallows_no_rows(read, rest):
    with pytest.raises(TableError, match=r"line 3 .* quote"):
        read(f'x,g\n1,a\n2,"b\n{rest}')


@pytest.mark.parametrize("content", ["", "\n\n", "x,y", "x,y\n", "x,y\n,\n"])
def test_no_rows(read, content):
    with pytest.raises(TableError, match="no rows"):
        read(content)


def test_names_are_found_regardless_of_case_and_spaces(read):
    frame = read(" Body  Mass ,AGE,other\n1,2,3\n", ["age", "body mass"]).frame
    assert frame.to_dict("list") == {"body mass": [1], "age": [2]}


def test_others_keep_the_spelling_of_the_file(saved):
    table = read_table(saved("Y,X,Z\n1,2,3\n"), ["y"], ReadOptions(drop="z"), others=True)
    assert list(table.frame) == ["y", "X"]


def test_an_exact_name_beats_one_in_another_case(read):
    assert read("t,T\n1,2\n", ["T"]).frame["T"].tolist() == [2]


def test_a_mistyped_name_gets_a_suggestion(read):
    with pytest.raises(TableError, match="Did you mean 'survived'"):
        read("survived,x\n1,2\n", ["survivd"])


def test_a_repeated_name_matters_only_if_it_is_used(read):
    assert list(read("a,b,b\n1,2,3\n", drop=["b"]).frame) == ["a"]
    with pytest.raises(TableError, match="Columns 2 and 3"):
        read("a,b,b\n1,2,3\n")


def test_a_needed_column_cannot_be_dropped(read):
    with pytest.raises(TableError, match="'a' is needed"):
        read("a,b\n1,2\n", ["a"], drop=["A"])


@pytest.mark.parametrize("late", ["7,8,g0", '"1,000.5",8,g0', "7, n/a ,g0", '7,8,"g\n0"', "7,8,g0,"])
def test_a_surprise_in_a_late_block_loses_nothing(read, monkeypatch, late):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100)
    rows = [f"{row}.5,{row},g{row % 3}" for row in range(600)]
    table = read("\n".join(["x,n,g", *rows[:500], late, "", *rows[500:]]))
    others = table.frame.drop(index=500)
    assert others["x"].tolist() == [row + 0.5 for row in range(600)]
    assert others["g"].tolist() == [f"g{row % 3}" for row in range(600)]
    assert table.lines[-1] == 603 + late.count("\n")


@given(
    st.lists(st.sampled_from(["1,a\n", "2,é\r\n", "3,c\r", '4,"d\n5,e"\n', "6\n", " \n", "7,g,\n"])),
    st.integers(1, 30),
)
def test_lines_are_true_wherever_blocks_end(tmp_path_factory, rows, block_bytes):
    rows = ["x,g\n", "0,a\n", *rows]
    starts = itertools.accumulate((len(row.splitlines()) for row in rows), initial=1)
    expected = [(line, int(row[0])) for line, row in zip(starts, rows, strict=False) if row[0].isdigit()]
    path = tmp_path_factory.mktemp("any") / "data.csv"
    path.write_bytes("".join(rows).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        table = read_table(path, ["x"])
    assert list(zip(table.lines, table.frame["x"], strict=True)) == expected


@pytest.mark.parametrize("cell", ["oops", "inf", "0x1F", "1e999"])
def test_a_late_stray_cell_is_placed(read, cell):
    with pytest.raises(TableError, match=f"'x', line 502 .* '{cell}'"):
        read("x,y\n" + "1.5,0\n" * 500 + f"{cell},1\n")


@given(
    cells=st.lists(st.text('ab ,;"\n\r=é', max_size=6), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    block_bytes=st.sampled_from([1, 20, 1000]),
)
def test_any_text_that_the_csv_module_writes_comes_back(tmp_path_factory, cells, separator, block_bytes):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("n", "text"), *enumerate(cells)])
    path = tmp_path_factory.mktemp("any") / "data.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        table = read_with_schema(path, {"n": "number"}, keep=["text"])
    assert table.frame["n"].tolist() == list(range(len(cells)))
    assert table.kept["text"].tolist() == cells


@pytest.mark.parametrize("text", ['n,text\n0,"a;b\nc;d\ne;f"\n', 'n;text\n0;"a\nb\nc\nd\ne"\n'])
def test_a_cell_of_several_lines_does_not_hide_the_separator(read, text):
    assert list(read(text).frame) == ["n", "text"]


def test_a_space_and_a_quote_inside_a_cell_are_no_padding(score):
    table = score('n;text\n0; a\n1;"; "\n2;" """\n', {"n": "number"}, keep=["text"])
    assert table.kept["text"].tolist() == [" a", "; ", ' "']


@pytest.mark.parametrize(("line", "message"), [(5, "last row of .* is line 4"), (0, "count from 1")])
def test_a_line_to_skip_must_be_in_the_file(read, line, message):
    assert read("a,b\n1,2\n3,4\n5,6\n", skip_lines=[4]).lines.tolist() == [2, 3]
    with pytest.raises(TableError, match=message):
        read("a,b\n1,2\n3,4\n5,6\n", skip_lines=[line])


def test_skipping_the_totals_of_one_file_takes_no_row_from_another(saved, tmp_path):
    saved("g,x\n,kg\na,1\nTotal,1\n", "a.csv")
    saved("g,x\n,kg\na,3\nTotal,3\n", "b.csv")
    assert read_table(tmp_path, options=ReadOptions(skip_lines=[2, 4])).frame["x"].tolist() == [1, 3]
    saved("g,x\n,kg\na,3\nb,4\n", "b.csv")
    with pytest.raises(TableError, match=r"holds for every file.*b\.csv"):
        read_table(tmp_path, options=ReadOptions(skip_lines=[2, 4]))
