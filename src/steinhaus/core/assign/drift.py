"""Widening the rows' bounds as the centres move, and listing the rows to look at again."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="return-value"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel


@kernel
def list_doubtful(nearest: Array, bounds: Array, shifts: Array, others: Array, out: Array) -> int:
    """Widen each row's bounds, list the rows whose label they no longer prove, and count those.

    `shifts` is how far each centre went, and `others` how far any other one did.
    """
    count = np.uint64(0)
    for row in range(np.uint64(nearest.shape[1])):
        label = np.uint32(nearest[0, row])
        bounds[0, row] += shifts[label]
        bounds[1, row] -= others[label]
        out[count] = row
        count += np.uint64(bounds[0, row] * (1 + 1e-9) >= bounds[1, row])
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
