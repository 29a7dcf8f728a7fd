"""The checks of a matrix that need neither scikit-learn nor pandas, which are slow to import."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.base.scratch import read_only
from steinhaus.base.sparse import issparse, new_csr
from steinhaus.base.threads import run_spans
from steinhaus.core.layouts import Csr, read_only_csr
from steinhaus.core.sparse_rows import sort_entries
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import WIDTH

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_MARKED_COLUMNS = 2**20
_COPY_WORK = 50  # for each value of a column-major matrix
_COPIED_ROWS = 256
_CACHED_VALUES = 2**15  # so few are copied as quickly in any order
LAYOUT: Final = ("C_CONTIGUOUS", "ALIGNED")

#: The names of the columns, if they have any.
Names = Sequence[object] | Array | None


@kernel
def copy_transposed(columns: Array, start: int, stop: int, rows: Array) -> None:
    """Fill these rows, in blocks whose reads of each column are long enough to be prefetched."""
    n_columns = len(columns)
    in_squares = start + (stop - start) // WIDTH * WIDTH if n_columns >= WIDTH else start
    for block in range(start, in_squares, _COPIED_ROWS):
        for column in range(0, n_columns, WIDTH):
            first = min(column, n_columns - WIDTH)
            for row in range(block, min(block + _COPIED_ROWS, in_squares), WIDTH):
                simd.transpose(rows, (row, first), columns, (first, row))
    for block in range(in_squares, stop, _COPIED_ROWS):
        for place in range(np.uint64(n_columns)):
            for at in range(np.uint64(block), np.uint64(min(block + _COPIED_ROWS, stop))):
                rows[at, place] = columns[place, at]


def in_row_order(matrix: Array, n_threads: int | None = None) -> Array:
    """Return a float matrix as kernels take it, copied only if need be."""
    flags = matrix.flags
    if flags.c_contiguous and flags.aligned:
        return matrix
    rows = np.empty(matrix.shape, matrix.dtype)

    def copy(start: int, stop: int, _: int) -> None:
        if flags.f_contiguous and flags.aligned and matrix.size > _CACHED_VALUES:
            copy_transposed(read_only(matrix.T), start, stop, rows)
        else:
            rows[start:stop] = matrix[start:stop]

    run_spans(copy, len(rows), _COPY_WORK * rows.size, n_threads, WIDTH)
    return rows


def in_either_order(matrix: Array, n_threads: int | None = None) -> Array:
    """Do as `in_row_order`, but leave a matrix in column order, as a DataFrame's mostly is."""
    flags = matrix.flags
    return matrix if flags.f_contiguous and flags.aligned else in_row_order(matrix, n_threads)


def canonical_csr(matrix: "csr_array") -> "csr_array":
    """Return the matrix with sorted, distinct entries, and leave the given one as it is."""
    parts = matrix.data, matrix.indices, matrix.indptr
    checked = new_csr(
        tuple(np.require(part, requirements=LAYOUT) for part in parts), shape=matrix.shape
    )
    checked.check_format(full_check=True)
    return checked if checked.has_canonical_format else _sort_entries(checked)


def _sort_entries(matrix: "csr_array") -> "csr_array":
    n_rows, n_columns = matrix.shape
    rows = read_only_csr(matrix)
    ordered = Csr(np.empty_like(rows.data), np.empty_like(rows.indices), rows.indptr)

    def sort(start: int, stop: int, _: int) -> bool:
        marks = (np.zeros(n_columns // span + 1, np.int64) for span in (1, 64, 64**2))
        return bool(sort_entries(rows, start, stop, ordered, *marks))

    work = 200 * matrix.nnz
    if n_columns <= _MOST_MARKED_COLUMNS and all(run_spans(sort, n_rows, work, 1)):
        return new_csr((ordered.data, ordered.indices, matrix.indptr), shape=matrix.shape)
    summed = matrix.copy()
    summed.sum_duplicates()
    return summed


def refuse_bad_values(matrix: Any, names: Names, first_row: int = 0, within: str = "") -> None:
    """Raise an error that says where the first NaN or infinity is, if there is one."""
    is_sparse = issparse(matrix)
    values = matrix.data if is_sparse else matrix.reshape(-1)
    first = int(np.isfinite(values).argmin())
    if np.isfinite(values[first]):
        return
    row, column = divmod(first, matrix.shape[1])
    if is_sparse:
        row, column = np.searchsorted(matrix.indptr, first, "right") - 1, matrix.indices[first]
    if names is not None and len(names) != matrix.shape[1]:
        names = None  # those of a table whose vectors are in one column
    raise InputError(
        f"X contains {'NaN' if np.isnan(values[first]) else 'infinity'} in row {first_row + row}"
        f"{within}, column {column if names is None else repr(names[column])}. "
        "Fill or drop such values."
    ) from None
