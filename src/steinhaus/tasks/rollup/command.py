"""`steinhaus rollup`."""

from pathlib import Path
from typing import Annotated, TypedDict

from steinhaus.base.errors import counted
from steinhaus.console import options
from steinhaus.console.options import argument, default_out, flag, out_file, value
from steinhaus.console.output import Printout, working


class RollupFlags(TypedDict, total=False):
    time: Annotated[
        str, value("COLUMN", "Adds recency and frequency. DATE,TIME joins two columns.")
    ]
    amount: Annotated[str, value("COLUMN", "Adds total and basket; returns are netted.")]
    quantity: Annotated[str, value("COLUMN", "Multiplies the amount.")]
    order: Annotated[str, value("COLUMN", "The lines of one order count as one visit.")]
    hours: Annotated[bool, flag("--hours", "Adds shares by time of day and weekday.")]
    count: Annotated[
        list[str], value("COLUMN", "Adds a count for each of its categories; may be repeated.")
    ]
    shares: Annotated[bool, flag("--shares", "Makes those counts shares of each ID's events.")]
    top: Annotated[int, value("N", "Only so many categories get a column.")]
    join: Annotated[str, value("TABLE", "Adds its columns, matched by ID.")]
    join_on: Annotated[str, value("COLUMN", "That table's ID, if not named as --by.")]
    as_of: Annotated[str, value("DATE", "Count recency from here, and skip later events.")]
    date_order: Annotated[str, value("ORDER", "dmy, mdy or ymd, for dates like 01/02/24.")]
    time_unit: Annotated[
        str, value("UNIT", "Of numbers: s, ms, us, ns, minutes, hours, days, excel.")
    ]
    origin: Annotated[str, value("DATE", "From when numbers count, if not 1970.")]
    timezone: Annotated[str, value("NAME", "The local time for Unix times, as Europe/Berlin.")]


def rollup(
    events: Annotated[str, argument("EVENTS", "A table with one row for each event.")],
    by: Annotated[str, value("COLUMN", "Whose event it is: a customer, caller or user.")],
    out: Annotated[Path | None, out_file("CSV or .xlsx file", "profiles.csv")] = None,
    *,
    flags: RollupFlags,
    reading: options.ReadingFlags,
    common: options.CommonFlags,
) -> Printout:
    """Turn a log of events into one row per customer or user.

    The views combine, and the result is ready for cluster and outliers.
    """
    out = out or default_out(events, "profiles.csv")
    with working() as progress:
        from steinhaus.tables.formatting import listed
        from steinhaus.tasks.rollup.api import rollup_events

        result = rollup_events(events, by, out=out, progress=progress, **flags, **reading, **common)
    sizes = f"{counted(len(result.cells), 'profile')} from {counted(result.events, 'event')}"
    line = f"{sizes}: {listed(result.cells.column_names)}"
    wrote = f"Wrote {' and '.join(map(str, result.files))}"
    return Printout(result.notes, result.summary(), [line], [wrote])
