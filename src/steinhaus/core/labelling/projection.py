"""Ruling out centres by their distance along the first few principal axes.

A projection is never longer than the vector (Faloutsos, Ranganathan and Manolopoulos, "Fast
subsequence matching in time-series databases", SIGMOD 1994), and clipping it to a box only shortens
distances further. Rounding it to m integers moves it by at most sqrt(m) / 2 steps, and the squared
distances of those integers are exact. So a centre that they put well beyond a row's guessed centre
is not its nearest. Rows with like guesses share a tile, which is scored against the centres left.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, read_only, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.index.cells import CellIndex, IndexBuilder
from steinhaus.core.index.vectors import INTEGER, encode_into, encode_vectors, new_vectors
from steinhaus.core.labelling.spans import Labelling, label_in_order
from steinhaus.core.layouts import FLOOR, NORM, STRIDE, ZERO, Centers, Frame, Workspace
from steinhaus.core.passes import group_rows
from steinhaus.core.scoring.distance import rough_distance
from steinhaus.core.scoring.encode import SIGN_BITS, encode_tile, prefetch_dense, rounded
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import load_batch
from steinhaus.core.scoring.workspace import new_codes, new_workspace
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import INTEGERS_PER_WORD, LANES, TILE_OFFSET, WIDTH
from steinhaus.jit.simd import (
    Vector,
    add_products,
    bits,
    convert,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    sqrt,
    store,
)

_LARGEST = 127
_BASE = 2 ** (32 // INTEGERS_PER_WORD)
_AXES_AT_ONCE = 4
_AXES_STEP = 16
_SAMPLE = 1024
_PROBES = 6


class Projection(NamedTuple):
    axes: Array  # [axis, column]: orthonormal, times `per_step`
    shifts: Array  # per axis: brings the centres' middle to zero
    per_step: float
    words: Array  # [centre, word]: the centres' integers
    biases: Array  # per centre: what its products start from


class ProjectionWorkspace(NamedTuple):
    floats: Workspace  # holds one tile of rows as float32
    integers: Array  # [axis, lane]
    words: Array  # [word, lane]


def choose_projection(centers: CenterSet[Dataset]) -> Projection | None:
    """Return the fewest axes that hold most of the centres' variance, if that would save time."""
    data = centers.data
    most = min(data.n_columns // 3, tuning.PROJECTION_MAX_AXES) // _AXES_STEP * _AXES_STEP
    is_large = data.n_rows >= max(len(centers), tuning.PROJECTION_MIN_ROWS)
    if not (centers.screened and is_large and len(centers) >= tuning.PROJECTION_MIN_CENTERS):
        return None
    sample = centers.values[:: len(centers) // _SAMPLE] * data.frame.scale
    sample = ((sample - data.frame.origin[: data.n_columns]) * 2.0**-30).astype(np.float32)
    middle = sample.mean(axis=0)
    sample -= middle
    # One step of subspace iteration from some of the centres themselves.
    basis = np.linalg.qr(
        (sample.T @ (sample @ sample[:: len(sample) // most][:most].T)).astype(np.float64)
    )[0]
    spread = sample @ basis
    variances, turn = np.linalg.eigh(spread.T @ spread)
    total = np.square(sample).sum(dtype=np.float64)
    held = variances[::-1].cumsum()
    enough, least = tuning.PROJECTION_VARIANCES
    if not held[-1] > least * total:
        return None
    n_axes = min(round_up(int(held.searchsorted(enough * total)) + 1, _AXES_STEP), most)
    axes = (basis @ turn[:, ::-1][:, :n_axes]).T
    per_step = _LARGEST * 2.0**-30 / float(np.abs(sample @ axes.T).max())
    shifts = (-(2.0**30) * per_step * (axes @ middle)).astype(np.float32)
    scaled = np.ascontiguousarray(axes * per_step, np.float32)
    return _with_centers(Projection(scaled, shifts, per_step, *np.empty((2, 0))), centers)


def _new_scratch(projection: Projection) -> ProjectionWorkspace:
    n_axes, width = len(projection.axes), round_up(projection.axes.shape[1], WIDTH)
    floats = new_workspace(1, width, new_codes(0, width, np.float32))
    return ProjectionWorkspace(
        floats, aligned_zeros((n_axes, LANES), np.int32), aligned_zeros((n_axes, LANES), np.int32)
    )


def _with_centers(projection: Projection, centers: CenterSet[Dataset]) -> Projection:
    integers = np.zeros((len(centers) + LANES, len(projection.axes)), INTEGER)
    biases = np.zeros(len(integers), np.int32)
    points, frame, axes = read_only(centers.values), centers.data.frame, projection[:2]
    run_spans(
        lambda start, stop, _: project_points(
            points, start, stop, frame, *axes, integers, biases, _new_scratch(projection)
        ),
        len(points),
        2 * len(points) * projection.axes.size,
        centers.data.n_threads,
    )
    return projection._replace(words=integers.view(np.int32), biases=biases)


def label_by_projection(
    centers: CenterSet[Dataset], projection: Projection, guesses: Array | None
) -> Labelling:
    data = centers.data
    points = new_vectors(len(centers), data.n_columns, as_integers=True)
    encode_into(points, centers.values, data.frame, data.n_threads)
    builder = IndexBuilder(points, len(centers), data.n_threads, np.random.default_rng(0))
    index = CellIndex(builder, points, len(centers), _PROBES, data.n_rows)
    labels = _guess_labels(data, index, builder.run) if guesses is None else guesses.copy()
    order = group_rows(index.positions.take(labels), index.cells.points.size)[0]
    scratch = PerThread(lambda: _new_scratch(projection))

    def label(rows: Array, thread: int) -> int:
        work = centers.workspaces[thread], scratch[thread]
        return assign_within_reach(data.rows, rows, centers.encoded, projection, labels, *work)

    return Labelling(labels, label_in_order(label, order, centers))


def _guess_labels(data: Dataset, index: CellIndex, run: int) -> Array:
    guesses = np.empty(data.n_rows, np.int32)
    buffers = PerThread(lambda: new_vectors(run, data.n_columns, as_integers=True))

    def guess(start: int, stop: int, thread: int) -> None:
        for first in range(start, stop, run):
            rows = np.arange(first, min(first + run, stop), dtype=np.int32)
            encode_vectors(data.rows, rows, 0, len(rows), data.frame, buffers[thread])
            guesses[rows] = index.search(buffers[thread], 0, len(rows), 1, thread)[0][:, 0]

    data.over_rows(guess, index.row_work)
    return guesses


@inline
def _as_integers(values: Vector) -> Vector:
    return convert(rounded(minimum(maximum(values, -_LARGEST), _LARGEST)), np.int32)


@subroutine
def _project_tile(
    rows: Array,
    picked: Array,
    frame: Frame,
    axes: Array,
    shifts: Array,
    scratch: ProjectionWorkspace,
) -> None:
    encode_tile(rows, picked, 0, frame, scratch.floats)
    for axis in range(0, len(axes), _AXES_AT_ONCE):
        a = b = c = d = splat(ZERO, LANES)
        for column in range(np.uint64(axes.shape[1])):
            values = load(scratch.floats.tile_words, (0, column, 0), LANES)
            a = multiply_add(values, axes[np.uint64(axis), column], a)
            b = multiply_add(values, axes[np.uint64(axis + 1), column], b)
            c = multiply_add(values, axes[np.uint64(axis + 2), column], c)
            d = multiply_add(values, axes[np.uint64(axis + 3), column], d)
        store(scratch.integers, (axis, 0), _as_integers(a + shifts[axis]))
        store(scratch.integers, (axis + 1, 0), _as_integers(b + shifts[axis + 1]))
        store(scratch.integers, (axis + 2, 0), _as_integers(c + shifts[axis + 2]))
        store(scratch.integers, (axis + 3, 0), _as_integers(d + shifts[axis + 3]))


@kernel
def project_points(
    points: Array,
    start: int,
    stop: int,
    frame: Frame,
    axes: Array,
    shifts: Array,
    integers: Array,
    biases: Array,
    scratch: ProjectionWorkspace,
) -> None:
    """Fill in each point's integers, and its bias: minus half their squared length, or more."""
    picked = scratch.floats.picked
    for first in range(start, stop, LANES):
        for lane in range(LANES):
            picked[lane] = min(first + lane, stop - 1)
        _project_tile(points, picked, frame, axes, shifts, scratch)
        for lane in range(min(LANES, stop - first)):
            squares = total = 0
            for axis in range(len(axes)):
                value = integers[first + lane, axis] = scratch.integers[axis, lane]
                squares += value * value
                total += value
            biases[first + lane] = -(squares // 2) - TILE_OFFSET * total


@inline
def _pack_tile(scratch: ProjectionWorkspace) -> Vector:
    """Pack the tile's integers into words, and return their squared lengths."""
    squares = splat(np.int32(0), LANES)
    for word in range(len(scratch.integers) // INTEGERS_PER_WORD):
        packed = splat(np.int32(0), LANES)
        for part in range(INTEGERS_PER_WORD - 1, -1, -1):
            values = load(scratch.integers, (word * INTEGERS_PER_WORD + part, 0), LANES)
            squares = squares + values * values
            packed = packed * _BASE | values & _BASE - 1
        store(scratch.words, (word, 0), packed ^ SIGN_BITS)
    return convert(squares, np.float32)


@inline
def _thresholds(
    projection: Projection, frame: Frame, work: Workspace, scratch: ProjectionWorkspace
) -> Vector:
    """Return, per lane, what a product must exceed for its centre to be as near as the guess.

    Each projected coordinate of v is off by at most the tolerance times |v|, and a centre within r
    of x is no longer than |x| + r. The factors cover the rounding here, and that of the axes.
    """
    root = np.float32(math.sqrt(len(projection.axes)))
    lengths = sqrt(maximum(load(scratch.floats.tile_terms, (0, NORM, 0), LANES), 0))
    radii = sqrt(load(work.nearest, 0, LANES))
    errors = (lengths * 3 + radii) * (root * frame.tolerance)
    reach = ((radii + errors) * projection.per_step + root) * 1.001
    return convert((_pack_tile(scratch) - minimum(reach * reach, 2.0**30)) * 0.5, np.int32) - 2


@inline
def _offer(products: Vector, thresholds: Vector, center: int, count: int, work: Workspace) -> int:
    work.candidates[np.uint64(count)] = center
    return count + (bits(products > thresholds) != 0)


@subroutine
def _list_within_reach(
    projection: Projection, thresholds: Vector, n_centers: int, tile: Array, work: Workspace
) -> int:
    words, biases, count = projection.words, projection.biases, 0
    for first in range(0, n_centers, STRIDE):
        a, b, c = np.uint64(first), np.uint64(first + 1), np.uint64(first + 2)
        d, e, f = np.uint64(first + 3), np.uint64(first + 4), np.uint64(first + 5)
        dots_a, dots_b, dots_c = (
            splat(biases[a], LANES),
            splat(biases[b], LANES),
            splat(biases[c], LANES),
        )
        dots_d, dots_e, dots_f = (
            splat(biases[d], LANES),
            splat(biases[e], LANES),
            splat(biases[f], LANES),
        )
        for word in range(np.uint64(words.shape[1])):
            lanes = load(tile, (word, 0), LANES)
            dots_a = add_products(lanes, words[a, word], dots_a)
            dots_b = add_products(lanes, words[b, word], dots_b)
            dots_c = add_products(lanes, words[c, word], dots_c)
            dots_d = add_products(lanes, words[d, word], dots_d)
            dots_e = add_products(lanes, words[e, word], dots_e)
            dots_f = add_products(lanes, words[f, word], dots_f)
        count = _offer(dots_b, thresholds, b, _offer(dots_a, thresholds, a, count, work), work)
        count = _offer(dots_d, thresholds, d, _offer(dots_c, thresholds, c, count, work), work)
        count = _offer(dots_f, thresholds, f, _offer(dots_e, thresholds, e, count, work), work)
    while work.candidates[count - 1] >= n_centers:
        count -= 1
    return count


@kernel
def assign_within_reach(
    rows: Array,
    order: Array,
    centers: Centers,
    projection: Projection,
    labels: Array,
    work: Workspace,
    scratch: ProjectionWorkspace,
) -> int:
    """Replace the guessed labels of the rows in `order` by the exact ones, and count the ties."""
    frame, last, ties = centers.frame, len(order) - 1, 0
    for first in range(0, len(order), LANES):
        for lane in range(LANES):
            row = work.picked[lane] = order[min(first + lane, last)]
            prefetch_dense(rows, order[min(first + lane + LANES, last)])
            guessed = rough_distance(rows, row, centers, labels[row])
            work.nearest[lane] = guessed * (1 + 2 * frame.tolerance) + FLOOR
        _project_tile(rows, work.picked, frame, projection.axes, projection.shifts, scratch)
        thresholds = _thresholds(projection, frame, work, scratch)
        n_candidates = _list_within_reach(
            projection, thresholds, len(centers.values), scratch.words, work
        )
        count = min(LANES, len(order) - first)
        load_batch(rows, count, centers, work)
        ties += label_batch(rows, count, centers, n_candidates, work)
        for lane in range(count):
            labels[work.picked[lane]] = work.labels[lane]
    return ties
