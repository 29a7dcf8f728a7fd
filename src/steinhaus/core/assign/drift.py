"""Widening the rows' bounds as the centres move, and listing the rows to look at again."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="return-value"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel


@kernel
def list_doubtful(ranks: Array, reaches: Array, shifts: Array, rivals: Array, out: Array) -> int:
    """Widen each row's bounds, list the rows whose label they no longer prove, and count those.

    `shifts` is how far each centre went, and `rivals` how far any other one did.
    """
    count = np.uint64(0)
    for row in range(np.uint64(ranks.shape[1])):
        own = np.uint32(ranks[0, row])
        reaches[0, row] += shifts[own]
        reaches[1, row] -= rivals[own]
        out[count] = row
        count += np.uint64(reaches[0, row] * (1 + 1e-9) >= reaches[1, row])
    return np.int64(count)


@kernel
def list_reaching(labels: Array, shifts: Array, floor: float, uppers: Array, out: Array) -> int:
    """Raise the bounds on the rows' distances, list those that reach `floor`, and count them."""
    count = np.uint64(0)
    for row in range(np.uint64(len(labels))):
        uppers[row] += shifts[np.uint32(labels[row])]
        out[count] = row
        count += np.uint64(uppers[row] >= floor)
    return np.int64(count)
