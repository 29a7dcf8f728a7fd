"""K-means on a held matrix of similarities, moving one row at a time.

Hartigan, "Clustering Algorithms", 1975, chapter 4. A move costs one pass over the row's
similarities, where an iteration of the loop goes through all of them.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import load, maximum, multiply_add, store

# Per cluster: its weight and rows, and the weighted sum of the similarities among them.
_MASS, _COUNT, _INNER = range(3)
N_TOTALS = 3
_MOST_SWEEPS = 30
# Smaller gains may be rounding errors, on which a row could go back and forth.
_LEAST_GAIN = 1e-12
# The squares of lower similarities would be subnormal, which is slow.
_LEAST_ROOT = 1e-100


@subroutine
def _add_row(values: Array, row: int, weight: float, sums: Array, totals: Array) -> None:
    """Add a row to a cluster, or with a negative weight take it away."""
    totals[_MASS] += weight
    totals[_COUNT] += 1 if weight > 0 else -1
    totals[_INNER] += weight * (2 * sums[row] + weight * values[row, row])
    for first in range(0, len(sums), WIDTH):
        similarities = load(values, (row, first), WIDTH)
        store(sums, first, multiply_add(similarities, weight, load(sums, first, WIDTH)))


@kernel
def move_rows(
    values: Array, weights: Array, foresees: bool, labels: Array, sums: Array, totals: Array
) -> float:
    """Move rows to nearer means until none is left, and return the cost.

    If it `foresees` how both means will move, it ends at a lower cost. `sums[cluster, row]` and
    `totals[cluster]` start as zeros. `values` has spare columns, and `sums` as many.
    """
    for row in range(len(labels)):
        if weights[row] > 0:
            _add_row(values, row, weights[row], sums[labels[row]], totals[labels[row]])
    for _ in range(_MOST_SWEEPS):
        n_moved = 0
        for row in range(len(labels)):
            source, weight = np.int64(labels[row]), weights[row]
            if totals[source, _COUNT] <= 1 or not 0 < weight < totals[source, _MASS]:
                continue
            target, lowest, own = source, np.inf, 0.0
            for cluster in range(len(totals)):
                mass = totals[cluster, _MASS]
                after = mass + (-weight if cluster == source else weight) * foresees
                # The squared distance, times mass / after. An empty cluster gives NaN.
                cost = mass * (mass * values[row, row] - 2 * sums[cluster, row])
                cost = (cost + totals[cluster, _INNER]) / (mass * after)
                if cluster == source:
                    own = cost
                elif cost < lowest:
                    target, lowest = cluster, cost
            if lowest < own - _LEAST_GAIN * abs(values[row, row]):
                _add_row(values, row, -weight, sums[source], totals[source])
                _add_row(values, row, weight, sums[target], totals[target])
                labels[row], n_moved = target, n_moved + 1
        if not n_moved:
            break
    total = 0.0
    for row in range(len(labels)):
        total += weights[row] * values[row, row]
    for cluster in range(len(totals)):
        if totals[cluster, _MASS] > 0:
            total -= totals[cluster, _INNER] / totals[cluster, _MASS]
    return total


@kernel
def square(values: Array, out: Array) -> None:
    """Write the similarities for twice the `gamma`."""
    for row in range(len(values)):
        for first in range(0, values.shape[1], WIDTH):
            roots = maximum(load(values, (row, first), WIDTH), _LEAST_ROOT)
            store(out, (row, first), roots * roots)
