import csv
import io
import os
import stat
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogive.tables import TableError, check_output, replacing, write_table

SCORES = pd.DataFrame({"class": pd.Categorical(["a", None]), "p": [0.25, np.nan], "why": [None, "no, none"]})


def cells_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_standard_output(capsysbinary):
    write_table(SCORES)
    assert capsysbinary.readouterr().out == b'class,p,why\na,0.25,\n,,"no, none"\n'


@pytest.mark.parametrize(
    "name", ["s.csv", "s.CSV", "s.tsv", "s.csv.gz", "s.tsv.bz2", "s.csv.xz", "s.parquet"]
)
def test_the_extension_chooses_the_format(tmp_path, name):
    path = tmp_path / name
    write_table(SCORES, path)
    back = (
        pd.read_parquet(path) if "parquet" in name else pd.read_csv(path, sep="\t" if "tsv" in name else ",")
    )
    assert back.astype(object).fillna("").to_numpy().tolist() == [["a", 0.25, ""], ["", "", "no, none"]]


def test_parquet_on_standard_output_keeps_text_as_it_is(capsysbinary):
    write_table(pd.DataFrame({"a": ["=1+1"]}), format="parquet")
    assert pd.read_parquet(io.BytesIO(capsysbinary.readouterr().out))["a"].tolist() == ["=1+1"]


@pytest.mark.parametrize("kind", [object, "category"])
def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path, kind):
    formulas, harmless = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1"], ["-1.5", "+3", "-", "a=b", ""]
    write_table(pd.DataFrame({"=name": pd.Series(formulas + harmless, dtype=kind)}), tmp_path / "s.csv")
    expected = ["'" + text for text in ["=name", *formulas]] + harmless
    assert cells_of(tmp_path / "s.csv") == [[text] for text in expected]


def test_a_terminal_gets_no_control_characters(capsysbinary, monkeypatch):
    monkeypatch.setattr(sys.stdout.buffer, "isatty", lambda: True)
    write_table(pd.DataFrame({"a": ["\x1b[2J"]}))
    assert b"\x1b" not in capsysbinary.readouterr().out
    with pytest.raises(TableError, match="terminal"):
        write_table(SCORES, format="parquet")


def test_many_rows_keep_their_order(tmp_path):
    write_table(pd.DataFrame({"n": np.arange(600_000)}), tmp_path / "s.csv")
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "s.csv")["n"], np.arange(600_000))


@given(st.lists(st.tuples(st.text('ab ,;"\né'), st.floats(allow_nan=False))))
def test_the_csv_module_reads_back_every_cell_and_bit(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("any") / "s.csv"
    write_table(pd.DataFrame(rows, columns=["text", "x"]), path)
    assert [(text, float(number)) for text, number in cells_of(path)[1:]] == rows


def test_what_cannot_be_written(tmp_path):
    with pytest.raises(TableError, match=r"\.csv or \.parquet"):
        write_table(SCORES, tmp_path / "s.xlsx")
    with pytest.raises(TableError, match="'p'"):
        write_table(SCORES[["p", "p"]], tmp_path / "s.csv")
    with pytest.raises(TableError, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(TableError, match="does not exist"):
        check_output(tmp_path / "absent" / "s.csv")


@pytest.mark.parametrize(("fault", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, TableError)])
def test_a_failed_write_leaves_the_old_file_and_no_litter(saved, fault, seen):
    path = saved("old")
    with pytest.raises(seen), replacing(path) as file:
        file.write(b"half")
        raise fault
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_replacing_follows_a_link_and_keeps_permissions(saved, tmp_path):
    path, link = saved("old"), tmp_path / "latest.csv"
    path.chmod(0o600)
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_no_output_overwrites_an_input_under_another_name(saved, tmp_path, link):
    path = saved("old")
    link(path, tmp_path / "other.csv")
    with pytest.raises(TableError, match="would overwrite"):
        write_table(SCORES, tmp_path / "other.csv", inputs=[path])
    assert path.read_text() == "old"


def test_no_output_overwrites_the_file_behind_standard_input(saved, monkeypatch):
    with saved("old").open() as file, pytest.raises(TableError, match="standard input"):
        monkeypatch.setattr(sys, "stdin", file)
        check_output(file.name, ["-"])
