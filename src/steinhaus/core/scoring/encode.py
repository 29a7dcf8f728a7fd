"""Turning dense vectors into the words that are multiplied, and rows of words into tiles."""

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.core.layouts import (
    FLOOR,
    LENGTH,
    N_TERMS,
    NORM,
    RESIDUAL,
    STEP,
    TOTAL,
    ZERO,
    Codes,
    Frame,
    Workspace,
)
from steinhaus.jit import simd
from steinhaus.jit.argument_types import ArgumentType, holds_int32
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import INTEGERS_PER_WORD, LANES, TILE_OFFSET, WIDTH
from steinhaus.jit.simd import Vector, convert, load, multiply_add, splat, store

# Adding and subtracting this rounds a float32 below 2^22 to an integer.
_ROUNDER = np.float32(1.5 * 2**23)
#: Flipping these adds TILE_OFFSET to each of a word's bytes.
SIGN_BITS = np.uint32(0x01010101 * TILE_OFFSET).astype(np.int32)
#: Up to here, reading values one by one beats transposing whole registers.
FEW_COLUMNS = 4


is_screen = holds_int32


@inline
def _framed(rows: Array, row: int, column: int, frame: Frame) -> Vector:
    """Return WIDTH coordinates in the frame, each rounded once; zeros past the last column."""
    if column + WIDTH <= rows.shape[1]:
        values = load(rows, (row, column), WIDTH)
    else:
        values = simd.load_first(rows, (row, column), WIDTH, rows.shape[1] - column)
    return convert(values * frame.scale - load(frame.origin, column, WIDTH), np.float32)


@inline
def norm_term(squared_length: Vector | np.float32, frame: Frame) -> Vector | np.float32:
    return squared_length * (np.float32(1) - frame.tolerance) - FLOOR


@inline
def rounded(values: Vector) -> Vector:
    # The clamp only catches NaN, whose conversion is undefined.
    return simd.maximum(values + _ROUNDER - _ROUNDER, -32767)


def _encode_floats(
    rows: Array, row: int, frame: Frame, words: Array, terms: Array, slot: int
) -> None:
    squares = splat(ZERO, WIDTH)
    for column in range(0, rows.shape[1], WIDTH):
        values = _framed(rows, row, column, frame)
        squares = multiply_add(values, values, squares)
        store(words, (slot, column), values)
    terms[slot, NORM] = norm_term(simd.lane_sum(squares), frame)


def _encode_shorts(
    rows: Array, row: int, frame: Frame, words: Array, terms: Array, slot: int
) -> None:
    n_columns = rows.shape[1]
    # Two sums take turns, so that neither waits for its last addition.
    squares = others = splat(ZERO, WIDTH)
    for column in range(0, n_columns, WIDTH):
        values = _framed(rows, row, column, frame)
        squares, others = others, multiply_add(values, values, squares)
    squared_length = simd.lane_sum(squares + others)
    margin = 1 + frame.tolerance
    # At this length no value overflows 16 bits, and no dot product 32.
    step = np.float32(max(np.sqrt(squared_length), 2.0**-40) / 32000)
    per_step = np.float32(1) / step
    for column in range(0, n_columns, WIDTH):
        whole = rounded(_framed(rows, row, column, frame) * per_step)
        simd.store_packed(words, (slot, column // INTEGERS_PER_WORD), convert(whole, np.int32))
    residual = step * (np.sqrt(n_columns) / 2 + 0.1)
    terms[slot, NORM] = norm_term(squared_length, frame)
    terms[slot, LENGTH] = np.sqrt(squared_length) * margin + residual
    terms[slot, STEP] = step
    terms[slot, RESIDUAL] = residual


def _encode_bytes(
    rows: Array, row: int, frame: Frame, words: Array, terms: Array, slot: int
) -> None:
    n_columns = rows.shape[1]
    squares = largest = splat(ZERO, WIDTH)
    for column in range(0, n_columns, WIDTH):
        values = _framed(rows, row, column, frame)
        squares = multiply_add(values, values, squares)
        largest = simd.maximum(simd.absolute(values), largest)
    step = np.float32(max(simd.lane_max(largest), FLOOR) / 127)
    per_step = np.float32(1) / step
    errors = total = splat(ZERO, WIDTH)
    for column in range(0, n_columns, WIDTH):
        steps = _framed(rows, row, column, frame) * per_step
        whole = rounded(steps)
        errors = multiply_add(steps - whole, steps - whole, errors)
        total = total + whole
        simd.store_packed(words, (slot, column // INTEGERS_PER_WORD), convert(whole, np.int32))
    squared_length = simd.lane_sum(squares)
    margin = 1 + frame.tolerance
    residual = np.sqrt(simd.lane_sum(errors)) * step * margin
    terms[slot, NORM] = norm_term(squared_length, frame)
    terms[slot, LENGTH] = np.sqrt(squared_length) * margin + residual
    terms[slot, STEP] = step
    terms[slot, RESIDUAL] = residual
    terms[slot, TOTAL] = simd.lane_sum(total)


@by_type
def encode_row(
    rows: ArgumentType,
    row: ArgumentType,
    frame: ArgumentType,
    words: ArgumentType,
    *_: ArgumentType,
) -> Function:
    """Write `rows[row]` to `words[slot]` and `terms[slot]`."""
    if not is_screen(words):
        return _encode_floats
    return _encode_bytes if INTEGERS_PER_WORD == 4 else _encode_shorts


@inline
def fetch_row(rows: Array, row: int, frame: Frame, codes: Codes, target: Codes, slot: int) -> None:
    """Encode a row into the target's words and terms, or copy it from the codes if any."""
    if len(codes.words) == 0:
        encode_row(rows, row, frame, target.words, target.terms, slot)
        return
    for word in range(0, codes.words.shape[1], WIDTH):
        store(target.words, (slot, word), load(codes.words, (row, word), WIDTH))
    store(target.terms, (slot, 0), load(codes.terms, (row, 0), N_TERMS))


@inline
def prefetch_dense(matrix: Array, row: int) -> None:
    """Request the start of a row, to hide the latency of reading rows in no order."""
    last = min(matrix.shape[1], tuning.PREFETCH_BYTES // matrix.itemsize) - 1
    for column in range(0, last, tuning.CACHE_LINE_BYTES // matrix.itemsize):
        simd.prefetch(matrix, (row, column))
    simd.prefetch(matrix, (row, last))


@inline
def prefetch_codes(codes: Codes, row: int) -> None:
    if len(codes.words):
        prefetch_dense(codes.words, row)
        simd.prefetch(codes.terms, (row, 0))


@inline
def _transpose_words(words: Array, tile_words: Array, tile: int) -> None:
    for word in range(0, words.shape[1], WIDTH):
        for lane in range(0, LANES, WIDTH):
            simd.transpose(tile_words, (tile, word, lane), words, (lane, word))


def _float_tile(rows: Array, picked: Array, tile: int, frame: Frame, work: Workspace) -> None:
    words = work.words
    tile_words = work.tile_words
    first = np.uint64(tile * LANES)
    if rows.shape[1] <= FEW_COLUMNS:
        for column in range(rows.shape[1]):
            values = simd.gather_column(rows, load(picked, first, LANES), column)
            values = convert(values * frame.scale - frame.origin[column], np.float32)
            store(tile_words, (tile, column, 0), values)
    else:
        for column in range(0, rows.shape[1], WIDTH):
            for lane in range(np.uint64(LANES)):
                store(words, (lane, column), _framed(rows, picked[first + lane], column, frame))
        _transpose_words(words, tile_words, tile)
    squares = splat(ZERO, LANES)
    for column in range(rows.shape[1]):
        values = load(tile_words, (tile, column, 0), LANES)
        squares = multiply_add(values, values, squares)
    store(work.tile_terms, (tile, NORM, 0), norm_term(squares, frame))


def _integer_tile(rows: Array, picked: Array, tile: int, frame: Frame, work: Workspace) -> None:
    words, tile_words = work.words, work.tile_words
    for lane in range(LANES):
        if not len(work.codes.words):
            prefetch_dense(rows, picked[tile * LANES + min(lane + 2, LANES - 1)])
        fetch_row(rows, picked[tile * LANES + lane], frame, work.codes, work, lane)
    for term in range(TOTAL):
        store(
            work.tile_terms,
            (tile, term, 0),
            simd.gather_column(work.terms, simd.lane_numbers(LANES), term),
        )
    _transpose_words(words, tile_words, tile)
    if TILE_OFFSET:
        for word in range(words.shape[1]):
            signed = load(tile_words, (tile, word, 0), LANES)
            store(tile_words, (tile, word, 0), signed ^ SIGN_BITS)


@by_type
def _tile(
    rows: ArgumentType,
    picked: ArgumentType,
    tile: ArgumentType,
    frame: ArgumentType,
    work: ArgumentType,
) -> Function:
    return _integer_tile if is_screen(work[0]) else _float_tile


@subroutine
def encode_tile(rows: Array, picked: Array, tile: int, frame: Frame, work: Workspace) -> None:
    """Put the LANES rows from `picked[tile * LANES]` on into that tile of the workspace."""
    _tile(rows, picked, tile, frame, work)


@kernel
def encode_rows(rows: Array, chosen: Array, frame: Frame, codes: Codes) -> None:
    for row in chosen:
        encode_row(rows, row, frame, codes.words, codes.terms, row)
