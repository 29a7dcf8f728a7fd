import csv
import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steinhaus.tables.options import read
from steinhaus.tables.store.table import Dialect
from steinhaus.tables.write import write_csv


def written(path, cells, sep=",", name="a"):
    column = pa.chunked_array([cells], pa.string())
    write_csv(path, {name: column, "b": column}, Dialect(sep=sep))
    with path.open(newline="", encoding="utf-8") as file:
        return [first for first, _ in csv.reader(file, delimiter=sep)]


@given(st.lists(st.text("a1é ,;\"\n\r\t=-.'"), min_size=1), st.sampled_from(",;\t"))
def test_cells_come_back(tmp_path_factory, cells, sep):
    back = written(tmp_path_factory.getbasetemp() / "cells.csv", cells, sep)[1:]
    for cell, result in zip(cells, back, strict=True):
        assert re.sub(r"\A'(?='*(\s*[-+=@]|[\t\r]))", "", result) == cell
        assert not result.lstrip().startswith("=")
        assert result == cell or cell[0] in " \n\r\t=-'"


@pytest.mark.parametrize("cell", ["=1+1", "@SUM(A1)", "+A1", "-1-1", "-E1", " =A1", "-2+cmd|x"])
def test_formulas_become_text(tmp_path, cell):
    assert written(tmp_path / "a.csv", ["1", cell], name=cell) == [f"'{cell}", "1", f"'{cell}"]


def test_signed_numbers_stay(tmp_path):
    cells = ["-1.5", "+2", "-1,200.5", "-$3", "-4%", "-1e-5", "-", "-5 kg", "007"]
    assert written(tmp_path / "a.csv", cells)[1:] == cells


def test_dialect(tmp_path):
    columns = {"ä": pa.chunked_array([[1.5, float("nan")]]), "n": pa.chunked_array([[None, 2]])}
    write_csv(path := tmp_path / "a.csv", columns, Dialect(";", ",", "cp1252", "\r\n"))
    assert path.read_bytes() == b"\xe4;n\r\n1,5;\r\n;2\r\n"


def test_only_apostrophes_that_look_like_a_guard_get_another(tmp_path):
    cells = ["'=1", "''@ann", "'-5", "'s-Hertogenbosch", "'"]
    assert written(tmp_path / "a.csv", cells)[1:] == ["''=1", "'''@ann", "''-5", *cells[3:]]


@pytest.mark.parametrize("declares_sep", [False, True])
def test_a_letter_that_the_encoding_lacks_makes_the_file_utf_8(tmp_path, declares_sep):
    columns = {"name": pa.chunked_array([["Zoë"], ["Dvořák"]]), "n": pa.chunked_array([[1], [2]])}
    write_csv(path := tmp_path / "a.csv", columns, Dialect(";", ",", "cp1252", "\n", declares_sep))
    assert path.read_bytes() == "name;n\nZoë;1\nDvořák;2\n".encode("utf-8-sig")


def test_a_tsv_file_has_tabs(tmp_path):
    columns = {"a": pa.chunked_array([["x,y"]]), "b": pa.chunked_array([[1.5]])}
    write_csv(path := tmp_path / "a.TSV", columns, Dialect(";", declares_sep=True))
    assert path.read_text() == "a\tb\nx,y\t1.5\n"


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize(
    "dialect", [Dialect(), Dialect(";", ",", "cp1252", "\r\n"), Dialect("\t", ".", "utf-16")]
)
def test_our_reader_gets_what_was_meant(tmp_path, name, dialect):
    texts = ["@ann", "'@ann", "''=1", "-Kx1", "+44 20 7946", "'tis", 'a;b,"c"', "Łódź", "x\ny"]
    numbers = [-1.25, 2.5, 1.234, 1e-9, 1000.0, 0.0, -7.0, 12.125, 3.0]
    columns = {"@who": pa.chunked_array([texts]), "+/-": pa.chunked_array([numbers])}
    write_csv(tmp_path / name, columns, dialect)
    table = read(tmp_path / name, {})
    assert table.names == list(columns)
    assert table["@who"].cells.to_pylist() == texts
    assert table["+/-"].numbers().tolist() == numbers


@pytest.mark.parametrize(
    "dialect", [Dialect(), Dialect(";", ","), Dialect(";"), Dialect("\t", ",")]
)
def test_three_decimals_do_not_read_as_thousands(tmp_path, dialect):
    numbers = [1.234, -2.125, 310.875, 4.0]
    columns = {"id": pa.chunked_array([list("abcd")]), "x": pa.chunked_array([numbers])}
    write_csv(tmp_path / "a.csv", columns, dialect)
    assert read(tmp_path / "a.csv", {})["x"].numbers().tolist() == numbers
