"""`steinhaus cluster`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from steinhaus.base.errors import InputError, quoted
from steinhaus.console import options
from steinhaus.console.clusters import PreviousFlags, ReportFlags, cluster_lines
from steinhaus.console.options import default_out, flag, out_folder, value
from steinhaus.console.output import Printout, working, wrote_report


def cluster(
    table: options.TablePath,
    k: options.ClusterCount = "auto",
    out: Annotated[Path | None, out_folder("clusters")] = None,
    method: Annotated[str, value("NAME", f"One of {options.METHOD_NAMES}.")] = "kmeans",
    metric: Annotated[
        str | None, value("NAME", "The distance of kmedoids; gower takes text and dates.")
    ] = None,
    param: Annotated[
        list[str] | None, value("NAME=VALUE", "A parameter of the method, such as trim=0.1.")
    ] = None,
    geo: Annotated[
        str | None, value("LAT,LON", "Cluster places on the sphere, by these columns.")
    ] = None,
    target: options.TargetColumns = None,
    focus: Annotated[
        bool, flag("--focus", "Use only the columns that bear on the --target.")
    ] = False,
    show: Annotated[
        list[str] | None, value("COLUMN", "Print this column, such as an ID, in the report.")
    ] = None,
    like: Annotated[
        Path | None, value("MODEL", "Refit this model or folder, and keep its numbers and names.")
    ] = None,
    *,
    tracking: PreviousFlags,
    client: ReportFlags,
    flags: options.TableFlags,
    memory: options.Memory = "auto",
    checkpoint: Annotated[
        Path | None, value("FILE", "Keep the fit's progress here, for a killed run.")
    ] = None,
    scheduler: Annotated[
        str | None, value("ADDRESS", "Fit on this Dask scheduler's workers.")
    ] = None,
    device: options.Device = "auto",
    common: options.SeededFlags,
) -> Printout:
    """Find and explain the clusters in a table.

    Writes report.html, clustered.csv (the rows, plus cluster, distance and segment), centers.csv
    (each cluster's means in the table's units) and model.npz (for predict). With --previous,
    movements.csv too, and with --geo, clusters.geojson.
    """
    out = out or default_out(table, "clusters")
    params = _parameters(param or [])
    with working("table") as progress:
        from steinhaus.tables.report.presentation import with_workbook

        excel = bool(client.get("excel"))
        if geo is None:
            from steinhaus.tasks.cluster.api import cluster_table
            from steinhaus.tasks.cluster.outputs import output_names

            result = cluster_table(
                table,
                k,
                method=method,
                metric=metric,
                params=params,
                target=target,
                focus=focus,
                like=like,
                show=show,
                memory=memory,
                checkpoint=checkpoint,
                scheduler=scheduler,
                device=device,
                out=out,
                progress=progress,
                **tracking,
                **client,
                **flags,
                **common,
            )
            cautions = [f"{title}. {text}" for title, text in result.explanation.cautions]
            more = {"sampled": result.explanation.sampled, "warnings": cautions}
            ending = [
                *cautions,
                wrote_report(output_names(excel, bool(tracking.get("id")), out), out),
            ]
            lines = cluster_lines(result, value=result.value)
            return Printout(result.notes, result.summary() | more, lines, ending)

        from steinhaus.tasks.places import api, outputs

        if like or any(tracking.values()):
            raise InputError(
                "--geo cannot refit or track; drop --like, --previous and --id, and use predict "
                "to follow places through an earlier model"
            )
        is_prepared = any(map(flags.get, ["encode", "order", "column_weight"]))
        if metric or focus or is_prepared or flags.pop("scale") != "auto":
            raise InputError(
                "--geo clusters by position alone; drop --encode, --order, --column-weight, "
                "--scale, --metric and "
                "--focus, and name the categories to describe with --columns"
            )
        is_elsewhere = scheduler is not None or device.lower() not in ("auto", "cpu")
        if memory != "auto" or checkpoint or is_elsewhere:
            raise InputError(
                "--geo runs in memory, without --memory, --checkpoint and --scheduler, and on "
                "no other --device; drop them, or cluster the coordinates as plain --columns "
                "with --scale none"
            )
        rest: dict[str, Any] = {**client, **flags, **common}
        places = api.cluster_places(
            table,
            geo,
            k,
            method=method,
            params=params,
            target=target,
            show=show,
            out=out,
            progress=progress,
            **rest,
        )
    radii = zip(places.names, places.centers["radius_km"], strict=True)
    named = replace(places, names=[f"{name}, radius {km:,.2f} km" for name, km in radii])
    ending = [*places.cautions, wrote_report(with_workbook(outputs.OUTPUTS, excel, out), out)]
    return Printout(
        places.notes, places.summary(), cluster_lines(named, value=places.value), ending
    )


def _parameters(settings: list[str]) -> dict[str, object]:
    """Parse the values of --param.

    >>> _parameters(["trim=0.1", "linkage=single"])
    {'trim': 0.1, 'linkage': 'single'}
    """
    found: dict[str, object] = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, not {quoted(setting)}")
        try:
            parsed = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            parsed = text
        found[name.replace("-", "_")] = parsed
    return found
