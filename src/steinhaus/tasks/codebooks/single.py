"""Encoding one vector, or a few, by reading a small codebook's centres where they lie.

That takes less time than checking that a prepared copy still equals them, and then searching it.
"""

import functools
import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.tuning import DIRECT_MIN_ROWS
from steinhaus.core.scoring.distance import dense_distance
from steinhaus.io.pages import memmap_under
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.tasks.codebooks.codebook import Codebook, Loss

_MOST_VALUES, _MOST_DIRECT_WORK = 2**19, 2**17
_FLOAT32 = np.dtype(np.float32)
# Twice the relative rounding of one operation in float32, and more than underflow can lose.
_EPSILON, _FLOOR = 2.0**-23, 1e-30
_ALL_LANES = 2**WIDTH - 1


@inline
def _score_part(vector: Array, part: int, lines: Array, scratch: Array) -> np.float32:
    """Return the least squared distance in float32, and put all into the end of `scratch`."""
    length, line_length = vector.shape[1], lines.shape[2]
    lowest, slot = simd.splat(np.float32(np.inf), WIDTH), np.int64(line_length)
    for line in range(0, lines.shape[1], WIDTH):
        for column in range(0, line_length, WIDTH):
            simd.transpose(scratch, (column, 0), lines, (part, line, column))
        for first in range(0, line_length, length):
            total = simd.splat(np.float32(0), WIDTH)
            for column in range(length):
                diffs = simd.load(scratch, (first + column, 0), WIDTH)
                diffs = diffs - vector[np.uint64(part), np.uint64(column)]
                total = simd.multiply_add(diffs, diffs, total)
            simd.store(scratch, (slot, 0), total)
            lowest, slot = simd.minimum(total, lowest), slot + 1
    return simd.lane_min(lowest)


@kernel
def scan_centers(
    vector: Array, centers: Array, lines: Array, scratch: Array, codes: Array
) -> tuple[float, float]:
    """Fill the one row of `codes`, and return the squared error and length.

    The vector is `[subspace, column]`. `lines` is a view of the centres with so many in a row
    that the row fills whole registers. A bad value makes the error NaN or infinite.
    """
    length, line_length = vector.shape[1], lines.shape[2]
    per_line = line_length // length
    error = squares = 0.0
    for part in range(len(centers)):
        least = _score_part(vector, part, lines, scratch)
        limit = np.float32(least * (1 + 2 * (length + 4) * _EPSILON) + _FLOOR)
        best, label = np.inf, 0
        for slot in range(len(scratch) - line_length):
            near = (
                simd.bits(simd.load(scratch, (line_length + slot, 0), WIDTH) > limit) ^ _ALL_LANES
            )
            while near:
                line = slot // per_line * WIDTH + simd.lowest_bit(near)
                center, near = line * per_line + slot % per_line, near & (near - 1)
                square = dense_distance(vector, part, centers[part], center, 1.0)
                if not square < np.inf:
                    return square, squares
                if square < best or (square == best and center < label):
                    best, label = square, center
        codes[0, part], error = label, error + best
        for column in range(length):
            squares += np.float64(vector[part, column]) * vector[part, column]
    return error, squares


@kernel
def measure_centers(vectors: Array, centers: Array, codes: Array) -> tuple[float, float]:
    """Do as `scan_centers` for centres of any shape, by all exact distances.

    `vectors` has a row for each subspace of each vector.
    """
    n_parts, k, length = centers.shape
    error = squares = 0.0
    for row in range(len(vectors)):
        part, best, label = row % n_parts, np.inf, 0
        for center in range(k):
            square = dense_distance(vectors, row, centers[part], center, 1.0)
            if not square < np.inf:
                return square, squares
            label, best = center if square < best else label, min(square, best)
        codes[row // n_parts, part], error = label, error + best
        for column in range(length):
            squares += np.float64(vectors[row, column]) * vectors[row, column]
    return error, squares


@functools.lru_cache
def _line_length(n_parts: int, k: int, length: int) -> int:
    """Return the length of a line, or 0 if centres of this shape do not suit the scan."""
    line_length = math.lcm(length, WIDTH)
    suits = n_parts * k * length <= _MOST_VALUES and not k * length % (line_length * WIDTH)
    return line_length * suits


def encode_few(book: Codebook, vectors: Array) -> tuple[Array, Loss] | None:
    """Return the codes and their loss, or None if they need the general way."""
    centers = book.centers
    is_plain = book.levels == 1 and book.penalties is None
    if not (is_plain and centers.dtype == vectors.dtype == _FLOAT32 and centers.flags.carray):
        return None
    n_parts, k, length = centers.shape
    line_length = len(vectors) == 1 and _line_length(n_parts, k, length)
    # With enough vectors to fill the lanes, the general way needs no search either.
    most = _MOST_DIRECT_WORK // (1 if len(vectors) < DIRECT_MIN_ROWS else 4)
    is_direct = len(vectors) * n_parts * k * (length + 8) <= most
    if not (line_length or is_direct) or memmap_under(vectors) is not None:
        return None
    codes = np.empty((len(vectors), n_parts), book.code_type)
    parts = vectors.reshape(-1, length).copy()
    if line_length:
        lines = centers.reshape(n_parts, -1, line_length)
        scratch = np.empty((line_length + k // WIDTH, WIDTH), _FLOAT32)
        error, squares = scan_centers(parts, centers, lines, scratch, codes)
    else:
        error, squares = measure_centers(parts, centers, codes)
    return (codes, Loss(error, squares)) if math.isfinite(error) else None
