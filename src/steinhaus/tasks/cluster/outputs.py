"""The folder that `cluster` writes, and `edit` writes anew."""

from collections.abc import Callable
from pathlib import Path

from steinhaus.base.arrays import PathLike
from steinhaus.io.display import write_report
from steinhaus.io.model_file import save
from steinhaus.tables.labelled_csv import write_clusters, write_rows
from steinhaus.tables.report.presentation import WORKBOOK, with_workbook
from steinhaus.tables.write import write_table
from steinhaus.tasks.cluster.clustering import TableClusters
from steinhaus.tasks.cluster.workbook import write_excel

_MOVEMENTS = "movements.csv"


def output_names(excel: bool, has_movements: bool, out: PathLike | None) -> tuple[str, ...]:
    """Return the names of the files, with the report last."""
    tables = "clustered.csv", "centers.csv", *[_MOVEMENTS] * has_movements
    return with_workbook((*tables, "model.npz", "report.html"), excel, out)


def write_outputs(
    result: TableClusters, folder: Path, excel: bool, progress: Callable[[str], object]
) -> None:
    progress("Explaining the clusters")
    write_report(result, folder / "report.html")
    progress("Writing")
    cluster_column = write_rows(result, folder / "clustered.csv")
    write_clusters(result, result.centers, folder / "centers.csv", cluster_column)
    if result.tracking and result.tracking.movements:
        write_table(folder / _MOVEMENTS, result.tracking.movements.cells(), result.table.dialect)
    save(result, folder / "model.npz")
    if excel:
        write_excel(result, folder / WORKBOOK)
