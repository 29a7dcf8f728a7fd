"""The distance from each row to each centre, with the centres in the vector lanes."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.core.layouts import STRIDE, Centers, Csr, SparseCenters
from steinhaus.core.scoring.distance import SAFE_HIGH, SAFE_LOW, rough_distance
from steinhaus.core.scoring.scores import multiply_sparse
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import Vector, convert, load, multiply_add, splat

# So many rows meet a tile of centres while it is cached.
_BLOCK_ROWS = 8 * STRIDE
# Below this share of the squared lengths, the subtraction has cancelled too many digits.
_LEAST_SHARE = 1e-3


def tiles_of(values: Array) -> Array:
    """Return centres as `[tile, column, lane]`, or no tiles if most lanes would be idle."""
    n_centers, n_columns = values.shape
    n_tiles = -(-n_centers // WIDTH)
    if n_centers * (n_columns / WIDTH + 15) < 0.7 * n_columns * n_tiles:
        return np.empty((0, n_columns, WIDTH), values.dtype)
    padded = np.zeros((n_tiles * WIDTH, n_columns), values.dtype)
    padded[:n_centers] = values
    tiles = aligned_zeros((n_tiles, n_columns, WIDTH), values.dtype)
    tiles[:] = padded.reshape(n_tiles, WIDTH, n_columns).swapaxes(1, 2)
    return tiles


def columns_of(values: Array, scale: float) -> Array:
    """Return scaled centres as `[column, centre]`, in float64."""
    columns = aligned_zeros((values.shape[1], round_up(len(values), WIDTH)), np.float64)
    np.multiply(values.T, scale, out=columns[:, : len(values)], dtype=np.float64)
    return columns


@subroutine
def _measure_singly(
    rows: Array | Csr,
    row: int,
    first: int,
    lanes: int,
    centers: Centers | SparseCenters,
    out: Array,
) -> None:
    while lanes:
        center = first + simd.lowest_bit(lanes)
        lanes &= lanes - 1
        out[row, center] = np.sqrt(rough_distance(rows, row, centers, center)) / centers.frame.scale


@inline
def _lanes_from(first: int, out: Array) -> int:
    return (1 << min(WIDTH, out.shape[1] - first)) - 1


@inline
def _write(
    rows: Array, row: int, first: int, squares: Vector, centers: Centers, out: Array
) -> None:
    if first + WIDTH <= out.shape[1]:
        simd.store(out, (row, first), simd.sqrt(squares))
    else:
        simd.store_first(out, (row, first), simd.sqrt(squares), out.shape[1] - first)
    unsafe = ~(simd.bits(squares > SAFE_LOW) & simd.bits(squares < SAFE_HIGH))
    if unsafe & _lanes_from(first, out):
        _measure_singly(rows, row, first, unsafe & _lanes_from(first, out), centers, out)


@inline
def _add_square(points: Vector, value: float, total: Vector) -> Vector:
    return multiply_add(points - value, points - value, total)


@kernel
def dense_distances(
    rows: Array, start: int, stop: int, centers: Centers, tiles: Array, out: Array
) -> None:
    """Fill `out[row, center]`, unsquared and in the data's own units."""
    for row in range(start, start if len(tiles) else stop):
        for first in range(0, out.shape[1], WIDTH):
            _measure_singly(rows, row, first, _lanes_from(first, out), centers, out)
    last = np.uint64(stop - 1)
    for block in range(start, stop, _BLOCK_ROWS):
        for tile in range(len(tiles)):
            for row in range(block, min(block + _BLOCK_ROWS, stop), STRIDE):
                a, b, c = (
                    np.uint64(row),
                    min(np.uint64(row + 1), last),
                    min(np.uint64(row + 2), last),
                )
                d, e = min(np.uint64(row + 3), last), min(np.uint64(row + 4), last)
                f = min(np.uint64(row + 5), last)
                to_a = to_b = to_c = to_d = to_e = to_f = splat(rows.dtype.type(0), WIDTH)
                for column in range(np.uint64(rows.shape[1])):
                    points = load(tiles, (tile, column, 0), WIDTH)
                    to_a = _add_square(points, rows[a, column], to_a)
                    to_b = _add_square(points, rows[b, column], to_b)
                    to_c = _add_square(points, rows[c, column], to_c)
                    to_d = _add_square(points, rows[d, column], to_d)
                    to_e = _add_square(points, rows[e, column], to_e)
                    to_f = _add_square(points, rows[f, column], to_f)
                for each, squares in (
                    (a, to_a),
                    (b, to_b),
                    (c, to_c),
                    (d, to_d),
                    (e, to_e),
                    (f, to_f),
                ):
                    _write(rows, np.int64(each), tile * WIDTH, squares, centers, out)


@kernel
def sparse_distances(
    rows: Csr,
    start: int,
    stop: int,
    centers: SparseCenters,
    columns: Array,
    dots: Array,
    out: Array,
) -> None:
    """Fill `out[row, center]`, unsquared and in the data's own units."""
    n_centers, scale = out.shape[1], centers.frame.scale
    for row in range(start, stop):
        length = 0.0
        for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            length += (rows.data[entry] * scale) ** 2
        multiply_sparse(rows, row, scale, columns, n_centers, dots)
        for first in range(0, n_centers, WIDTH):
            lengths = simd.load_first(centers.norms, first, WIDTH, n_centers - first) + length
            squares = multiply_add(load(dots, first, WIDTH), -2, lengths)
            distances = convert(simd.sqrt(squares) * (1 / scale), out.dtype)
            simd.store_first(out, (row, first), distances, n_centers - first)
            unsafe = ~simd.bits(squares > lengths * _LEAST_SHARE) & _lanes_from(first, out)
            if unsafe:
                _measure_singly(rows, row, first, unsafe, centers, out)
