"""The reader's quick paths give what its general ones give."""

import csv
import io
import re

import numpy as np
import pyarrow as pa
import pytest

from steinhaus.base.errors import InputError
from steinhaus.tables.read import delimited, layout, totals
from steinhaus.tables.store.table import may_spell

CELLS = ["7", "-2.5", "", "a b", "x,y", "two\nlines", 'say "hi"', "é", "\n", "1\r\n2"]
ROWS = {
    "header": ["name", "amount", "visits"],
    "index header": ["", "amount", "visits"],
    "years": ["name", "2023", "2024"],
    "title": ["Sales"],
    "groups": ["", "Sales", "Sales"],
    "units": ["", "(EUR)", "(n)"],
    "short units": ["-", "kg", "cm"],
    "ruled": ["-----", "-----", "-----"],
    "blank": ["", "", ""],
    "gaps": ["Bo", "", "NA"],
    "total": ["Total", "", "9"],
    "remark": ["Source: CRM"],
    "wide": ["a", "b", "c", "d"],
}


def as_csv(rows, line_end="\n"):
    text = io.StringIO(newline="")
    csv.writer(text, lineterminator=line_end).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("seed", range(40))
def test_pieces_on_threads_give_the_rows_that_were_written(seed, monkeypatch):
    monkeypatch.setattr(delimited, "_PIECE_CHARACTERS", 50)
    monkeypatch.setattr(delimited, "_PIECE_CHARACTERS_A_COLUMN", 0)
    monkeypatch.setattr(delimited, "default_thread_count", lambda: 2 + seed % 5)
    rng = np.random.default_rng(seed)
    cells = CELLS[: rng.integers(3, len(CELLS) + 1)]
    widths = rng.choice([3, 2], 60, p=[0.95, 0.05])
    rows = [["a", "b", "c"], *([cells[at] for at in rng.choice(len(cells), n)] for n in widths)]

    text = io.StringIO(as_csv(rows, "\r\n"), newline="")
    columns = delimited.read_delimited(text, "utf-8", ",", None).columns
    found = zip(*(column.to_pylist() for column in columns), strict=True)
    assert [[cell for cell in row if cell is not None] for row in found] == rows


@pytest.mark.parametrize("seed", range(80))
def test_a_few_rows_show_the_layout_that_many_show(read, seed, monkeypatch):
    rng = np.random.default_rng(seed)

    def some(most):
        return [ROWS[kind] for kind in rng.choice(list(ROWS), rng.integers(most + 1))]

    body = [[f"c{at}", f"{rng.normal():.2f}", str(rng.integers(50))] for at in range(30)]
    content = as_csv([*some(1), ROWS["header"], *some(1), *body, *some(2)])

    def outcome():
        try:
            table = read(content, sep=",")
        except InputError as error:
            return str(error)
        return table.names, table.row_numbers.tolist(), table.notes

    quick = outcome()
    monkeypatch.setattr(layout, "_plain_layout", lambda *_: None)
    assert quick == outcome()


def test_filled_rows_are_those_with_content():
    rng = np.random.default_rng(0)
    cells = [None, "", " ", "-", "----", "a", "a ", "é", "=== |", "\x1a", "5%"]
    rows = [[cells[at] for at in row] for row in rng.choice(len(cells), (500, 2))]
    columns = [pa.chunked_array([part[:99], part[99:]])[3:] for part in zip(*rows, strict=True)]
    expected = [any(re.search(layout._CONTENT, cell or "") for cell in row) for row in rows[3:]]
    assert layout._are_filled(*columns).tolist() == expected


@pytest.mark.parametrize(
    "label",
    [
        *("SUBTOTAL", "Zwischensumme", "Insgesamt", "** North", "North *", "Nord Ergebnis", "Sum"),
        *("Totaal", "Totale", "Totalt", "Totaux", "合計", "合计", "总计", "小计"),
    ],
)
def test_each_label_of_a_total_has_a_stem(label):
    cells = pa.chunked_array([["North", label]])
    assert totals._match(totals._LOOSE_LABEL, cells).tolist() == [False, True]
    assert may_spell(cells, totals._STEMS)
