"""From a table of places to its hot spots in one call."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Unpack

from steinhaus.base.arrays import PathLike
from steinhaus.io.display import write_report
from steinhaus.io.model_file import save
from steinhaus.io.outputs import is_workbook, plan_folder
from steinhaus.tables import options as shared
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.methods import find_method
from steinhaus.tables.labelled_csv import write_clusters, write_rows
from steinhaus.tables.prepare.column_choice import resolve_names
from steinhaus.tables.prepare.outcomes import read_targets
from steinhaus.tables.prepare.rows import read_weights
from steinhaus.tables.privacy.rule import find_privacy
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.report.presentation import WORKBOOK, read_presentation, with_workbook
from steinhaus.tables.report.sheets import SheetColumn, overview, rows_tab, tab_of
from steinhaus.tables.workbook import Tab, write_workbook
from steinhaus.tasks.places.clustering import PlaceClusters, find_coordinates, fit_places

OUTPUTS = ("clustered.csv", "centers.csv", "clusters.geojson", "model.npz", "report.html")


def cluster_places(
    table: TableSource,
    geo: str | Sequence[str],
    k: int | str | Iterable[int] = "auto",
    *,
    method: str = "kmeans",
    params: Mapping[str, object] | None = None,
    columns: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    weights: str | None = None,
    target: str | Sequence[str] | None = None,
    show: str | Sequence[str] | None = None,
    value: str | bool | None = None,
    title: str | None = None,
    excel: bool = False,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.ReadingOptions],
) -> PlaceClusters:
    """Cluster places on the sphere, as `steinhaus cluster --geo` does.

    Parameters
    ----------
    table : path or DataFrame
    geo : two names
        The columns of the latitude and the longitude, in degrees.
    method, params
        As in `cluster_table`. "kmeans" is spherical k-means, and lengths are in kilometres.
    columns, ignore : names
        Give each cluster's mix of the categories in these columns, or not in those.
    show : names, optional
        Add the mix of these columns, with all their values, even if they identify people.
    k, weights, target, value, title, excel, seed, out, progress
        As in `cluster_table`.
    sep, decimal, header_row, encoding, sheet, missing, keep_codes, query, table_name
        Set how a file is read, as there.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.

    Examples
    --------
    >>> import pandas as pd
    >>> ports = pd.DataFrame({"lat": [-17, -17, 54], "lon": [179.5, -178.5, 10]})
    >>> cluster_places(ports, "lat,lon", k=2).names
    ['17.0°S 179.5°W', '54.0°N 10.0°E']
    """
    seed = shared.check_options(options, shared.ReadingOptions, seed)
    ks = parse_counts(k)
    chosen = find_method(method, None, params)
    names = with_workbook(OUTPUTS, excel, out)
    part = shared.part(options)
    outputs = plan_folder(out, "cluster", names, [table], force, sheet=part, or_workbook=True)
    progress("Reading")
    data = shared.read(table, options)
    coordinates = find_coordinates(data, geo)
    targets = read_targets(data, target)
    taken = {*coordinates, *resolve_names(data, ignore or ()), *(t.column for t in targets)}
    own = [name for name in data.names if not data.is_result(name)]
    described = (resolve_names(data, columns or ()) or set(own)) - taken
    result = fit_places(
        data,
        coordinates,
        ks,
        method=chosen,
        weights=read_weights(data, weights),
        described=[name for name in data.names if name in described],
        namers=[name for name in own if name not in taken],
        are_given=bool(columns),
        privacy=find_privacy(data, show, columns),
        targets=targets,
        presentation=read_presentation(data, title, value, excel or is_workbook(out)),
        missing=shared.missing_words(options),
        seed=seed,
        progress=progress,
    )
    if outputs and outputs.file:
        with outputs.staged() as scratch:
            write_workbook(scratch, _tabs(result))
    elif outputs:
        progress("Writing")
        with outputs.staged() as folder:
            cluster_column = write_rows(result, folder / "clustered.csv")
            write_clusters(result, result.centers, folder / "centers.csv", cluster_column)
            features = json.dumps(result.geojson(), allow_nan=False, indent=1)
            (folder / "clusters.geojson").write_text(features + "\n", encoding="utf-8")
            save(result, folder / "model.npz")
            if excel:
                write_workbook(folder / WORKBOOK, _tabs(result))
            write_report(result, folder / "report.html")
    return result


def _tabs(result: PlaceClusters) -> list[Tab]:
    figures = result.centers.drop(columns="rows").items()
    columns = [SheetColumn(name, [*values, None]) for name, values in figures]
    return [rows_tab(result), tab_of("Profiles", [*overview(result, result.value), *columns])]
