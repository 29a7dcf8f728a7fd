"""Putting the entries of sparse rows in order, as text vectorisers do not."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Csr
from steinhaus.jit.compiler import kernel
from steinhaus.jit.simd import lowest_bit


@kernel
def sort_entries(
    rows: Csr, start: int, stop: int, ordered: Csr, places: Array, marks: Array, summary: Array
) -> bool:
    """Return False, unfinished, if a row has a column twice.

    A bit in `marks` stands for a column and one in `summary` for a word of marks; both start clear.
    """
    for row in range(start, stop):
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            column = np.int64(np.uint32(rows.indices[np.uint64(entry)]))
            places[column] = entry
            marks[column >> 6] |= 1 << (column & 63)
            summary[column >> 12] |= 1 << (column >> 6 & 63)
        filled = np.uint64(rows.indptr[row])
        for group in range(len(summary)):
            words = summary[group]
            summary[group] = 0
            while words:
                word = 64 * group + lowest_bit(words)
                words &= words - 1
                columns = marks[word]
                marks[word] = 0
                while columns:
                    column = 64 * word + lowest_bit(columns)
                    columns &= columns - 1
                    ordered.indices[filled] = column
                    ordered.data[filled] = rows.data[np.uint64(places[column])]
                    filled += np.uint64(1)
        if filled != rows.indptr[row + 1]:
            return False
    return True
