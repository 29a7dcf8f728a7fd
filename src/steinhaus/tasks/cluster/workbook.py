"""clusters.xlsx: the segments and the labelled rows, as sheets."""

from pathlib import Path

from steinhaus.tables.workbook import Tab, write_workbook
from steinhaus.tasks.cluster.clustering import TableClusters


def write_excel(result: TableClusters, path: Path) -> None:
    write_workbook(path, [Tab("Rows", result.cells(), dialect=result.table.dialect)])
