"""`steinhaus rollup`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from steinhaus.base.errors import counted
from steinhaus.console import output
from steinhaus.console import table_options as options
from steinhaus.console.options import IdleSeed, out_file


def _column(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help)


def rollup(
    context: typer.Context,
    events: Annotated[
        str, typer.Argument(metavar="EVENTS", help="A table with one row for each event.")
    ],
    by: Annotated[str, _column("Whose event it is: a customer, caller or user.")],
    out: Annotated[Path | None, out_file("CSV file", "profiles.csv")] = None,
    time: Annotated[
        str | None, _column("Adds recency and frequency. DATE,TIME joins two columns.")
    ] = None,
    amount: Annotated[str | None, _column("Adds total and basket; returns are netted.")] = None,
    quantity: Annotated[str | None, _column("Multiplies the amount.")] = None,
    order: Annotated[str | None, _column("The lines of one order count as one visit.")] = None,
    hours: Annotated[
        bool, typer.Option("--hours", help="Adds shares by time of day and weekday.")
    ] = False,
    count: Annotated[
        list[str] | None, _column("Adds a count for each of its categories; may be repeated.")
    ] = None,
    shares: Annotated[
        bool, typer.Option("--shares", help="Makes those counts shares of each ID's events.")
    ] = False,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Only so many categories get a column.")
    ] = None,
    join: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Adds its columns, matched by ID.")
    ] = None,
    join_on: Annotated[str | None, _column("That table's ID, if not named as --by.")] = None,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Count recency from here, and skip later events."),
    ] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="ORDER", help="dmy, mdy or ymd, for dates like 01/02/24.")
    ] = None,
    time_unit: Annotated[
        str | None,
        typer.Option(
            metavar="UNIT", help="Of numbers: s, ms, us, ns, minutes, hours, days, excel."
        ),
    ] = None,
    origin: Annotated[
        str | None, typer.Option(metavar="DATE", help="From when numbers count, if not 1970.")
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The local time for Unix times, as Europe/Berlin."),
    ] = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    seed: IdleSeed = 0,
    json: output.Json = False,
) -> None:
    """Turn a log of events into one row per customer or user.

    The views combine, and the result is ready for cluster and outliers.
    """
    with output.working() as progress:
        from steinhaus.tables.wording import listed
        from steinhaus.tasks.rollup.api import rollup_events

        result = rollup_events(
            events,
            by,
            time=time,
            amount=amount,
            quantity=quantity,
            order=order,
            hours=hours,
            count=count or (),
            shares=shares,
            top=top,
            join=join,
            join_on=join_on,
            as_of=as_of,
            date_order=date_order,
            time_unit=time_unit,
            origin=origin,
            timezone=timezone,
            out=out or f"{output.default_folder(events, 'profiles')}.csv",
            progress=progress,
            **options.given(context),
        )
    for note in result.notes:
        output.note(note)
    if json:
        output.print_json(result.summary())
    else:
        sizes = f"{counted(len(result.cells), 'profile')} from {counted(result.events, 'event')}"
        print(output.printable(f"{sizes}: {listed(result.cells.column_names)}"), flush=True)
    output.note(f"Wrote {' and '.join(map(str, result.files))}")
