"""`steinhaus cluster`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from steinhaus.base.errors import InputError
from steinhaus.console import output
from steinhaus.console import table_options as options
from steinhaus.console.options import Device


def cluster(
    context: typer.Context,
    table: options.TablePath,
    k: options.Counts = "auto",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The output folder.  [default: <name>-clusters]"),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {options.METHOD_NAMES}.")
    ] = "kmeans",
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The distance of kmedoids; gower takes text and dates."),
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A parameter of the method, such as trim=0.1."),
    ] = None,
    geo: Annotated[
        str | None,
        typer.Option(metavar="LAT,LON", help="Cluster places on the sphere, by these columns."),
    ] = None,
    target: options.Target = None,
    focus: Annotated[
        bool, typer.Option("--focus", help="Use only the columns that bear on the --target.")
    ] = False,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    encode: options.Encode = None,
    weights: options.Weights = None,
    scale: options.Scale = "auto",
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    memory: options.Memory = "auto",
    checkpoint: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep the fit's progress here, for a killed run."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Fit on this Dask scheduler's workers.")
    ] = None,
    device: Device = "auto",
    seed: output.Seed = 0,
    json: output.Json = False,
) -> None:
    """Find and explain the clusters in a table.

    Writes report.html, clustered.csv (the rows, plus cluster and distance), centers.csv (each
    cluster's means in the table's units) and model.npz (for predict). With --geo,
    clusters.geojson too.
    """
    out = out or output.default_folder(table, "clusters")
    given = options.given(context)
    given.update(method=method, params=options.parameters(param), target=target, seed=seed, out=out)
    result: Any
    with output.working("table") as progress:
        if geo is None:
            from steinhaus.tasks.cluster import api as tables

            given.update(memory=memory, checkpoint=checkpoint, scheduler=scheduler, device=device)
            result = tables.cluster_table(
                table, k, metric=metric, focus=focus, progress=progress, **given
            )
            cautions = [f"{title}. {text}" for title, text in result.explanation.cautions]
            more = {"sampled": result.explanation.sampled}
            *files, report = tables.OUTPUTS
        else:
            from steinhaus.tasks.places import api as places

            if metric or focus or given.pop("encode") or given.pop("scale") != "auto":
                raise InputError(
                    "--geo clusters by position alone; drop --encode, --scale, --metric and "
                    "--focus, and name the categories to describe with --columns"
                )
            is_elsewhere = scheduler is not None or device.lower() not in ("auto", "cpu")
            if memory != "auto" or checkpoint or is_elsewhere:
                raise InputError(
                    "--geo runs in memory, without --memory, --checkpoint and --scheduler, and on "
                    "no other --device; drop them, or cluster the coordinates as plain --columns "
                    "with --scale none"
                )
            result = places.cluster_places(table, geo, k, progress=progress, **given)
            cautions, more = result.cautions, {}
            *files, report = places.OUTPUTS
    for note in result.notes:
        output.note(note)
    if json:
        output.print_json(result.summary() | more | {"warnings": cautions})
    elif geo:
        radii = result.centers["radius_km"]
        names = [
            f"{name}, radius {km:,.2f} km" for name, km in zip(result.names, radii, strict=True)
        ]
        options.print_clusters(replace(result, names=names))
    else:
        options.print_clusters(result)
    for caution in cautions:
        output.note(caution)
    output.note(f"Wrote {', '.join(files)} and the report, {out / report}")
