"""From a table of places to its hot spots in one call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Unpack

from steinhaus.base.arrays import PathLike
from steinhaus.io.outputs import is_workbook, plan_folder
from steinhaus.tables import options as shared
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.methods import find_method
from steinhaus.tables.prepare.outcomes import read_targets
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.report.presentation import read_presentation, with_workbook
from steinhaus.tasks.places.clustering import PlaceClusters, find_coordinates, fit_places
from steinhaus.tasks.places.description import read_description
from steinhaus.tasks.places.outputs import OUTPUTS, write_excel, write_places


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
    presentation = read_presentation(data, title, value, excel or is_workbook(out))
    description = read_description(data, coordinates, targets, presentation, show, columns, ignore)
    result = fit_places(
        data,
        coordinates,
        ks,
        description,
        method=chosen,
        weights=weights,
        missing=shared.missing_words(options),
        seed=seed,
        progress=progress,
    )
    if outputs:
        progress("Writing")
        with outputs.staged() as place:
            if outputs.file:
                write_excel(result, place)
            else:
                write_places(result, place, excel)
    return result
