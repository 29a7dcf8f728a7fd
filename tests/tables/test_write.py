import csv

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steinhaus.base.errors import InputError
from steinhaus.io.outputs import staged_outputs
from steinhaus.tables.store.table import Dialect
from steinhaus.tables.write import write_csv


def written(path, cells, sep=",", name="a"):
    column = pa.chunked_array([cells], pa.string())
    write_csv(path, {name: column, "b": column}, Dialect(sep=sep))
    with path.open(newline="", encoding="utf-8") as file:
        return [first for first, _ in csv.reader(file, delimiter=sep)]


@given(st.lists(st.text('a1é ,;"\n\r\t=-.'), min_size=1), st.sampled_from(",;\t"))
def test_cells_come_back(tmp_path_factory, cells, sep):
    back = written(tmp_path_factory.getbasetemp() / "cells.csv", cells, sep)[1:]
    for cell, result in zip(cells, back, strict=True):
        assert result in (cell, "'" + cell)
        assert not result.lstrip().startswith("=")
        assert result == cell or cell[0] in " \n\r\t=-"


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


def run(folder, text, error=None, inputs=()):
    with staged_outputs(folder, inputs) as scratch:
        (scratch / "a.csv").write_text(text)
        if error:
            raise error
        (scratch / "b.csv").write_text(text)


def test_a_failed_run_leaves_things_as_they_were(tmp_path):
    folder = tmp_path / "new" / "out"
    with pytest.raises(InputError, match="No space"):
        run(folder, "one", OSError(28, "No space left on device"))
    assert not list(tmp_path.iterdir())

    run(folder, "one")
    before = {path: path.read_text() for path in folder.iterdir()}
    with pytest.raises(KeyboardInterrupt):
        run(folder, "two", KeyboardInterrupt())
    assert {path: path.read_text() for path in folder.iterdir()} == before


def test_a_rerun_replaces_only_its_own_files(tmp_path):
    (tmp_path / "b.csv").write_text("mine")
    with pytest.raises(InputError, match="not written by steinhaus"):
        run(tmp_path, "one")
    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]

    (tmp_path / "b.csv").rename(tmp_path / "mine.csv")
    run(tmp_path, "one")
    run(tmp_path, "two")
    with pytest.raises(InputError, match="replace the input"):
        run(tmp_path, "three", inputs=[tmp_path / "a.csv"])
    texts = [(tmp_path / name).read_text() for name in ("a.csv", "b.csv", "mine.csv")]
    assert texts == ["two", "two", "mine"]


def write(folder, *names, inputs=()):
    with staged_outputs(folder, inputs) as scratch:
        for name in names:
            (scratch / name).write_text("ours")
    return sorted(path.name for path in folder.glob("[!.]*"))


def test_a_rerun_removes_what_it_outdates_and_nothing_else(tmp_path):
    write(tmp_path, "compared.csv", "report.html")
    write(tmp_path, "rows.csv", "report.html", "map.json", "edited.json", "input.csv")
    (tmp_path / "edited.json").write_text("now mine")
    (tmp_path / "mine.txt").write_text("mine")
    names = write(tmp_path, "rows.csv", "report.html", inputs=[tmp_path / "input.csv"])
    assert names == [
        "compared.csv",
        "edited.json",
        "input.csv",
        "mine.txt",
        "report.html",
        "rows.csv",
    ]
    (tmp_path / "map.json").write_text("mine")
    with pytest.raises(InputError, match="not written by steinhaus"):
        write(tmp_path, "map.json")


def test_two_runs_at_once_keep_their_drafts(tmp_path):
    with staged_outputs(tmp_path) as scratch:
        (scratch / "a.csv").write_text("one")
        write(tmp_path, "b.csv")
    assert (tmp_path / "a.csv").read_text() == "one"
