"""From a log of events to a table of profiles in one call."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError, option
from steinhaus.base.public import public
from steinhaus.io.outputs import CSV_ENDINGS, plan_file
from steinhaus.tables import options as shared
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.read.times import TimeOptions
from steinhaus.tables.store.table import Dialect, unique_names
from steinhaus.tables.write import write_table
from steinhaus.tasks.rollup.attributes import attributes
from steinhaus.tasks.rollup.counts import CategoryCounts, count_categories
from steinhaus.tasks.rollup.hours import time_shares
from steinhaus.tasks.rollup.log import read_log
from steinhaus.tasks.rollup.spending import spending

_ColumnsAndNotes = tuple[Mapping[str, np.ndarray | pa.Array | pa.ChunkedArray], list[str]]


@public
@dataclass(frozen=True, repr=False, eq=False)
class Profiles:
    """One row for each ID of a log.

    Attributes
    ----------
    frame : DataFrame
        The IDs, as text and in order, and the columns of the views. `cluster_table` and
        `find_outliers` take it as it is.
    counts : dict of CategoryCounts
        For each column of `count`, its sparse `matrix` and all its `categories`.
    events, without_id : int
        The rows that counted, and those left out because they have no ID.
    notes : list of str
        What was decided.
    files : list of Path
        What was written.
    """

    cells: pa.Table
    counts: dict[str, CategoryCounts]
    events: int
    without_id: int
    notes: list[str]
    files: list[Path]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.cells.to_pandas()

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
        return {
            "rows": len(self.cells),
            "events": self.events,
            "without_id": self.without_id,
            "columns": self.cells.column_names,
            "files": list(map(str, self.files)),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return f"Profiles(rows={len(self.cells)}, columns={self.cells.num_columns})"

    def _repr_html_(self) -> str:
        return str(self.frame.to_html(max_rows=10, max_cols=20, index=False))


def rollup_events(
    events: TableSource,
    by: str,
    *,
    time: str | None = None,
    amount: str | None = None,
    quantity: str | None = None,
    order: str | None = None,
    hours: bool = False,
    count: str | Sequence[str] = (),
    shares: bool = False,
    top: int | None = None,
    join: TableSource | None = None,
    join_on: str | None = None,
    as_of: str | None = None,
    date_order: str | None = None,
    time_unit: str | None = None,
    origin: str | None = None,
    timezone: str | None = None,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.ReadingOptions],
) -> Profiles:
    """Sum up a log of events in one row for each ID, as `steinhaus rollup` does.

    Parameters
    ----------
    events : path, database or DataFrame
    by : name
        The column that says whose event it is.
    time, amount, quantity, order : names
        For `recency`, `frequency`, `total` and `basket`. The quantity multiplies the amount, and
        the lines of an order count as one visit.
    hours : bool
        Add the shares of events by time of day and by weekday.
    count : names
        Add a column for each category of these, with counts, or with `shares`. `top` limits them.
    join : path, DataFrame, or the name of a table in the events' database
        Add its columns. Its IDs are in the column `join_on`, by default named as `by`.
    as_of, date_order, time_unit, origin, timezone
        Say how times are read, like the command's options of the same names.
    out : path, optional
        The CSV or .xlsx file to write.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    sep, decimal, header_row, encoding, sheet, missing, keep_codes, query, table_name
        As in `cluster_table`, for the events.

    Examples
    --------
    >>> log = pd.DataFrame({"who": ["ann", "bo", "ann", "ann"], "paid": [30, 5, 20, -10]})
    >>> log["day"] = ["2024-03-01", "2024-03-02", "2024-03-05", "2024-03-09"]
    >>> rollup_events(log, "who", time="day", amount="paid").frame
       who  recency  frequency  total  basket
    0  ann      4.0          2   40.0    20.0
    1   bo      7.0          1    5.0     5.0
    """
    shared.check_options(options, shared.ReadingOptions)
    reading = TimeOptions(date_order, time_unit, origin, timezone)
    _require("time", time, {"hours": hours, "as_of": as_of, "date_order": date_order})
    _require("time", time, {"time_unit": time_unit, "origin": origin, "timezone": timezone})
    _require("count", count or None, {"shares": shares, "top": top})
    _require("join", join, {"join_on": join_on})
    top = None if top is None else check_integer("top", top, 1)
    outputs = plan_file(
        out, "rollup", CSV_ENDINGS, [events], force, sheet=shared.part(options), also_read=[join]
    )
    progress("Reading")
    table = shared.read_first(events, join, options)
    missing = shared.missing_words(options)
    other = None if join is None else shared.read_second(join, events, options, is_alike=False)

    progress("Summing up")
    log = read_log(table, by, time, reading, as_of, missing)
    views: list[_ColumnsAndNotes] = [({table[by].name: log.ids}, log.notes)]
    views.append(spending(log, amount, quantity, order, missing))
    if hours and log.times:
        views.append(time_shares(log, log.times.clock))
    counts = {}
    for text in [count] if isinstance(count, str) else count:
        for name in [text] if table.has(text) else map(str.strip, text.split(",")):
            if table[name].name not in counts:
                counts[table[name].name], notes = count_categories(log, name, top)
                views.append((counts[table[name].name].columns(shares), notes))
    if other:
        views.append(attributes(log.ids, other, join_on or table[by].name, missing))

    names = unique_names(name for columns, _ in views for name in columns)
    cells = pa.table([values for columns, _ in views for values in columns.values()], names)
    notes = table.notes + [note for _, view_notes in views for note in view_notes]
    result = Profiles(cells, counts, len(log.rows), log.without_id, notes, [])
    if outputs:
        progress("Writing")
        with outputs.staged() as scratch:
            written = _write(result, scratch, table.dialect)
        result.files.extend(map(outputs.place_of, written))
    return result


def _require(keyword: str, value: object, dependants: dict[str, object]) -> None:
    if value is None and (given := [name for name, setting in dependants.items() if setting]):
        raise InputError(f"{option(given[0])} needs {option(keyword)}; add that")


def _write(result: Profiles, path: Path, dialect: Dialect) -> list[str]:
    """Write the table, and beside it as sparse matrices the counts that it holds only in part."""
    truncated = [counts for counts in result.counts.values() if counts.is_truncated]
    stems = unique_names(re.sub(r"\W", "_", counts.column)[:60] for counts in truncated)
    names = [f"{path.stem}.{stem}.npz" for stem in stems]
    write_table(
        path, dict(zip(result.cells.column_names, result.cells.columns, strict=True)), dialect
    )
    for counts, name in zip(truncated, names, strict=True):
        counts.save(path.with_name(name), result.cells[0].to_pylist())
    return [path.name, *names]
