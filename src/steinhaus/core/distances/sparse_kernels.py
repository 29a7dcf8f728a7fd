"""Tiles of distances between sparse rows, as `kernels` has them for dense ones."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.distances.kernels import (
    MANHATTAN,
    finish,
)
from steinhaus.core.layouts import Csr
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import Vector, load, multiply_add, splat, store

# Below this share of the two norms, a sparse distance has cancelled too many digits.
_CANCELLED = 1e-3


class SparseTargets(NamedTuple):
    """The rows `picked` of `points`. Their column c, times `scale`, is `panels[:, slots[c]]`."""

    points: Csr
    picked: Array
    slots: Array  # columns that no target uses share slot 0, which holds zeros
    panels: Array
    norms: Array
    scale: float
    kind: int


@subroutine
def _merged_sum(rows: Csr, row: int, targets: Csr, target: int, scale: float, kind: int) -> float:
    """Return the sum over every column in which either side has a value."""
    entry, end = rows.indptr[row], rows.indptr[row + 1]
    other, other_end = targets.indptr[target], targets.indptr[target + 1]
    total = 0.0
    while entry < end or other < other_end:
        column = rows.indices[entry] if entry < end else 2**62
        other_column = targets.indices[other] if other < other_end else 2**62
        diff = 0.0
        if column <= other_column:
            diff += rows.data[entry] * scale
            entry += 1
        if other_column <= column:
            diff -= targets.data[other] * scale
            other += 1
        total += abs(diff) if kind == MANHATTAN else diff * diff
    return total


@kernel
def sum_terms(rows: Csr, scale: float, kind: int, norms: Array) -> None:
    """Write each sparse row's sum of squares, or of magnitudes."""
    for row in range(len(norms)):
        total = 0.0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            value = rows.data[entry] * scale
            total += abs(value) if kind == MANHATTAN else value * value
        norms[row] = total


@kernel
def spread_targets(targets: Csr, picked: Array, scale: float, slots: Array, panels: Array) -> int:
    """Give each column in use a slot above 0, and return their number. Fill any `panels`."""
    count = 0
    for place in range(len(picked)):
        for entry in range(targets.indptr[picked[place]], targets.indptr[picked[place] + 1]):
            column = targets.indices[entry]
            if len(panels):
                panels[place // WIDTH, slots[column], place % WIDTH] = targets.data[entry] * scale
            elif not slots[column]:
                count += 1
                slots[column] = count
    return count


@inline
def _add_shared(totals: Vector, rows: Csr, entry: int, at: SparseTargets, panel: int) -> Vector:
    """Add what the column of an entry takes off the sum of two norms: halved, for squares."""
    value = rows.data[np.uint64(entry)] * at.scale
    slot = at.slots[np.uint64(rows.indices[np.uint64(entry)])]
    values = load(at.panels, (panel, slot, 0), WIDTH)
    if at.kind == MANHATTAN:
        return totals + (simd.absolute(values) + abs(value) - simd.absolute(values - value))
    return multiply_add(values, value, totals)


@kernel
def sparse_distances(
    rows: Csr, norms: Array, picked: Array, at: SparseTargets, unit: float, out: Array
) -> None:
    """Measure by way of the rows' `norms`, and from differences where those cancel."""
    last = len(picked) - 1
    for panel in range(len(at.panels)):
        first = panel * WIDTH
        # Two rows at a time, so that one's additions need not wait for the other's.
        for start in range(0, len(picked), 2):
            one, other = picked[start], picked[min(start + 1, last)]
            entry, other_entry = np.int64(rows.indptr[one]), np.int64(rows.indptr[other])
            both = min(rows.indptr[one + 1] - entry, rows.indptr[other + 1] - other_entry)
            sums = other_sums = splat(0.0, WIDTH)
            for step in range(both):
                sums = _add_shared(sums, rows, entry + step, at, panel)
                other_sums = _add_shared(other_sums, rows, other_entry + step, at, panel)
            for place in range(start, min(start + 2, len(picked))):
                row, shared = picked[place], sums if place == start else other_sums
                for rest in range(rows.indptr[row] + both, rows.indptr[row + 1]):
                    shared = _add_shared(shared, rows, rest, at, panel)
                whole = load(at.norms, first, WIDTH) + norms[row]
                totals = whole - (shared if at.kind == MANHATTAN else shared + shared)
                store(out, (place, first), totals)
                inexact = simd.bits(totals < whole * _CANCELLED)
                while inexact:
                    target = first + simd.lowest_bit(inexact)
                    inexact &= inexact - 1
                    if target < len(at.picked):
                        out[place, target] = _merged_sum(
                            rows, row, at.points, at.picked[target], at.scale, at.kind
                        )
                store(out, (place, first), finish(load(out, (place, first), WIDTH), at.kind, unit))
