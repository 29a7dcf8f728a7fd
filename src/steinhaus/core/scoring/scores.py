"""Lower bounds on squared distances, a tile of rows at a time.

A score is |x|^2 + |c|^2 - 2 x.c in float32, less all that rounding can have added. With d columns
and u = 2^-24, moving x and c into the frame costs 4u (|x|^2 + |c|^2), the two norms and the dot
product du times that each, and the last few operations less than 12u: see `tolerance_for`.

The screen multiplies integers instead. If x and c miss their integer versions by vectors of
lengths r and s, the dot product is off by at most r |c| + (|x| + r) s, by Cauchy-Schwarz.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.core.layouts import (
    FLOOR,
    LENGTH,
    NORM,
    RESIDUAL,
    STEP,
    STRIDE,
    TOTAL,
    ZERO,
    AnyCenters,
    Centers,
    Csr,
    Rows,
    SparseCenters,
    Workspace,
    by_layout,
)
from steinhaus.core.scoring import encode
from steinhaus.jit import simd
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, inline, subroutine
from steinhaus.jit.cpu import INTEGERS_PER_WORD, LANES, TILE_OFFSET, WIDTH
from steinhaus.jit.simd import Vector, convert, load, multiply_add, splat, store

#: The constants in `upper_bounds` hold while the tolerance is below 0.15.
MAX_PRODUCTS = 2**20
#: Words that `score_one` multiplies in each step.
WORDS_AT_ONCE = 4
_WIDE = 4 * WIDTH


def tolerance_for(n_products: int) -> np.float32:
    rounding = (2 * n_products + 16) * 2.0**-24
    return np.float32(rounding / (1 - rounding))


@inline
def _lane_terms(tile_terms: Array, tile: int) -> tuple[Vector, ...]:
    return (
        load(tile_terms, (tile, NORM, 0), LANES),
        load(tile_terms, (tile, LENGTH, 0), LANES),
        load(tile_terms, (tile, STEP, 0), LANES),
        load(tile_terms, (tile, RESIDUAL, 0), LANES),
    )


@inline
def _three_from(slots: Array, at: int, stop: int) -> tuple[np.uint32, ...]:
    """Return three slots, repeating the last one. Unsigned indices need no wraparound test."""
    last = np.uint64(stop - 1)
    return (
        np.uint32(slots[min(np.uint64(at), last)]),
        np.uint32(slots[min(np.uint64(at + 1), last)]),
        np.uint32(slots[min(np.uint64(at + 2), last)]),
    )


def _float_score(dots: Vector, row_terms: tuple[Vector, ...], terms: Array, slot: int) -> Vector:
    return multiply_add(dots, -2, row_terms[NORM] + terms[slot, NORM])


def _integer_score(dots: Vector, row_terms: tuple[Vector, ...], terms: Array, slot: int) -> Vector:
    if TILE_OFFSET:
        dots = dots - TILE_OFFSET * np.int32(terms[slot, TOTAL])
    most = convert(dots, np.float32) * (row_terms[STEP] * terms[slot, STEP])
    most = multiply_add(row_terms[RESIDUAL], terms[slot, LENGTH], most)
    most = multiply_add(row_terms[LENGTH], terms[slot, RESIDUAL], most)
    return multiply_add(most, -2, row_terms[NORM] + terms[slot, NORM])


@by_type
def _score(dots: ArgumentType, *_: ArgumentType) -> Function:
    return _integer_score if encode.is_screen(dots) else _float_score


@by_type
def _count_words(words: ArgumentType, n_columns: ArgumentType) -> Function:
    per_word = INTEGERS_PER_WORD if encode.is_screen(words) else 1
    return lambda words, n_columns: (n_columns + per_word - 1) // per_word


@subroutine
def score_tile(
    tile_words: Array,
    tile_terms: Array,
    tile: int,
    words: Array,
    terms: Array,
    slots: Array,
    start: int,
    stop: int,
    n_columns: int,
    scores: Array,
) -> None:
    """Score a tile against the encoded vectors `slots[start:stop]`, into `scores[start:stop]`.

    This is the one register-blocked loop. It runs on to a multiple of STRIDE.
    """
    n_words = _count_words(words, n_columns)
    for at in range(start, stop, STRIDE):
        a, b, c = _three_from(slots, at, stop)
        d, e, f = _three_from(slots, at + 3, stop)
        dots_a = dots_b = dots_c = dots_d = dots_e = dots_f = splat(words.dtype.type(0), LANES)
        for word in range(n_words):
            lanes = load(tile_words, (tile, word, 0), LANES)
            dots_a = simd.add_products(lanes, words[a, word], dots_a)
            dots_b = simd.add_products(lanes, words[b, word], dots_b)
            dots_c = simd.add_products(lanes, words[c, word], dots_c)
            dots_d = simd.add_products(lanes, words[d, word], dots_d)
            dots_e = simd.add_products(lanes, words[e, word], dots_e)
            dots_f = simd.add_products(lanes, words[f, word], dots_f)
        tiled = _lane_terms(tile_terms, tile)
        store(scores, (at, 0), _score(dots_a, tiled, terms, a))
        store(scores, (at + 1, 0), _score(dots_b, tiled, terms, b))
        store(scores, (at + 2, 0), _score(dots_c, tiled, terms, c))
        store(scores, (at + 3, 0), _score(dots_d, tiled, terms, d))
        store(scores, (at + 4, 0), _score(dots_e, tiled, terms, e))
        store(scores, (at + 5, 0), _score(dots_f, tiled, terms, f))


@inline
def score_one(
    tile_words: Array, tile_terms: Array, tile: int, words: Array, terms: Array, slot: int
) -> Vector:
    """Return a tile's scores against one vector. Its words are padded to WORDS_AT_ONCE."""
    # Four sums take turns, so that none waits for its last addition.
    a = b = c = d = splat(words.dtype.type(0), LANES)
    vector = np.uint64(slot)
    for word in range(0, tile_words.shape[1], WORDS_AT_ONCE):
        i, j, k, m = np.uint64(word), np.uint64(word + 1), np.uint64(word + 2), np.uint64(word + 3)
        a = simd.add_products(load(tile_words, (tile, i, 0), LANES), words[vector, i], a)
        b = simd.add_products(load(tile_words, (tile, j, 0), LANES), words[vector, j], b)
        c = simd.add_products(load(tile_words, (tile, k, 0), LANES), words[vector, k], c)
        d = simd.add_products(load(tile_words, (tile, m, 0), LANES), words[vector, m], d)
    return _score((a + b) + (c + d), _lane_terms(tile_terms, tile), terms, vector)


def _load_dense(rows: Array, count: int, centers: Centers, work: Workspace) -> None:
    for tile in range((count + LANES - 1) // LANES):
        encode.encode_tile(rows, work.picked, tile, centers.frame, work)


# Sparse rows are scored where they are.
_load = by_layout(_load_dense, lambda rows, count, centers, work: None)


@inline
def load_batch(rows: Rows, count: int, centers: AnyCenters, work: Workspace) -> None:
    """Make tiles of the rows `work.picked[:count]`. Spare lanes repeat the last row."""
    for slot in range(count, (count + LANES - 1) // LANES * LANES):
        work.picked[slot] = work.picked[count - 1]
    _load(rows, count, centers, work)


def _prefetch_encoded(rows: Array, row: int, work: Workspace) -> None:
    if len(work.codes.words):
        encode.prefetch_codes(work.codes, row)
    else:
        encode.prefetch_dense(rows, row)


#: Prefetch a row that will soon be loaded.
prefetch_for_scoring = by_layout(_prefetch_encoded, lambda rows, row, work: None)


@inline
def list_all_centers(centers: AnyCenters, work: Workspace) -> int:
    for center in range(len(centers.values)):
        work.candidates[center] = center
    return len(centers.values)


@inline
def load_run(rows: Rows, start: int, stop: int, centers: AnyCenters, work: Workspace) -> int:
    """Load as many rows from `start` on as fit in a batch, and return their number."""
    count = min(len(work.picked), stop - start)
    for slot in range(0, count, LANES):
        store(work.picked, slot, simd.lane_numbers(LANES) + (start + slot))
    load_batch(rows, count, centers, work)
    return count


def _score_dense(
    rows: Array, count: int, centers: Centers, n_candidates: int, work: Workspace
) -> None:
    chunk = (tuning.L2_OPERAND_BYTES // 4 // centers.words.shape[1] // STRIDE + 1) * STRIDE
    for start in range(0, n_candidates, chunk):
        for tile in range((count + LANES - 1) // LANES):
            score_tile(
                work.tile_words,
                work.tile_terms,
                tile,
                centers.words,
                centers.terms,
                work.candidates,
                start,
                min(start + chunk, n_candidates),
                rows.shape[1],
                work.scores[tile],
            )


@inline
def _entry(rows: Csr, entry: int, scale: float, like: Array) -> tuple[np.uint32, float]:
    return np.uint32(rows.indices[entry]), like.dtype.type(rows.data[entry] * scale)


@subroutine
def multiply_sparse(
    rows: Csr, row: int, scale: float, table: Array, width: int, dots: Array
) -> None:
    """Fill `dots[:width]` with the scaled row times `table[column, :width]`, in whole vectors."""
    start, stop = np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])
    first, one = 0, np.uint64(1)
    while width - first > 3 * WIDTH:
        wide = splat(table.dtype.type(0), _WIDE)
        for entry in range(start, stop):
            column, value = _entry(rows, entry, scale, table)
            wide = multiply_add(load(table, (column, first), _WIDE), value, wide)
        store(dots, first, wide)
        first += _WIDE
    while first < width:
        # Two sums take turns, so that neither waits for its last addition.
        even = odd = splat(table.dtype.type(0), WIDTH)
        entry = start
        while entry + one < stop:
            column, value = _entry(rows, entry, scale, table)
            even = multiply_add(load(table, (column, first), WIDTH), value, even)
            column, value = _entry(rows, entry + one, scale, table)
            odd = multiply_add(load(table, (column, first), WIDTH), value, odd)
            entry += one + one
        if entry < stop:
            column, value = _entry(rows, entry, scale, table)
            even = multiply_add(load(table, (column, first), WIDTH), value, even)
        store(dots, first, even + odd)
        first += WIDTH


@inline
def sparse_squares(rows: Csr, row: int, scale: float) -> np.float32:
    """Return the squared length of a scaled row."""
    squares, stop = splat(ZERO, WIDTH), np.int64(rows.indptr[row + 1])
    for first in range(np.int64(rows.indptr[row]), stop, WIDTH):
        values = simd.load_first(rows.data, first, WIDTH, stop - first)
        values = convert(values * scale, np.float32)
        squares = multiply_add(values, values, squares)
    return simd.lane_sum(squares)


@inline
def _prefetch_entries(rows: Csr, row: int) -> None:
    for entry in range(rows.indptr[row], rows.indptr[row + 1], 8):
        simd.prefetch(rows.data, entry)
        simd.prefetch(rows.indices, entry)


def _score_sparse(
    rows: Csr, count: int, centers: SparseCenters, n_candidates: int, work: Workspace
) -> None:
    """Score the centres 0 to `n_candidates`, which lie side by side in each column."""
    dots = work.words
    frame = centers.frame
    for slot in range(count):
        row = work.picked[slot]
        tile = slot // LANES
        lane = slot % LANES
        _prefetch_entries(rows, work.picked[min(slot + 1, count - 1)])
        multiply_sparse(rows, row, frame.scale, centers.columns, n_candidates, dots[0])
        row_norm = encode.norm_term(sparse_squares(rows, row, frame.scale), frame)
        work.tile_terms[tile, NORM, lane] = row_norm
        for first in range(0, n_candidates, WIDTH):
            norms = convert(
                simd.load_first(centers.norms, first, WIDTH, n_candidates - first), np.float32
            )
            scores = multiply_add(
                load(dots, (0, first), WIDTH), -2, encode.norm_term(norms, frame) + row_norm
            )
            store(dots, (0, first), scores)
        for center in range(np.uint64(n_candidates)):
            work.scores[tile, center, lane] = dots[0, center]


#: Fill `work.scores` for the loaded batch and `work.candidates[:n_candidates]`.
score_batch = by_layout(_score_dense, _score_sparse)


def _float_upper(scores: Vector, tile: int, centers: AnyCenters, work: Workspace) -> Vector:
    # The error is at most 2 tolerance (|x|^2 + |c|^2), and |c|^2 <= 2 |x|^2 + 2 distance^2.
    tolerance = centers.frame.tolerance
    slack = multiply_add(load(work.tile_terms, (tile, NORM, 0), LANES), 8 * tolerance, 16 * FLOOR)
    return (scores + slack) * (1 + 16 * tolerance)


def _integer_upper(scores: Vector, tile: int, centers: Centers, work: Workspace) -> Vector:
    row_terms = _lane_terms(work.tile_terms, tile)
    labels = load(work.labels, tile * LANES, LANES)
    error = row_terms[RESIDUAL] * simd.gather_column(centers.terms, labels, LENGTH)
    error = multiply_add(
        row_terms[LENGTH], simd.gather_column(centers.terms, labels, RESIDUAL), error
    )
    return _rounding_upper(multiply_add(error, 4, scores), tile, centers, work)


_rounding_upper = inline(_float_upper)


@by_type
def upper_bounds(
    scores: ArgumentType, tile: ArgumentType, centers: ArgumentType, work: ArgumentType
) -> Function:
    """Return upper bounds on the squared distances to the centres in `work.labels`."""
    return _integer_upper if encode.is_screen(work[0]) else _float_upper
