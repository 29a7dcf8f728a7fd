"""Lower bounds on squared distances, a tile of rows at a time.

A score is |x|^2 + |c|^2 - 2 x.c in float32, less all that rounding can have added. With d columns
and u = 2^-24, moving x and c into the frame costs 4u (|x|^2 + |c|^2), the two norms and the dot
product du times that each, and the last few operations less than 12u: see `tolerance_for`.

The screen multiplies integers instead. If x and c miss their integer versions by vectors of
lengths r and s, the dot product is off by at most r |c| + (|x| + r) s, by Cauchy-Schwarz.
"""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import (
    ENTRIES,
    FLOOR,
    LENGTH,
    NORM,
    RESIDUAL,
    STEP,
    STRIDE,
    TOTAL,
    ZERO,
    Centers,
    Csr,
    SparseCenters,
    Workspace,
)
from steinhaus.core.scoring.distance import is_dense
from steinhaus.core.scoring.encode import (
    encode_tile,
    is_screen,
    norm_term,
    prefetch_codes,
    prefetch_row,
)
from steinhaus.jit.compiler import by_type, inline, subroutine
from steinhaus.jit.cpu import INTEGERS_PER_WORD, LANES, WIDTH
from steinhaus.jit.simd import (
    add_products,
    convert,
    gather_column,
    lane_numbers,
    lane_sum,
    load,
    load_first,
    multiply_add,
    prefetch,
    splat,
    store,
)

#: The constants in `upper_bounds` hold while the tolerance is below 0.15.
MAX_PRODUCTS = 2**20
# Words of centres that stay in the second-level cache while a batch's tiles take turns.
_CACHED_WORDS = 2**15


def tolerance_for(n_products: int) -> np.float32:
    rounding = (2 * n_products + 16) * 2.0**-24
    return np.float32(rounding / (1 - rounding))


@inline
def _lane_terms(tile_terms: Array, tile: int) -> tuple[Any, ...]:
    return (
        load(tile_terms, (tile, NORM, 0), LANES),
        load(tile_terms, (tile, LENGTH, 0), LANES),
        load(tile_terms, (tile, STEP, 0), LANES),
        load(tile_terms, (tile, RESIDUAL, 0), LANES),
    )


@inline
def _three_from(slots: Array, at: int, stop: int) -> tuple[Any, ...]:
    """Past the end the last is repeated. Unsigned indices need no test for wrapping around."""
    last = np.uint64(stop - 1)
    return (
        np.uint32(slots[min(np.uint64(at), last)]),
        np.uint32(slots[min(np.uint64(at + 1), last)]),
        np.uint32(slots[min(np.uint64(at + 2), last)]),
    )


def _float_score(dots: Any, own: Any, terms: Array, slot: int) -> Any:
    return multiply_add(dots, -2, own[NORM] + terms[slot, NORM])


def _integer_score(dots: Any, own: Any, terms: Array, slot: int) -> Any:
    if INTEGERS_PER_WORD == 4:
        dots = dots - 128 * np.int32(terms[slot, TOTAL])
    most = convert(dots, np.float32) * (own[STEP] * terms[slot, STEP])
    most = multiply_add(own[RESIDUAL], terms[slot, LENGTH], most)
    most = multiply_add(own[LENGTH], terms[slot, RESIDUAL], most)
    return multiply_add(most, -2, own[NORM] + terms[slot, NORM])


@by_type
def _score(dots: Any, *_: Any) -> Any:
    return _integer_score if is_screen(dots) else _float_score


@by_type
def _count_words(words: Any, n_columns: Any) -> Any:
    per_word = INTEGERS_PER_WORD if is_screen(words) else 1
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
            dots_a = add_products(lanes, words[a, word], dots_a)
            dots_b = add_products(lanes, words[b, word], dots_b)
            dots_c = add_products(lanes, words[c, word], dots_c)
            dots_d = add_products(lanes, words[d, word], dots_d)
            dots_e = add_products(lanes, words[e, word], dots_e)
            dots_f = add_products(lanes, words[f, word], dots_f)
        own = _lane_terms(tile_terms, tile)
        store(scores, (at, 0), _score(dots_a, own, terms, a))
        store(scores, (at + 1, 0), _score(dots_b, own, terms, b))
        store(scores, (at + 2, 0), _score(dots_c, own, terms, c))
        store(scores, (at + 3, 0), _score(dots_d, own, terms, d))
        store(scores, (at + 4, 0), _score(dots_e, own, terms, e))
        store(scores, (at + 5, 0), _score(dots_f, own, terms, f))


def _load_dense(rows: Array, count: int, centers: Centers, work: Workspace) -> None:
    for tile in range((count + LANES - 1) // LANES):
        encode_tile(rows, work.picked, tile, centers.frame, work)


def _load_sparse(rows: Csr, count: int, centers: SparseCenters, work: Workspace) -> None:
    """Sparse rows are scored where they are."""


@by_type
def _load(rows: Any, *_: Any) -> Any:
    return _load_dense if is_dense(rows) else _load_sparse


@inline
def load_batch(rows: Any, count: int, centers: Any, work: Workspace) -> None:
    """Make tiles of the rows `work.picked[:count]`. Spare lanes repeat the last row."""
    for slot in range(count, (count + LANES - 1) // LANES * LANES):
        work.picked[slot] = work.picked[count - 1]
    _load(rows, count, centers, work)


def _announce_dense(rows: Array, row: int, work: Workspace) -> None:
    if len(work.codes.words):
        prefetch_codes(work.codes, row)
    else:
        prefetch_row(rows, row)


@by_type
def announce(rows: Any, *_: Any) -> Any:
    """Say that a row will soon be loaded."""
    return _announce_dense if is_dense(rows) else lambda rows, row, work: None


@inline
def list_all_centers(centers: Any, work: Workspace) -> int:
    for center in range(len(centers.values)):
        work.candidates[center] = center
    return len(centers.values)


@inline
def load_run(rows: Any, start: int, stop: int, centers: Any, work: Workspace) -> int:
    """Load as many rows from `start` on as fit in a batch, and return their number."""
    count = min(len(work.picked), stop - start)
    for slot in range(0, count, LANES):
        store(work.picked, slot, lane_numbers(LANES) + (start + slot))
    load_batch(rows, count, centers, work)
    return count


def _score_dense(
    rows: Array, count: int, centers: Centers, n_candidates: int, work: Workspace
) -> None:
    chunk = (_CACHED_WORDS // centers.words.shape[1] // STRIDE + 1) * STRIDE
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
def _add_four(columns: Array, at: int, width: int, work: Workspace) -> None:
    """Four entries at a time, so that each dot product is read and written once for all four."""
    places, values = work.entry_columns, work.entry_values
    first = np.uint64(at)
    a, value_a = places[first], values[first]
    b, value_b = places[first + np.uint64(1)], values[first + np.uint64(1)]
    c, value_c = places[first + np.uint64(2)], values[first + np.uint64(2)]
    d, value_d = places[first + np.uint64(3)], values[first + np.uint64(3)]
    center = 0
    while center < width:
        products = load(columns, (a, center), WIDTH) * value_a
        products = multiply_add(load(columns, (b, center), WIDTH), value_b, products)
        products = multiply_add(load(columns, (c, center), WIDTH), value_c, products)
        products = multiply_add(load(columns, (d, center), WIDTH), value_d, products)
        store(work.words, (0, center), load(work.words, (0, center), WIDTH) + products)
        center += WIDTH


@inline
def _prefetch_entries(rows: Csr, row: int) -> None:
    for entry in range(rows.indptr[row], rows.indptr[row + 1], 8):
        prefetch(rows.data, entry)
        prefetch(rows.indices, entry)


def _score_sparse(
    rows: Csr, count: int, centers: SparseCenters, n_candidates: int, work: Workspace
) -> None:
    """The candidates must be 0, 1, 2 and so on, as they lie side by side in each column."""
    dots, frame = work.words, centers.frame
    for slot in range(count):
        row, tile, lane = work.picked[slot], slot // LANES, slot % LANES
        squares, end = splat(ZERO, WIDTH), rows.indptr[row + 1]
        _prefetch_entries(rows, work.picked[min(slot + 1, count - 1)])
        for first in range(0, n_candidates, WIDTH):
            store(dots, (0, first), splat(ZERO, WIDTH))
        for first in range(rows.indptr[row], end, ENTRIES):
            n_entries = min(ENTRIES, end - first)
            for at in range(0, n_entries, WIDTH):
                values = load_first(rows.data, first + at, WIDTH, n_entries - at)
                values = convert(values * frame.scale, np.float32)
                places = load_first(rows.indices, first + at, WIDTH, n_entries - at)
                store(work.entry_values, at, values)
                store(work.entry_columns, at, convert(places, np.int64))
                squares = multiply_add(values, values, squares)
            for at in range(0, n_entries, 4):
                _add_four(centers.columns, at, n_candidates, work)
        own_norm = work.tile_terms[tile, NORM, lane] = norm_term(lane_sum(squares), frame)
        for first in range(0, n_candidates, WIDTH):
            norms = convert(
                load_first(centers.norms, first, WIDTH, n_candidates - first), np.float32
            )
            scores = multiply_add(
                load(dots, (0, first), WIDTH), -2, norm_term(norms, frame) + own_norm
            )
            store(dots, (0, first), scores)
        for center in range(np.uint64(n_candidates)):
            work.scores[tile, center, lane] = dots[0, center]


@by_type
def score_batch(rows: Any, *_: Any) -> Any:
    """Fill `work.scores` for the loaded batch and `work.candidates[:n_candidates]`."""
    return _score_dense if is_dense(rows) else _score_sparse


def _float_upper(scores: Any, tile: int, centers: Any, work: Workspace) -> Any:
    # The error is at most 2 tolerance (|x|^2 + |c|^2), and |c|^2 <= 2 |x|^2 + 2 distance^2.
    tolerance = centers.frame.tolerance
    slack = multiply_add(load(work.tile_terms, (tile, NORM, 0), LANES), 8 * tolerance, 16 * FLOOR)
    return (scores + slack) * (1 + 16 * tolerance)


def _integer_upper(scores: Any, tile: int, centers: Centers, work: Workspace) -> Any:
    own, labels = _lane_terms(work.tile_terms, tile), load(work.labels, tile * LANES, LANES)
    missed = own[RESIDUAL] * gather_column(centers.terms, labels, LENGTH)
    missed = multiply_add(own[LENGTH], gather_column(centers.terms, labels, RESIDUAL), missed)
    return _rounding_upper(multiply_add(missed, 4, scores), tile, centers, work)


_rounding_upper = inline(_float_upper)


@by_type
def upper_bounds(scores: Any, tile: Any, centers: Any, work: Any) -> Any:
    """At least the squared distances to the centres in `work.labels`, from their scores."""
    return _integer_upper if is_screen(work[0]) else _float_upper
