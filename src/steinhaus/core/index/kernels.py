"""Finding a row's nearest few points among those of some cells.

A cell holds its points one per vector lane, so rows are scored where they lie. Each row keeps the
lowest score of each lane, whose last bits say which of its probes gave it. So the lowest of all is
always found, and the next ones unless they share a lane with a lower one.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, return-value"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.index.vectors import Vectors, steps_of
from steinhaus.core.layouts import INFINITY, NORM, STEP, TOTAL
from steinhaus.core.scoring.encode import SIGN_BITS, is_screen
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, TILE_OFFSET, WIDTH
from steinhaus.jit.simd import (
    Vector,
    add_products,
    bits,
    convert,
    lane_min,
    lane_numbers,
    load,
    lowest_bit,
    minimum,
    multiply_add,
    reinterpret,
    splat,
    store,
    where,
)

#: The places in a cell.
CELL = 32
#: A row probes at most this many cells, as their numbers go into a score's last bits.
MOST_PROBES = 64
#: The score of an empty place.
FAR = np.float32(2.0**120)

# Per place: a row x scores BASE + FACTOR |x|^2 + SLOPE * step of x * the product of the words.
BASE, FACTOR, SLOPE = range(3)


class Cells(NamedTuple):
    words: Array  # [cell, word, place]
    terms: Array  # [cell, BASE or FACTOR or SLOPE, place]
    points: Array  # [cell, place]: the point there


class ProbeWorkspace(NamedTuple):
    """One thread's scratch for a run of rows. A row's slot is its position in the run."""

    lowest: Array  # [slot, place]
    lowest_bits: Array  # the same memory as int32
    pairs: Array  # slot * MOST_PROBES + probe, in order of the cells probed
    starts: Array  # per cell: where its pairs begin
    keys: Array
    ranks: Array


@by_type
def _with_offset(words: ArgumentType, *_: ArgumentType) -> Function:
    """The cells are tiles, so they hold each byte plus TILE_OFFSET."""
    if is_screen(words):
        return lambda words, point, word: words[point, word] ^ SIGN_BITS
    return lambda words, point, word: words[point, word]


@by_type
def _first_products(words: ArgumentType, *_: ArgumentType) -> Function:
    """Start a row's products at minus what the offset in each byte of the cells will add."""
    if is_screen(words) and TILE_OFFSET:
        return lambda words, terms, row: splat(
            np.int32(-TILE_OFFSET * np.int32(terms[row, TOTAL])), LANES
        )
    return lambda words, terms, row: splat(words.dtype.type(0), LANES)


@inline
def put_point(points: Vectors, point: int, factor: float, cells: Cells, position: int) -> None:
    """Write a point to a position in the cells. Its squared distances count `factor` times."""
    cell, place = np.uint32(position) // np.uint32(CELL), np.uint32(position) % np.uint32(CELL)
    for word in range(np.uint64(points.n_words)):
        cells.words[cell, word, place] = _with_offset(points.words, point, word)
    cells.terms[cell, BASE, place] = factor * points.terms[point, NORM]
    cells.terms[cell, FACTOR, place] = factor
    cells.terms[cell, SLOPE, place] = -2 * factor * points.terms[point, STEP]


@kernel
def fill_cells(
    points: Vectors, factors: Array, members: Array, start: int, stop: int, cells: Cells
) -> None:
    """Fill cells with the points that `members[cell, place]` names; -1 leaves a place empty."""
    for cell in range(start, stop):
        for place in range(CELL):
            point = members[cell, place]
            cells.points[cell, place] = max(point, 0)
            if point >= 0:
                put_point(points, point, factors[point], cells, cell * CELL + place)
            else:
                cells.terms[cell, BASE, place] = FAR


@kernel
def average_cells(points: Vectors, members: Array, start: int, stop: int, means: Array) -> None:
    """Move each cell's mean to that of its members, if it has any."""
    for cell in range(start, stop):
        count = 0
        while count < CELL and members[cell, count] >= 0:
            count += 1
        for column in range(0, means.shape[1] if count else 0, WIDTH):
            total = splat(np.float32(0), WIDTH)
            for place in range(count):
                point = np.uint32(members[cell, place])
                total = multiply_add(
                    steps_of(points, point, column), points.terms[point, STEP], total
                )
            store(means, (cell, column), total / count)


@kernel
def assign_cells(
    choices: Array, order: Array, members: Array, counts: Array, positions: Array
) -> None:
    """Put each point into the first of its chosen cells that is not full, or else into any."""
    spare = 0
    for choice in range(choices.shape[1] + 1):
        for point in order:
            if positions[point] < 0:
                while counts[spare] == CELL:
                    spare += 1
                cell = choices[point, choice] if choice < choices.shape[1] else spare
                if counts[cell] < CELL:
                    members[cell, counts[cell]] = point
                    positions[point] = cell * CELL + counts[cell]
                    counts[cell] += 1


@inline
def _keep_lowest(
    products: Vector,
    pair: int,
    row: int,
    terms: Array,
    cell_terms: tuple[Vector, ...],
    place: int,
    lowest: Array,
) -> None:
    slot = pair // np.uint32(MOST_PROBES)
    scores = multiply_add(cell_terms[FACTOR], terms[row, NORM], cell_terms[BASE])
    scores = multiply_add(
        convert(products, np.float32) * cell_terms[SLOPE], terms[row, STEP], scores
    )
    marked = reinterpret(scores, np.int32) & -MOST_PROBES | pair % np.uint32(MOST_PROBES)
    held = load(lowest, (slot, place), LANES)
    store(lowest, (slot, place), minimum(reinterpret(marked, np.float32), held))


@inline
def _pair_at(pairs: Array, at: int, stop: int, first: int) -> tuple[int, int]:
    """Return a pair and its row. Past the end the last is repeated."""
    pair = np.uint32(pairs[np.uint64(min(at, stop - 1))])
    return pair, np.uint64(first) + pair // np.uint32(MOST_PROBES)


@subroutine
def _scan_cell(rows: Vectors, first: int, cells: Cells, cell: int, work: ProbeWorkspace) -> None:
    words, terms, pairs, lowest = rows.words, rows.terms, work.pairs, work.lowest
    cell_words, stop = cells.words[cell], work.starts[cell + 1]
    for place in range(0, CELL, LANES):
        for at in range(work.starts[cell], stop, 6):
            pair_a, a = _pair_at(pairs, at, stop, first)
            pair_b, b = _pair_at(pairs, at + 1, stop, first)
            pair_c, c = _pair_at(pairs, at + 2, stop, first)
            pair_d, d = _pair_at(pairs, at + 3, stop, first)
            pair_e, e = _pair_at(pairs, at + 4, stop, first)
            pair_f, f = _pair_at(pairs, at + 5, stop, first)
            dots_a, dots_b = _first_products(words, terms, a), _first_products(words, terms, b)
            dots_c, dots_d = _first_products(words, terms, c), _first_products(words, terms, d)
            dots_e, dots_f = _first_products(words, terms, e), _first_products(words, terms, f)
            for word in range(np.uint64(rows.n_words)):
                lanes = load(cell_words, (word, place), LANES)
                dots_a = add_products(lanes, words[a, word], dots_a)
                dots_b = add_products(lanes, words[b, word], dots_b)
                dots_c = add_products(lanes, words[c, word], dots_c)
                dots_d = add_products(lanes, words[d, word], dots_d)
                dots_e = add_products(lanes, words[e, word], dots_e)
                dots_f = add_products(lanes, words[f, word], dots_f)
            cell_terms = (
                load(cells.terms, (cell, BASE, place), LANES),
                load(cells.terms, (cell, FACTOR, place), LANES),
                load(cells.terms, (cell, SLOPE, place), LANES),
            )
            _keep_lowest(dots_a, pair_a, a, terms, cell_terms, place, lowest)
            _keep_lowest(dots_b, pair_b, b, terms, cell_terms, place, lowest)
            _keep_lowest(dots_c, pair_c, c, terms, cell_terms, place, lowest)
            _keep_lowest(dots_d, pair_d, d, terms, cell_terms, place, lowest)
            _keep_lowest(dots_e, pair_e, e, terms, cell_terms, place, lowest)
            _keep_lowest(dots_f, pair_f, f, terms, cell_terms, place, lowest)


@inline
def _sort_pairs(probes: Array, count: int, n_cells: int, work: ProbeWorkspace) -> None:
    starts = work.starts
    for cell in range(n_cells + 2):
        starts[cell] = 0
    for slot in range(np.uint64(count)):
        for probe in range(np.uint64(probes.shape[1])):
            starts[np.uint32(probes[slot, probe]) + np.uint32(2)] += 1
    for cell in range(n_cells):
        starts[cell + 2] += starts[cell + 1]
    for slot in range(np.uint64(count)):
        for probe in range(np.uint64(probes.shape[1])):
            after = np.uint32(probes[slot, probe]) + np.uint32(1)
            work.pairs[np.uint32(starts[after])] = slot * np.uint64(MOST_PROBES) + probe
            starts[after] += 1


@inline
def _rank_places(keys: Vector, work: ProbeWorkspace) -> Vector:
    store(work.keys, 0, keys)
    even = odd = splat(np.int32(0), CELL)
    for place in range(0, CELL, 4):
        even = where(keys > work.keys[place], even + 1, even)
        odd = where(keys > work.keys[place + 1], odd + 1, odd)
        even = where(keys > work.keys[place + 2], even + 1, even)
        odd = where(keys > work.keys[place + 3], odd + 1, odd)
    return even + odd


@inline
def _report(
    slot: int,
    place: int,
    rank: int,
    cells: Cells,
    probes: Array,
    found: Array,
    scores: Array,
    work: ProbeWorkspace,
) -> None:
    lane, column = np.uint64(place), np.uint64(rank)
    probe = np.uint32(work.lowest_bits[slot, lane]) % np.uint32(MOST_PROBES)
    found[slot, column] = cells.points[np.uint32(probes[slot, probe]), lane]
    scores[slot, column] = work.lowest[slot, lane]


@kernel
def search_cells(
    rows: Vectors,
    first: int,
    cells: Cells,
    probes: Array,
    found: Array,
    scores: Array,
    work: ProbeWorkspace,
) -> None:
    """Fill `found[slot]` and `scores[slot]` with the nearest points in the cells `probes[slot]`.

    The slots stand for the rows from `first` on. The nearest point comes first.
    """
    for slot in range(len(found)):
        store(work.lowest, (slot, 0), splat(FAR + FAR, CELL))
    _sort_pairs(probes, len(found), len(cells.words), work)
    for cell in range(len(cells.words)):
        _scan_cell(rows, first, cells, cell, work)
    for slot in range(np.uint64(len(found))):
        # The places' numbers break ties.
        marked = load(work.lowest_bits, (slot, 0), CELL) & -MOST_PROBES | lane_numbers(CELL)
        keys = reinterpret(marked, np.float32)
        if found.shape[1] <= 2:
            for rank in range(found.shape[1]):
                is_lowest = keys == lane_min(keys)
                place = lowest_bit(bits(is_lowest) | 1 << CELL - 1)
                _report(slot, place, rank, cells, probes, found, scores, work)
                keys = where(is_lowest, INFINITY, keys)
            continue
        ranks = _rank_places(keys, work)
        store(work.ranks, 0, ranks)
        wanted = bits(ranks < found.shape[1])
        while wanted:
            place = lowest_bit(wanted)
            wanted &= wanted - 1
            _report(slot, place, work.ranks[np.uint64(place)], cells, probes, found, scores, work)


@kernel
def probe_label_cells(labels: Array, positions: Array, probes: Array) -> None:
    """Let each row that has a label probe that point's cell, in place of its last if need be."""
    for slot in range(np.uint64(len(probes))):
        if labels[slot] >= 0:
            cell, is_probed = positions[np.uint32(labels[slot])] // CELL, False
            for probe in range(np.uint64(probes.shape[1])):
                is_probed |= probes[slot, probe] == cell
            last = np.uint64(probes.shape[1] - 1)
            probes[slot, last] = probes[slot, last] if is_probed else cell
