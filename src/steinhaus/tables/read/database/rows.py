"""The Python values that a driver returns to Arrow's columns."""

import datetime
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from types import NoneType

import pyarrow as pa

from steinhaus.tables.read.stored_types import printed

#: Marks a column of text in which numbers were printed, hence with a decimal point.
FRACTIONS = {b"decimal": b"."}
_FIRST_ROWS = 100
_BATCH_BYTES = 2**23
_OBJECT_BYTES = 50
_ARROW_TYPES: dict[frozenset[type], pa.DataType] = {
    frozenset(): pa.null(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([str]): pa.string(),
    frozenset([datetime.date]): pa.date32(),
    frozenset([datetime.datetime]): pa.timestamp("us"),
    frozenset([datetime.timedelta]): pa.duration("us"),
}


def row_batches(
    fetch: Callable[[int], Sequence[Sequence[object]]],
    names: Sequence[str],
    printed_numbers: Container[int] = (),
) -> Iterator[pa.Table]:
    """Yield the rows in batches of a few megabytes. The driver may print some columns' numbers."""
    n_rows = _FIRST_ROWS
    while rows := fetch(n_rows):
        values = list(chain.from_iterable(rows))
        columns, fields = [], []
        for at, name in enumerate(names):
            types = frozenset(map(type, column := values[at :: len(names)])) - {NoneType}
            columns.append(cells := _cells(column, types))
            has_fractions = at in printed_numbers or types & {float, Decimal}
            fields.append(pa.field(name, cells.type, metadata=FRACTIONS if has_fractions else None))
        batch = pa.table(columns, schema=pa.schema(fields))
        size = 2 * batch.nbytes + _OBJECT_BYTES * len(values)
        # Growing by steps notices long texts that follow empty ones.
        n_rows = min(1 + _BATCH_BYTES * len(rows) // size, 8 * n_rows)
        del rows, values
        yield batch


def _cells(values: list[object], types: frozenset[type]) -> pa.Array:
    """Return values of one type as such, and all others as the text of a CSV file."""
    kind = _ARROW_TYPES.get(types)
    has_zone = kind == pa.timestamp("us") and any(getattr(v, "tzinfo", None) for v in values)
    if kind is not None and not has_zone:
        with suppress(OverflowError, pa.ArrowInvalid):  # an integer that would lose digits
            return pa.array(values, kind)
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: object) -> str:
    if isinstance(value, memoryview | bytearray):
        value = bytes(value)
    return str(value) if isinstance(value, datetime.datetime) else printed(value)
