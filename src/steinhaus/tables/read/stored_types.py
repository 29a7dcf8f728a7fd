"""Arrow's many types to the few that a table has: numbers, dates, flags, categories and text."""

import datetime
import json
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, quoted

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def printed(value: object) -> str:
    """Return a stored value as the text of a cell."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def register_periods() -> None:
    """Have pandas tell Arrow of its periods, which would otherwise be read as bare integers."""
    pa.array(pd.array([], "period[D]"))


def plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Turn durations into seconds, and into ordinary text whatever else a table has no type for."""
    kind = cells.type
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return cells.cast(pa.string())
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_duration(kind):
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, float(_PER_SECOND[kind.unit]))
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if getattr(kind, "extension_name", None) == "pandas.period":
        return _period_texts(_decoded(cells), kind.freq)
    if pa.types.is_timestamp(kind) and kind.tz and not _arrow_knows_zone(kind.tz):
        return _zoned_texts(_decoded(cells), kind.tz)
    simple = (pa.types.is_string, pa.types.is_large_string, pa.types.is_primitive)
    is_simple = pa.types.is_decimal(kind) or any(test(kind) for test in simple)
    if is_simple and not pa.types.is_duration(kind):
        return cells
    return pa.chunked_array([list(map(printed, cells.to_pylist()))], pa.string())


def unnested(table: pa.Table) -> pa.Table:
    """Give each field of a struct a column of its own, at any depth."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def duration_notes(columns: Iterable[tuple[str, pa.DataType]]) -> list[str]:
    names = [quoted(name) for name, kind in columns if pa.types.is_duration(kind)]
    return [f"Durations are in seconds: {', '.join(names)}."] if names else []


def _decoded(cells: pa.ChunkedArray) -> pa.Array:
    array = cells.combine_chunks()
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _period_texts(periods: pa.Array, frequency: str) -> pa.ChunkedArray:
    """Spell periods as pandas does in a CSV file."""
    encoded = periods.storage.dictionary_encode()
    distinct = pd.PeriodIndex.from_ordinals(encoded.dictionary.to_numpy(), freq=frequency)
    return pa.chunked_array([pa.array(map(str, distinct), pa.string()).take(encoded.indices)])


@cache
def _arrow_knows_zone(zone: str) -> bool:
    """Return whether the system has the zone's rules. Arrow does not look in Python's `tzdata`."""
    try:
        pa.array([0], pa.timestamp("s", zone)).cast(pa.string())
    except pa.ArrowException:
        return False
    return True


def _zoned_texts(times: pa.Array, zone: str) -> pa.ChunkedArray:
    """Spell times as Arrow would: the local clock, then its offset from UTC."""
    unit = times.type.unit
    instants = times.cast(pa.timestamp(unit))
    # Python's dates span the years 1 to 9999, and a placeholder at either end must not leave them.
    seconds = instants.fill_null(0).to_numpy().astype("M8[s]")
    seconds = seconds.clip(np.datetime64("1700-01-01"), np.datetime64("9999-12-29"))
    try:
        clocks = pd.DatetimeIndex(seconds, tz="UTC").tz_convert(zone).tz_localize(None)
    except (KeyError, ValueError):
        raise InputError(
            f"the time zone {quoted(zone)} is unknown; save the times in UTC"
        ) from None
    offsets = clocks.to_numpy() - seconds
    minutes, rows = np.unique((offsets.astype(np.int64) / 60).astype(int), return_inverse=True)
    endings = [
        "Z" if zone == "UTC" else f"{'-' if m < 0 else '+'}{abs(m) // 60:02}{abs(m) % 60:02}"
        for m in minutes.tolist()
    ]
    local = pc.add(instants, pa.array(offsets).cast(pa.duration(unit))).cast(pa.string())
    suffixes = pa.array(endings, pa.string()).take(rows)
    return pa.chunked_array([pc.binary_join_element_wise(local, suffixes, "")])
