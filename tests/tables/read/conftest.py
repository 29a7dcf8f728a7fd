import pytest

from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import ReadOptions


@pytest.fixture(params=["in memory", "stored"])
def read(request, tmp_path, monkeypatch):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if request.param == "in memory":
            return read_table(path, ReadOptions(**options))
        monkeypatch.setattr(spans, "SPAN_ROWS", 2 + len(content) // 40)
        table = read_table(path, ReadOptions(**options), MemoryBudget(0))
        assert table.is_stored
        return table.cut(lambda source: source[:])

    return read
