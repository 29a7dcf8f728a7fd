"""The folder that `cluster --geo` writes, and `edit` writes anew."""

import json
from pathlib import Path

from steinhaus.io.display import write_report
from steinhaus.io.model_file import save
from steinhaus.tables.labelled_csv import write_clusters, write_rows
from steinhaus.tables.report.presentation import WORKBOOK
from steinhaus.tables.report.sheets import SheetColumn, overview, rows_tab, tab_of
from steinhaus.tables.workbook import write_workbook
from steinhaus.tasks.places.clustering import PlaceClusters

OUTPUTS = ("clustered.csv", "centers.csv", "clusters.geojson", "model.npz", "report.html")


def write_places(result: PlaceClusters, folder: Path, excel: bool) -> None:
    cluster_column = write_rows(result, folder / "clustered.csv")
    write_clusters(result, result.centers, folder / "centers.csv", cluster_column)
    features = json.dumps(result.geojson(), allow_nan=False, indent=1)
    (folder / "clusters.geojson").write_text(features + "\n", encoding="utf-8")
    save(result, folder / "model.npz")
    if excel:
        write_excel(result, folder / WORKBOOK)
    write_report(result, folder / "report.html")


def write_excel(result: PlaceClusters, path: Path) -> None:
    figures = result.centers.drop(columns="rows").items()
    columns = [SheetColumn(name, [*values, None]) for name, values in figures]
    profiles = tab_of("Profiles", [*overview(result, result.value), *columns])
    write_workbook(path, [rows_tab(result), profiles])
