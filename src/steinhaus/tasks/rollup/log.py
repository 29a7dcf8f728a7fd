"""The rows of a log that count, each with its ID and its time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.tables.formatting import listed, percent
from steinhaus.tables.read.missing import blanked_cells
from steinhaus.tables.read.times import DAY, TimeOptions, Times, read_moment, read_times
from steinhaus.tables.store.table import Column, Table
from steinhaus.tasks.rollup.keys import read_keys


@dataclass(frozen=True)
class EventLog:
    table: Table
    rows: np.ndarray  # the events' indices in the table
    owners: np.ndarray  # each event's index among the IDs
    ids: pa.Array
    times: Times | None  # of the events
    now: float  # the instant from which recency is counted
    without_id: int
    notes: list[str]

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        """Return the sum of the values for each ID, or without values its number of events."""
        return np.bincount(self.owners, values, len(self.ids))


def read_log(
    table: Table,
    by: str,
    time: str | None,
    options: TimeOptions,
    as_of: str | None,
    missing: Sequence[str],
) -> EventLog:
    keys = read_keys(table[by], missing)
    name = table[by].name
    notes = []
    is_used = (keys.codes >= 0) & ~table.subtotals
    if not is_used.any():
        raise InputError(f"column {quoted(name)} holds no ID; give {option('by')} another")
    if without_id := int(np.count_nonzero((keys.codes < 0) & ~table.subtotals)):
        words = f" (empty, or {listed(map(quoted, keys.blanks))})" * bool(keys.blanks)
        share = percent(without_id / len(table))
        notes.append(f"Left out {counted(without_id, 'row')} ({share}) without {name}{words}.")

    times = None
    now = np.nan
    if time is not None:
        times = read_times(_time_column(table, time, is_used), table.row_numbers, options)
        notes += times.notes
        if undated := int(np.count_nonzero(is_used & np.isnan(times.clock))):
            notes.append(f"No time in {counted(undated, 'row')}; they count in all other columns.")
        if undated == np.count_nonzero(is_used):
            raise InputError(
                f"no row with an ID has a time in {quoted(time)}; check {option('time')}"
            )
        latest = np.nanargmax(np.where(is_used, times.instants, np.nan))
        now, shown = times.instants[latest], times.clock[latest]
        if as_of is not None:
            end = read_moment(as_of, option("as_of"))
            is_late = times.clock >= end + DAY if end % DAY == 0 else times.clock > end
            if late := int(np.count_nonzero(is_used & is_late)):
                notes.append(f"Left out {counted(late, 'row')} after {as_of} ({option('as_of')}).")
            is_used &= ~is_late
            if not (is_used & ~np.isnan(times.clock)).any():
                raise InputError(
                    f"all events are after {quoted(as_of)}; give a later {option('as_of')}"
                )
            end += (DAY - 1) * bool(end % DAY == 0 and (times.clock % DAY > 0).any())
            now, shown = end + now - shown, end
        moment = str(np.datetime64(int(shown), "s")).replace("T", " ").removesuffix(" 00:00:00")
        notes.append(f"Recency is in days before {moment} ({option('as_of')}).")
        times = Times(times.clock[is_used], times.instants[is_used], [])

    is_active = np.bincount(keys.codes[is_used], minlength=len(keys.names)) > 0
    owners = (is_active.cumsum() - 1)[keys.codes[is_used]]
    ids = keys.names.filter(is_active)
    return EventLog(table, np.flatnonzero(is_used), owners, ids, times, now, without_id, notes)


def _time_column(table: Table, name: str, is_used: np.ndarray) -> Column:
    """Return one column, or `DATE,TIME` joined, with empty cells in the rows that are not used."""
    first, comma, second = name.partition(",")
    column = table[name if table.has(name) or not comma else first.strip()]
    if comma and not table.has(name):
        dates = blanked_cells(column).cast(pa.string())
        clocks = table[second.strip()].cells.cast(pa.string())
        dates = pc.replace_substring_regex(dates, r"^\s+|[ T]00:00(:00(\.0+)?)?$|\s+$", "")
        joined = pc.binary_join_element_wise(dates, clocks.fill_null(""), " ")
        column = Column(
            name, "date", pc.if_else(pc.equal(dates, ""), None, joined), options=column.options
        )
    if column.kind in ("number", "empty"):
        return column
    cells = blanked_cells(column).cast(pa.string())
    is_blank = pc.or_(pc.is_in(cells, pa.array([""])), pa.array(~is_used))
    return replace(column, cells=pc.if_else(is_blank, None, cells))
