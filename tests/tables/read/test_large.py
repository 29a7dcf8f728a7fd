"""A file that is read in blocks, and kept in scratch, gives the table that a small one gives."""

import csv
import gzip
import io
import random
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from steinhaus.base.errors import InputError
from steinhaus.io.scratch import MemoryBudget
from steinhaus.io.vectors import write_vectors
from steinhaus.tables.read import delimited, files, parquet, records
from steinhaus.tables.read.dates import day_text, read_days
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.store import spans


def content_of(table):
    table = table.cut(lambda source: source[:])
    columns = [
        (
            c.name,
            c.kind,
            c.problem,
            str(c.cells.to_pylist()),
            c.values is None or c.values.tobytes(),
        )
        for c in table.columns
    ]
    return columns, table.row_numbers.tolist(), table.subtotals.tolist(), table.notes, table.dialect


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads at once and in small blocks, and gives the table if both agree."""

    def attempt(path, budget):
        try:
            return read_table(path, None, budget)
        except InputError as error:
            return error

    def read(content):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "table"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        whole = attempt(path, None)
        with monkeypatch.context() as patch:
            patch.setattr(spans, "SPAN_ROWS", 61)
            patch.setattr(files, "_BLOCK_BYTES", 499)
            patch.setattr(delimited, "_BLOCK_CHARACTERS", 500)
            patch.setattr(records, "_BATCH_CHARACTERS", 500)
            patch.setattr(records, "_BATCH_CELLS", 500)
            patch.setattr(parquet, "_BATCH_ROWS", 47)
            stored = attempt(path, MemoryBudget(0))
            if isinstance(whole, InputError) or isinstance(stored, InputError):
                assert isinstance(whole, InputError) and isinstance(stored, InputError)
                raise stored
            assert stored.is_stored
            assert content_of(stored) == content_of(whole)
        return stored

    return read


def lines(usual, late, n_rows=400, sep=";"):
    cells = [usual.replace("#", str(at * 7 % 90 + 1)) for at in range(n_rows)]
    cells[-40] = late
    return f"name{sep}x\n" + "".join(f"n{at}{sep}{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("usual", "late", "first", "value"),
    [
        ("#.234", "2,5", 1234, 2.5),
        ("#.234", "2.5", 1.234, 2.5),
        ("#", "$5", 1, 5),
        ("#%", "0", 0.01, 0),
        ("#", "(7)", 1, -7),
        ("", "3", np.nan, 3),
    ],
)
def test_a_late_cell_counts(read, usual, late, first, value):
    values = read(lines(usual, late))["x"].numbers()
    np.testing.assert_array_equal([values[0], values[-40]], [first, value])


@pytest.mark.parametrize(
    ("usual", "late"), [("#", "ten"), ("#", "5%"), ("# kg", "5"), ("$#", "€5")]
)
def test_a_late_invalid_cell_is_named(read, usual, late):
    with pytest.raises(InputError, match="row 362 has"):
        read(lines(usual, late))["x"].numbers()


def test_the_unit_is_that_of_most_rows_and_not_of_the_first(read):
    table = read("x\n" + "".join(f"{at}{'%' * (at > 130)}\n" for at in range(1, 400)))
    with pytest.raises(InputError, match=r"row 2 has '1' \(and 129 other"):
        table["x"].numbers()


def test_a_late_date_settles_the_order(read, monkeypatch):
    column = read(lines("01/02/2024", "01/13/2024"))["x"]
    monkeypatch.setattr(spans, "SPAN_ROWS", 61)
    days, pattern = read_days(column)
    assert (pattern, day_text(days[0])) == ("%m/%d/%Y", "2024-01-02")
    with pytest.raises(InputError, match="two different dates"):
        read_days(read(lines("01/02/2024", "03/04/2024"))["x"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("usual", ["a", "€€ü"])
def test_encodings(read, encoding, usual):
    content = lines(usual, "Zoë").encode(encoding)
    assert read(content)["x"].cells[-40].as_py() == "Zoë"
    assert read(gzip.compress(content))["x"].cells[0].as_py() == usual


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_quoted_line_breaks_may_fall_on_any_border(read, newline):
    rng = random.Random(0)
    texts = ["".join(rng.choices('ab,"\n', k=rng.randrange(60))) + "z" for _ in range(500)]
    csv.writer(text := io.StringIO(), lineterminator=newline, quoting=csv.QUOTE_ALL).writerows(
        [["n", "text"], *enumerate(["plain"] * 130 + texts)]
    )
    assert read(text.getvalue())["text"].cells[130:].to_pylist() == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines("#", '"5'), "row 362 has a quote"),
        (lines("#", "5;6"), "row 362 has more cells"),
        (lines("#", "5") + 'last;"cut', "row 402 has a quote"),
        (lines("#", "5", 1500) + "n15", "footer"),
        ("x,y,z\n" + "1.5,2,3\n4,5.5,7\n" * 600 + "1.5,2", "cut off in the middle of row 1202"),
        (gzip.compress(lines("#", "5").encode(), mtime=0)[:-30], "gzip"),
    ],
)
def test_damage_far_down(read, content, message):
    try:
        found = read(content).notes[0]
    except InputError as error:
        found = str(error)
    assert message in found


@pytest.mark.parametrize(
    "content",
    [
        "a," * 3000 + "a\n" + "1," * 3000 + "1" + "\n" * 10**6,
        "".join(f'{{"k{at}": 1, "l{at}": 2}}\n' for at in range(9000)),
    ],
    ids=["empty lines", "keys"],
)
def test_a_small_file_of_a_vast_table_is_refused(tmp_path, content):
    (tmp_path / "table").write_text(content)
    with pytest.raises(InputError, match=r"far fewer|different keys"):
        read_table(tmp_path / "table")


def test_an_endless_line_is_refused(tmp_path):
    (tmp_path / "table").write_text("a,b\n1," + "2" * 2**24 + "\n")
    with pytest.raises(InputError, match="a line has over 16,777,216 characters"):
        read_table(tmp_path / "table")


def test_json_keys_may_appear_late(read):
    table = read('{"a": 1}\n' * 300 + '{"a": 2.5, "b": 1.234}\n' + '{"a": 3}\n' * 99)
    assert np.flatnonzero(table["b"].numbers()[:] == 1.234).tolist() == [300]


def test_arrays_and_vectors(read, tmp_path):
    rows = np.random.default_rng(0).random((300, 20), np.float32)
    np.save(tmp_path / "a.npy", np.asfortranarray(rows))
    write_vectors(tmp_path / "a.fvecs", [rows], rows.shape, rows.dtype)
    pq.write_table(pa.table({"v": list(rows)}), tmp_path / "lists.parquet", row_group_size=110)
    pd.DataFrame(rows).rename(columns=str).to_parquet(tmp_path / "wide.parquet", row_group_size=110)
    for name in "a.npy", "a.fvecs", "lists.parquet", "wide.parquet":
        table = read(path := tmp_path / name)
        np.testing.assert_array_equal(np.transpose([c.numbers()[:] for c in table.columns]), rows)
        path.write_bytes(path.read_bytes()[:-9])
        with pytest.raises(InputError, match="not valid"):
            read(path)


def test_a_folder_of_parquet_files(read, tmp_path):
    for part in range(12):
        (folder := tmp_path / "data" / f"year={2020 + part // 11}").mkdir(
            exist_ok=True, parents=True
        )
        frame = pd.DataFrame(
            {"x": [part + 0.5 if part == 3 else part] * 50, "kind": "ab"[part % 2]}
        )
        frame = frame.astype({"kind": "category"}).assign(**{"late": 1} if part > 10 else {})
        frame.to_parquet(folder / f"part.{part}.parquet")
    (tmp_path / "data" / "_SUCCESS").touch()
    table = read(tmp_path / "data")
    assert table["x"].numbers()[:][::50].tolist() == [0, 1, 2, 3.5, *range(4, 12)]
    assert (table["year"].kind, table["year"].cells[-1].as_py()) == ("text", "2021")
    assert np.nansum(table["late"].numbers()[:]) == 50
    (folder / "part.11.parquet").write_bytes(b"")
    with pytest.raises(InputError, match=r"part\.11"):
        read(tmp_path / "data")


PIECES = [
    *"\",;\t|'\n\r\0 %$(-.e{}[]:=#é",
    "\r\n",
    '""',
    "1e999",
    "NA",
    "Total",
    "1,234",
    "sep=;\n",
]
PIECES += ["\n" * 40, "," * 40, "9" * 400, "\ufeff", "²", "٣", "01/02/2024", "@relation", "1e-400"]


def seeds():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(150), "x": rng.normal(size=150).round(2), "kind": "a b"})
    frame["day"] = pd.date_range("2024-01-01", periods=150)
    np.save(array := io.BytesIO(), frame[["id", "x"]].to_numpy())
    texts = [frame.to_csv(index=False, sep=sep) for sep in ",;\t "]
    texts += [frame[:4].to_csv(), frame.to_json(orient="records", lines=True, date_format="iso")]
    texts += ["@relation r\n@attribute x numeric\n@attribute k {a,b}\n@data\n1,a\n2,b\n"]
    return [*map(str.encode, texts), frame.to_parquet(), array.getvalue()]


def damaged(seed):
    rng = random.Random(seed)
    content = bytearray(rng.choice(SEEDS))
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at = rng.randrange(min(len(content), rng.choice([30, 10**6])) + 1)
        piece = rng.choice(PIECES).encode() if rng.random() < 0.9 else rng.randbytes(1)
        content[at : at + rng.choice([0, 0, 1, 1, 8, 10**6])] = piece
    return bytes(content)


SEEDS = seeds()


def test_a_damaged_file_gives_a_table_or_a_clear_error(tmp_path):
    tracemalloc.start()
    try:
        for seed in range(60):
            (path := tmp_path / "table").write_bytes(damaged(seed))
            try:
                assert len(read_table(path, None, MemoryBudget(0) if seed % 2 else None))
            except InputError as error:
                assert "\n" not in str(error)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
