"""Joining the columns of another table by ID."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.tables.store.table import Column, Table
from steinhaus.tasks.rollup.keys import match_keys, read_keys


def attributes(
    ids: pa.Array, table: Table, key: str, missing: Sequence[str]
) -> tuple[dict[str, pa.ChunkedArray], list[str]]:
    """Return the table's other columns, with exactly one cell for each ID, and notes."""
    source = table.path.name if table.path else "the joined table"
    if not table.has(key):
        raise InputError(
            f"{source} has no column {quoted(key)}; name its IDs with {option('join_on')}"
        )
    keys = read_keys(table[key], missing)
    filled = np.flatnonzero(keys.codes >= 0)
    first_rows = filled[np.unique(keys.codes[filled], return_index=True)[1]]
    matches = match_keys(ids, keys.names)
    if (matches < 0).all():
        raise InputError(
            f"no ID of the events, such as {quoted(ids[0].as_py())}, is in column "
            f"{quoted(table[key].name)} of {source}; check {option('join_on')}"
        )
    others = [column for column in table.columns if column is not table[key]]
    codes = keys.codes[filled]
    repeats = filled[(first_rows[codes] != filled) & np.isin(codes, matches)]
    firsts = first_rows[keys.codes[repeats]]
    for column in others if len(repeats) else ():
        texts = column.cells.cast(pa.string()).fill_null("")
        if (differs := texts.take(repeats).to_numpy() != texts.take(firsts).to_numpy()).any():
            one, other = (table.row_numbers[rows[differs.argmax()]] for rows in (firsts, repeats))
            raise InputError(
                f"rows {one} and {other} of {source} have the same ID but differ in "
                f"{quoted(column.name)}; keep one row for each ID"
            )

    rows = pa.array(first_rows[matches], mask=matches < 0)
    notes = [f"{source}: {note}" for note in table.notes]
    if unknown := int(np.count_nonzero(matches < 0)):
        notes.append(f"Not in {source}, so with empty cells: {counted(unknown, 'ID')}.")
    if unused := len(keys.names) - (len(ids) - unknown):
        notes.append(f"In {source} but without events, so left out: {counted(unused, 'ID')}.")
    return {column.name: _cells(column).take(rows) for column in others}, notes


def _cells(column: Column) -> pa.ChunkedArray:
    """Return fractions as numbers, as the two files may differ in their decimal mark."""
    if column.values is None or column.problem or not pa.types.is_string(column.cells.type):
        return column.cells
    if (column.values % 1 > 0).any() or any(
        mark in (cell or "") for cell in column.cells.unique().to_pylist() for mark in ".,"
    ):
        return pa.chunked_array([pa.array(column.values, from_pandas=True)])
    return column.cells
