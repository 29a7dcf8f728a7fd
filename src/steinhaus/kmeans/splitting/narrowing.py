"""Leaving out the columns in which some sparse rows are all zero.

A column stays in its strand of `dense_distance`, and in its order there. So distances between
points that are zero in the other columns keep their very bits. Within a row, the new indices are
not sorted.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET, Csr
from steinhaus.jit.compiler import kernel
from steinhaus.jit.simd import convert, lane_max, lane_numbers, load, splat, store


@kernel
def narrow_columns(rows: Csr, picked: Array, places: Array, indices: Array, sources: Array) -> int:
    """Write the picked rows' new `indices`, and return the new number of columns.

    `sources` gets each new column's old one, or -1. `places` is scratch for each old column.
    """
    n_columns = len(places)
    in_octets = n_columns - n_columns % OCTET
    for column in range(0, in_octets, OCTET):
        store(places, column, splat(np.int32(0), OCTET))
    for row in picked:
        for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            places[np.uint32(rows.indices[entry])] = OCTET
    ends = splat(np.int32(0), OCTET)
    for column in range(0, in_octets, OCTET):
        taken = load(places, column, OCTET)
        store(places, column, ends + lane_numbers(OCTET))
        ends = ends + taken
    width: int = min(max(np.int64(lane_max(convert(ends, np.float64))), OCTET), in_octets)
    for column in range(in_octets, n_columns):
        places[column] = width
        width += 1
    for column in range(np.uint64(width)):
        sources[column] = -1
    for row in picked:
        for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            column = np.uint32(rows.indices[entry])
            indices[entry], sources[np.uint32(places[column])] = places[column], column
    return width
