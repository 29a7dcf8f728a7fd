import io
import re
import struct
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steinhaus.base.errors import InputError
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read import sheet_sizes, workbook, workbook_file
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.read.workbook import read_workbook

ROWS = [["width", "height"], *([at % 7, at * 1.5] for at in range(40))]
SHEET = "xl/worksheets/sheet1.xml"


def xlsx(rows=ROWS, merged=(), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    for span in merged:
        book.active.merge_cells(span)
    book.save(content := io.BytesIO())
    return content.getvalue()


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        for name, member in members.items():
            package.writestr(name, member)
    return content.getvalue()


def members_of(raw):
    package = zipfile.ZipFile(io.BytesIO(raw))
    return {name: package.read(name) for name in package.namelist()}


def with_rows(xml, **more):
    members = members_of(xlsx())
    start, end = re.split(b"(?<=<sheetData>).*(?=</sheetData>)", members[SHEET])
    return zipped(members | {SHEET: start + xml.encode() + end} | more)


def ods(rows):
    content = (
        '<office:document-content xmlns:office="o" xmlns:table="t"><office:body>'
        f'<office:spreadsheet><table:table table:name="Data">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": content})


ODS_CELL = '<table:table-cell office:value-type="float" office:value="7"/>'
ODS_BLANKS = '<table:table-cell table:number-columns-repeated="16000"/>'


def ods_row(cells, count=1):
    return f'<table:table-row table:number-rows-repeated="{count}">{cells}</table:table-row>'


def xlsb(*cells):
    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(body)])
            + body
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    book = record(131) + record(156, bytes(8) + text("rId1") + text("Data")) + record(144)
    sheet = record(129) + record(148, bytes(16)) + record(145)
    for row, column in cells:
        sheet += record(0, struct.pack("<I", row) + bytes(13))
        sheet += record(5, struct.pack("<IId", column, 0, 7))
    links = '<Relationships><Relationship Id="rId1" Target="worksheets/s.bin"/></Relationships>'
    return zipped(
        {
            "xl/workbook.bin": book + record(132),
            "xl/_rels/workbook.bin.rels": links,
            "xl/worksheets/s.bin": sheet + record(146) + record(130),
        }
    )


def cells_of(raw):
    return [column.to_pylist() for column in read_workbook(raw, None).columns]


def test_merged_cells_have_their_text_in_the_first():
    raw = xlsx([["Shop", "Sales"], [None, "May", "June"], ["a", 1, 2]], ["A1:A2", "B1:C1"])
    assert cells_of(raw) == [["Shop", "", "a"], ["Sales", "May", "1"], ["", "June", "2"]]


@pytest.mark.parametrize("place", ["ZZ9000", "A900000", "XFD7", "WAA300000"])
@pytest.mark.parametrize("stray", [" ", "check this"])
def test_a_stray_cell_leaves_the_table_as_it_is(tmp_path, place, stray):
    (path := tmp_path / "a.xlsx").write_bytes(xlsx(**{place: stray}))
    table = read_table(path)
    assert table.names[:2] == ROWS[0]
    assert table["height"].numbers().tolist() == [row[1] for row in ROWS[1:]]
    assert table.row_numbers.tolist() == list(range(2, 42))


@given(
    st.dictionaries(st.tuples(st.integers(1, 60), st.integers(1, 30)), st.integers(), max_size=9)
)
def test_packing_keeps_each_cell_in_its_row_and_the_columns_in_order(values):
    raw = xlsx(
        [], **{f"{sheet_sizes.column_letters(c)}{r}": str(v) for (r, c), v in values.items()}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sheet_sizes, "measure_xlsx", lambda *_: (sheet_sizes.Extent(2**20, 999), 0))
        patch.setattr(sheet_sizes, "_BLOCK_BYTES", 50)
        patch.setattr(workbook, "_BATCH_CELLS", 20)
        found = cells_of(raw)
    rows = range(1, max((row for row, _ in values), default=0) + 1)
    columns = sorted({column for _, column in values})
    assert found == [[str(values.get((row, column), "")) for row in rows] for column in columns]


def test_cells_without_references_follow_the_last_one():
    cells = "<c><v>1</v></c><c/><c><v>2</v></c>"
    raw = with_rows(f'<row>{cells}</row><row r="999">{cells}<c r="XFD999"><v>3</v></c></row>')
    assert [(c[0], c[998]) for c in cells_of(raw)] == [("1", "1"), ("2", "2"), ("", "3")]


def test_other_formats_are_measured_by_their_filled_cells():
    padded = ods_row(ODS_CELL + ODS_BLANKS, 2) + ods_row(ODS_BLANKS, 10**6)
    assert cells_of(ods(padded)) == [["7", "7"]]
    assert cells_of(xlsb((0, 0), (1, 1))) == [["7", ""], ["", "7"]]
    dimensions = struct.pack("<HHIIHHH", 0x200, 14, 0, 65536, 0, 256, 0)
    with pytest.raises(InputError, match="reach to IV65536"):
        read_workbook(b"\xd0\xcf\x11\xe0" + dimensions, None, MemoryBudget(1e8, is_strict=True))


def one_text_in_many_cells(n_cells):
    texts = f"<sst><si><t>{'word ' * 6000}</t></si></sst>"
    rows = '<row><c t="s"><v>0</v></c></row>' * n_cells
    return with_rows(rows, **{"xl/sharedStrings.xml": texts})


def diagonal():
    cells = (f"{sheet_sizes.column_letters(at)}{at}" for at in range(1, 16_000))
    return with_rows("".join(f'<row><c r="{place}"><v>1</v></c></row>' for place in cells))


CAPPED = """
import resource, sys
from steinhaus.base.errors import InputError
from steinhaus.tables.read import workbook
from steinhaus.tables.read.reader import read_table
read_table(sys.argv[1])
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**28,) * 2)
for path in sys.argv[2:]:
    try:
        print(len(read_table(path)), "rows")
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_small_files_of_vast_sheets_are_read_or_refused_under_a_cap(tmp_path):
    far = ods_row(ODS_CELL) + ods_row(ODS_BLANKS, 4998) + ods_row(ODS_BLANKS + ODS_CELL)
    cases = [
        (xlsx(XFD1048576=" "), "40 rows"),
        (ods(far), "cells reach to WQK5000 "),
        (ods(ods_row(ODS_CELL * 90, 10**6)), "cells reach to CL1000000 "),
        (xlsb((0, 0), (2**20 - 1, 2**14 - 1)), "cells reach to XFD1048576 "),
        (one_text_in_many_cells(100_000), "over 500 times"),
        (diagonal(), "over 500 times"),
        (b'{"a": [' + b"{}," * 10**7 + b"{}]}\n", "line 1 has over"),
    ]
    paths = [tmp_path / str(at) for at in range(len(cases) + 1)]
    for path, content in zip(paths, [xlsx(), *(content for content, _ in cases)], strict=True):
        path.write_bytes(content)
    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line, (_, expected) in zip(done.stdout.splitlines(), cases, strict=True):
        assert expected in line


def test_the_budget_counts_what_a_workbook_unpacks_to(monkeypatch):
    budget = MemoryBudget(10**6, is_strict=True)
    assert len(read_workbook(xlsx(), None, budget).columns) == 2
    monkeypatch.setattr(workbook_file, "_open", None)
    for raw in one_text_in_many_cells(100), with_rows("<row><c><v>1</v></c></row>" * 10**5):
        assert 30 * len(raw) < budget.share
        with pytest.raises(InputError, match="more than memory leaves"):
            read_workbook(raw, None, budget)
