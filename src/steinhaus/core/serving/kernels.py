"""Scoring rows against centres that lie in the vector lanes, so that even one row fills them.

A score is symmetric in its two vectors, so this is `core.scoring` with the roles exchanged.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import NORM, STRIDE, Centers, Csr, Frame, SparseCenters, Workspace
from steinhaus.core.scoring.encode import encode_row, is_screen, prefetch_dense
from steinhaus.core.scoring.scores import load_run, score_batch, score_one, score_tile
from steinhaus.core.serving.selection import LONGEST, Selection, select_clear_winner, select_nearest
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, inline, kernel
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import bits, load, load_first, splat, store

# So many rows past the last STRIDE are scored sooner one by one.
_MOST_SINGLES = 2


class Batch(NamedTuple):
    """One thread's scratch for a batch of dense rows."""

    words: Array  # [row, word]
    terms: Array  # [row, term]
    slots: Array  # 0, 1, 2, ...
    tile_scores: Array  # [row, lane]


@by_type
def _are_floats(words: ArgumentType) -> Function:
    """Return whether the scores are fine enough to leave a clear winner nearly always."""
    return (lambda words: False) if is_screen(words) else (lambda words: True)


@inline
def _score_batch(
    count: int, tiles: Centers, first_tile: int, n_tiles: int, batch: Batch, scores: Array
) -> None:
    words, terms, slots, tile_scores = batch
    in_strides = count if count % STRIDE > _MOST_SINGLES else count - count % STRIDE
    n_columns = tiles.values.shape[1]
    for at in range(n_tiles):
        operands = tiles.words, tiles.terms, first_tile + at, words, terms
        if in_strides:
            score_tile(*operands, slots, 0, in_strides, n_columns, tile_scores)
        for slot in range(in_strides):
            store(scores, (slot, at * LANES), load(tile_scores, (slot, 0), LANES))
        for slot in range(in_strides, count):
            store(scores, (slot, at * LANES), score_one(*operands, slot))


@kernel
def search_dense(
    rows: Array,
    start: int,
    stop: int,
    n_parts: int,
    tile_fields: tuple[Array, Array, Array],
    frame_fields: tuple[Array, float, np.float32],
    distances: Array,
    labels: Array,
    batch_fields: tuple[Array, ...],
    selection_fields: tuple[Array, ...],
) -> bool:
    """Find the nearest centres of each part of some vectors; return False for a bad value.

    Row `vector * n_parts + part` meets only that part's share of the centres and their tiles.
    The bundles come as plain tuples, as Numba takes microseconds to identify named ones.
    """
    tiles = Centers(*tile_fields, Frame(*frame_fields))
    batch, work = Batch(*batch_fields), Selection(*selection_fields)
    n_centers, n_tiles = len(tiles.values) // n_parts, len(tiles.words) // n_parts
    for first in range(start, stop, len(batch.words)):
        count = min(len(batch.words), stop - first)
        for part in range(n_parts):
            for slot in range(count):
                row = (first + slot) * n_parts + part
                if slot + 2 < count:
                    prefetch_dense(rows, row + 2 * n_parts)
                encode_row(rows, row, tiles.frame, batch.words, batch.terms, slot)
            _score_batch(count, tiles, part * n_tiles, n_tiles, batch, work.scores)
            for slot in range(count):
                row, norm = (first + slot) * n_parts + part, batch.terms[slot, NORM]
                among = tiles, part * n_centers, n_centers
                found = distances, labels, work
                is_simple = labels.shape[1] == 1 and _are_floats(batch.words) and norm < LONGEST
                if is_simple and select_clear_winner(rows, row, slot, *among, *found):
                    continue
                if not select_nearest(rows, row, norm, slot, *among, *found):
                    return False
    return True


@kernel
def search_sparse(
    rows: Csr,
    start: int,
    stop: int,
    centers: SparseCenters,
    distances: Array,
    labels: Array,
    batch: Workspace,
    work: Selection,
) -> bool:
    """Find the nearest centres of some sparse rows; return False for a bad value."""
    n_centers = len(centers.values)
    for first in range(start, stop, len(batch.picked)):
        count = load_run(rows, first, stop, centers, batch)
        score_batch(rows, count, centers, n_centers, batch)
        for slot in range(count):
            tile, lane = slot // LANES, slot % LANES
            for center in range(n_centers):
                work.scores[0, center] = batch.scores[tile, center, lane]
            row, norm = first + slot, batch.tile_terms[tile, NORM, lane]
            if not select_nearest(
                rows, row, norm, 0, centers, 0, n_centers, distances, labels, work
            ):
                return False
    return True


@kernel
def have_same_bits(first: Array, second: Array, start: int, stop: int) -> bool:
    """Compare a span of two int32 arrays."""
    rest = stop - (stop - start) % LANES
    changes = splat(np.int32(0), LANES)
    for at in range(start, rest, LANES):
        changes = changes | load(first, at, LANES) ^ load(second, at, LANES)
    if rest < stop:
        ends = load_first(first, rest, LANES, stop - rest)
        changes = changes | ends ^ load_first(second, rest, LANES, stop - rest)
    return not bits(changes != 0)
