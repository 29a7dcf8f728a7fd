"""Vectors from an array, a file of vectors or the columns of a table, unscaled."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd

from steinhaus.base.arrays import Array, PathLike, is_path_list
from steinhaus.base.errors import InputError, option, quoted
from steinhaus.core.vectors import as_numpy, column_names
from steinhaus.io.shards import open_vectors
from steinhaus.tables import options as shared
from steinhaus.tables.formatting import listed
from steinhaus.tables.prepare.column_choice import choose_columns
from steinhaus.tables.read.reader import find_database
from steinhaus.tables.store.table import Table

#: Paths, or whatever `as_numpy` takes. Those libraries are not imported for their types.
VectorSource: TypeAlias = Any

# A dimension in which nothing varies must still come back from decoding.
_KEPT_REASONS = "constant", "code"


class VectorOptions(shared.ReadingOptions, total=False):
    columns: str | Sequence[str] | None
    ignore: str | Sequence[str]


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and source != "-"


def files_of(source: VectorSource) -> list[object]:
    return list(source) if is_path_list(source) else [source]


def _array_or_table(source: VectorSource) -> tuple[Array | None, VectorSource]:
    """Return the vectors if their dimensions have no names, or else a table to read them from."""
    if isinstance(source, np.ndarray):
        return (None if source.dtype.names else as_numpy(source)), source
    if find_database(source):
        return None, source
    if is_path(source) or is_path_list(source):
        return open_vectors(source), source
    if isinstance(source, str):
        return None, source
    if (names := column_names(source)) is None:
        return as_numpy(source), source
    if isinstance(source, pd.DataFrame):
        return None, source
    return None, pd.DataFrame({name: np.asarray(source[name]) for name in names})


def read_vectors(
    source: VectorSource, options: VectorOptions, trained_names: list[str]
) -> tuple[Array, list[str], list[str]]:
    """Return the vectors, their columns' names if they have any, and notes."""
    columns, ignore = options.get("columns"), options.get("ignore") or ()
    rows, source = _array_or_table(source)
    if rows is not None:
        if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "biuf":
            raise InputError(
                f"the vectors are {rows.dtype} of shape {rows.shape}; give numbers with one row "
                "for each vector"
            )
        if columns or ignore:
            raise InputError(f"{option('columns')} and {option('ignore')} apply only to tables")
        return rows, [], []
    table = shared.read(source, options)
    if trained_names and not (columns or ignore):
        return _stack_columns(table, trained_names), trained_names, table.notes
    reasons = choose_columns(table, columns=columns, ignore=ignore).left_out
    dropped = {name: why for name, why in reasons.items() if why not in _KEPT_REASONS}
    unasked = [f"{n} ({why})" for n, why in dropped.items() if why not in ("ignored", "not chosen")]
    notes = [f"Left out ({option('columns')}): {listed(unasked)}"] if unasked else []
    names = [name for name in table.names if name not in dropped]
    return _stack_columns(table, names), names, table.notes + notes


def _stack_columns(table: Table, names: list[str]) -> Array:
    """Return the columns as a matrix, of float32 where that loses nothing."""
    vectors = np.column_stack([table[name].numbers() for name in names])
    if len(missing := np.argwhere(np.isnan(vectors))):
        row, column = missing[0]
        raise InputError(
            f"row {table.row_numbers[row]} has no number in column {quoted(names[column])}; "
            "fill it in, or drop the row"
        )
    with np.errstate(over="ignore"):
        single = vectors.astype(np.float32)
    return single if np.array_equal(single, vectors) else vectors
