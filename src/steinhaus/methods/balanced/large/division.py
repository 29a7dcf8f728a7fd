"""The first labels that keep the limits, made from clusters that do not.

A part of the rows is cut across its main axis, and each side gets the number of clusters that its
rows call for, until each part is one cluster. The free clusters stay whole where the limits allow
it. So dense regions get their share of the centres at every scale, which prices would be slow to
bring about.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, read_only, round_up
from steinhaus.base.threads import run_interruptibly
from steinhaus.base.tuning import EXACT_WORK
from steinhaus.core.centers import CenterSet
from steinhaus.core.passes import group_rows
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import Vector, convert, lane_sum, load, load_first, splat, store

_AXIS_SAMPLE, _POWER_ITERATIONS = 96, 3
_AXIS, _NEXT_AXIS, _MEAN = range(3)


class Pieces(NamedTuple):
    """Runs of `members` that lie in one free cluster. Each cut divides at most one."""

    starts: Array
    stops: Array
    clusters: Array
    stack: Array  # the pieces of the parts that are not finished, part after part
    members: Array  # the rows
    shares: Array  # [free cluster]: how much of a cluster each of its rows calls for


class Axes(NamedTuple):
    vectors: Array  # [_AXIS or _NEXT_AXIS or _MEAN, column]
    scale: float
    keys: Array
    sample: Array


def divide_within_limits(centers: CenterSet, labels: Array, least: int, most: int) -> Array:
    """Return labels for as many clusters, with `least` to `most` rows in each."""
    data, k = centers.data, len(centers)
    members, borders = group_rows(labels, k)
    sizes = np.diff(borders)
    filled = np.flatnonzero(sizes)
    starts, stops, clusters, stack = np.zeros((4, 2 * k + 1), np.int32)
    starts[:k], stops[:k], clusters[:k] = borders[:-1], borders[1:], np.arange(k)
    stack[: len(filled)] = filled
    shares = _clusters_called_for(sizes, least, most) / sizes.clip(1)
    pieces = Pieces(starts, stops, clusters, stack, members, shares)
    axes = Axes(
        aligned_zeros((3, round_up(data.n_columns, WIDTH)), np.float64),
        data.frame.scale,
        np.empty(max(2 * k + 1, sizes.max())),
        np.empty(_AXIS_SAMPLE, np.int32),
    )
    parts = np.zeros((k + 1, 3), np.int64)
    parts[0] = 0, len(labels), k
    divided, points = np.empty_like(labels), read_only(centers.values)
    run_interruptibly(
        lambda: divide(data.rows, points, pieces, len(filled), least, most, parts, axes, divided),
        EXACT_WORK * data.row_work * (len(labels) + 100 * k),
    )
    return divided


def _clusters_called_for(sizes: Array, least: int, most: int) -> Array:
    """Return fractions that sum to the number of clusters, as near to equal as the limits allow."""
    low, high = 0.0, float(sizes.max())
    for _ in range(50):
        counts: Array = np.clip(level := (low + high) / 2, sizes / most, sizes / least)
        low, high = (level, high) if counts.sum() < len(sizes) else (low, level)
    return counts


@inline
def _centered(points: Array, point: int, column: int, axes: Axes) -> Vector:
    values = load_first(points, (point, column), WIDTH, points.shape[1] - column)
    return convert(values, np.float64) * axes.scale - load(axes.vectors, (_MEAN, column), WIDTH)


@subroutine
def _project(points: Array, point: int, axes: Axes) -> float:
    total = splat(0.0, WIDTH)
    for column in range(0, points.shape[1], WIDTH):
        axis = load(axes.vectors, (_AXIS, column), WIDTH)
        total = total + _centered(points, point, column, axes) * axis
    return lane_sum(total)


@subroutine
def _add_point(points: Array, point: int, factor: float, axes: Axes) -> None:
    for column in range(0, points.shape[1], WIDTH):
        total = load(axes.vectors, (_NEXT_AXIS, column), WIDTH)
        total = total + _centered(points, point, column, axes) * factor
        store(axes.vectors, (_NEXT_AXIS, column), total)


@subroutine
def _adopt(target: int, to_unit_length: bool, axes: Axes) -> None:
    """Move the next axis to the target, and leave zeros."""
    vectors, squares = axes.vectors, splat(0.0, WIDTH)
    for column in range(0, vectors.shape[1], WIDTH):
        values = load(vectors, (_NEXT_AXIS, column), WIDTH)
        squares = squares + values * values
    factor = 1 / np.sqrt(lane_sum(squares) + 1e-300) if to_unit_length else 1.0
    for column in range(0, vectors.shape[1], WIDTH):
        store(vectors, (target, column), load(vectors, (_NEXT_AXIS, column), WIDTH) * factor)
        store(vectors, (_NEXT_AXIS, column), splat(0.0, WIDTH))


@subroutine
def _find_axis(points: Array, items: Array, point_of: Array, axes: Axes) -> None:
    """Estimate the main axis of the items' points. Without `point_of`, items are points."""
    count = len(items)
    sample = axes.sample[: min(count, _AXIS_SAMPLE)]
    _adopt(_MEAN, False, axes)
    for at in range(len(sample)):
        item = items[at * count // len(sample)]
        sample[at] = point_of[item] if len(point_of) else item
        _add_point(points, sample[at], 1 / len(sample), axes)
    _adopt(_MEAN, False, axes)
    _add_point(points, sample[0], 1.0, axes)
    _adopt(_AXIS, True, axes)
    for _ in range(_POWER_ITERATIONS):
        for point in sample:
            _add_point(points, point, _project(points, point, axes), axes)
        _adopt(_AXIS, True, axes)


@subroutine
def _sort_along_axis(points: Array, items: Array, point_of: Array, axes: Axes) -> None:
    count, keys = len(items), axes.keys
    for at in range(count):
        keys[at] = _project(points, point_of[items[at]] if len(point_of) else items[at], axes)
    # Shell's sort, as kernels allocate nothing.
    gap = count
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for at in range(gap, count):
            key, item, place = keys[at], items[at], at
            while place >= gap and keys[place - gap] > key:
                keys[place], items[place] = keys[place - gap], items[place - gap]
                place -= gap
            keys[place], items[place] = key, item


@inline
def _choose_cut(
    part: Array, pieces: Pieces, n_rows: int, n_clusters: int, least: int, most: int
) -> tuple[int, int]:
    """Return the rows and clusters before the cut, which is between two pieces if it may be."""
    total = 0.0
    for piece in part:
        total += (pieces.stops[piece] - pieces.starts[piece]) * pieces.shares[
            pieces.clusters[piece]
        ]
    count = n_clusters // 2
    wanted, cut = total * count / n_clusters, 0
    for piece in part:
        size, share = (
            pieces.stops[piece] - pieces.starts[piece],
            pieces.shares[pieces.clusters[piece]],
        )
        if size * share >= wanted:
            inside = int(wanted / share + 0.5)
            border = size if 2 * inside > size else 0
            cut += border if abs(border - inside) * share < 0.5 else inside
            break
        wanted, cut = wanted - size * share, cut + size
    rest = n_clusters - count
    return min(
        max(cut, least * count, n_rows - most * rest), most * count, n_rows - least * rest
    ), count


@kernel
def divide(
    rows: Array,
    centers: Array,
    pieces: Pieces,
    height: int,
    least: int,
    most: int,
    parts: Array,
    axes: Axes,
    labels: Array,
) -> None:
    """Fill the labels. `parts` is a stack of each part's first piece, rows and clusters."""
    starts, stops, stack = pieces.starts, pieces.stops, pieces.stack
    n_pieces, top, label = len(centers), 0, 0
    while top >= 0:
        first, n_rows, n_clusters = parts[top, 0], parts[top, 1], parts[top, 2]
        part = stack[first:height]
        if n_clusters == 1:
            for piece in part:
                for row in pieces.members[starts[piece] : stops[piece]]:
                    labels[row] = label
            height, top, label = first, top - 1, label + 1
            continue
        if len(part) > 1:
            _find_axis(centers, part, pieces.clusters, axes)
            _sort_along_axis(centers, part, pieces.clusters, axes)
        cut, count = _choose_cut(part, pieces, n_rows, n_clusters, least, most)
        at, inside = first, cut
        while inside >= stops[stack[at]] - starts[stack[at]]:
            inside -= stops[stack[at]] - starts[stack[at]]
            at += 1
        if inside:
            piece = stack[at]
            members = pieces.members[starts[piece] : stops[piece]]
            if len(part) == 1:
                _find_axis(rows, members, members[:0], axes)
            _sort_along_axis(rows, members, members[:0], axes)
            starts[n_pieces], stops[n_pieces] = starts[piece] + inside, stops[piece]
            stops[piece], pieces.clusters[n_pieces] = starts[n_pieces], pieces.clusters[piece]
            stack[height] = stack[at + 1]
            stack[at + 1] = n_pieces
            at, height, n_pieces = at + 1, height + 1, n_pieces + 1
        parts[top, 1], parts[top, 2] = cut, count
        top += 1
        parts[top, 0], parts[top, 1], parts[top, 2] = at, n_rows - cut, n_clusters - count
