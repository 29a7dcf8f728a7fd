"""What another table knows about the IDs."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.tables.store.table import Column, Table
from steinhaus.tasks.rollup.keys import match_keys, read_keys


def attributes(
    ids: pa.Array, table: Table, key: str, missing: Sequence[str]
) -> tuple[dict[str, pa.ChunkedArray], list[str]]:
    """Its other columns, with one cell for each ID. No ID is lost or doubled."""
    source = table.path.name if table.path else "the joined table"
    if not table.has(key):
        raise InputError(f"{source} has no column {quoted(key)}; name its IDs with --join-on")
    keys = read_keys(table[key], missing)
    filled = np.flatnonzero(keys.codes >= 0)
    first_rows = filled[np.unique(keys.codes[filled], return_index=True)[1]]
    places = match_keys(ids, keys.names)
    if (places < 0).all():
        raise InputError(
            f"no ID of the events, such as {quoted(ids[0].as_py())}, is in column "
            f"{quoted(table[key].name)} of {source}; check --join-on"
        )
    others = [column for column in table.columns if column is not table[key]]
    repeats = filled[
        (first_rows[keys.codes[filled]] != filled) & np.isin(keys.codes[filled], places)
    ]
    firsts = first_rows[keys.codes[repeats]]
    for column in others if len(repeats) else ():
        texts = column.cells.cast(pa.string()).fill_null("")
        if (differs := texts.take(repeats).to_numpy() != texts.take(firsts).to_numpy()).any():
            one, other = (table.row_numbers[own[differs.argmax()]] for own in (firsts, repeats))
            raise InputError(
                f"rows {one} and {other} of {source} have the same ID but differ in "
                f"{quoted(column.name)}; keep one row for each ID"
            )

    rows = pa.array(first_rows[places], mask=places < 0)
    notes = [f"{source}: {note}" for note in table.notes]
    if unknown := int(np.count_nonzero(places < 0)):
        notes.append(f"Not in {source}, so with empty cells: {counted(unknown, 'ID')}.")
    if idle := len(keys.names) - (len(ids) - unknown):
        notes.append(f"In {source} but without events, so left out: {counted(idle, 'ID')}.")
    return {column.name: _cells(column).take(rows) for column in others}, notes


def _cells(column: Column) -> pa.ChunkedArray:
    """Fractions as numbers, as the two files may differ in their decimal mark."""
    if column.values is None or column.problem or not pa.types.is_string(column.cells.type):
        return column.cells
    if (column.values % 1 > 0).any() or any(
        mark in (cell or "") for cell in column.cells.unique().to_pylist() for mark in ".,"
    ):
        return pa.chunked_array([pa.array(column.values, from_pandas=True)])
    return column.cells
