"""Moving a centre from within a kernel, as `CenterSet.place` does from Python."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET, AnyCenters, Centers, SparseCenters
from steinhaus.core.means.sparse_centers import note_changes
from steinhaus.core.scoring.encode import encode_row
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, inline
from steinhaus.jit.simd import (
    Vector,
    bits,
    convert,
    lane_sum,
    load_first,
    splat,
    store,
    store_first,
)


@inline
def store_octet(point: Array, column: int, values: Vector) -> None:
    # Some processors take many times as long for a masked store.
    if column + OCTET <= len(point):
        store(point, column, values)
    else:
        store_first(point, column, values, len(point) - column)


@by_type
def _note_changes(centers: ArgumentType, *_: object) -> Function:
    def in_sparse(centers: SparseCenters, center: int, column: int, lanes: int) -> None:
        note_changes(centers, center, column, lanes)

    return in_sparse if "norms" in centers.fields else lambda centers, center, column, lanes: None


@by_type
def _encode(centers: ArgumentType, *_: object) -> Function:
    def dense(centers: Centers, center: int, norm: float) -> None:
        encode_row(centers.values, center, centers.frame, centers.words, centers.terms, center)

    def sparse(centers: SparseCenters, center: int, norm: float) -> None:
        centers.norms[center] = norm

    return sparse if "norms" in centers.fields else dense


@inline
def set_center(mean: Array, centers: AnyCenters, center: int) -> float:
    """Put the centre on the mean, and return its squared shift."""
    values, scale = centers.values, centers.frame.scale
    shifts = squares = splat(0.0, OCTET)
    for column in range(0, len(mean), OCTET):
        left = len(mean) - column
        rounded = convert(load_first(mean, column, OCTET, left), values.dtype)
        old = convert(load_first(values, (center, column), OCTET, left), np.float64) * scale
        new = convert(rounded, np.float64) * scale
        store_octet(values[center], column, rounded)
        _note_changes(centers, center, column, bits(new < old) | bits(new > old))
        shifts = shifts + (new - old) * (new - old)
        squares = squares + new * new
    _encode(centers, center, lane_sum(squares))
    return lane_sum(shifts)
