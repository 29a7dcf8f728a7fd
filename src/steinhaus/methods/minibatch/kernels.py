"""The two halves of a mini-batch step. The rows stay where they are: `picked` lists them."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import FLOOR, NORM, OCTET, Centers, Csr, SparseCenters, Workspace
from steinhaus.core.means.sparse_centers import note_changes
from steinhaus.core.scoring.distance import is_dense, rough_distance
from steinhaus.core.scoring.encode import encode_row
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import list_all_centers, load_batch, prefetch_for_scoring
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, inline, kernel
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import (
    Vector,
    absolute,
    bits,
    convert,
    lane_sum,
    load,
    load_first,
    splat,
    store,
    store_first,
    where,
)

_CLEAR_OF_THE_FLOOR = 1e9 * float(FLOOR)


class MiniBatch(NamedTuple):
    """A batch, with an entry for each of its rows."""

    picked: Array
    weights: Array
    labels: Array
    distances: Array  # squared, to about six digits
    seconds: Array  # at most the squared distance to any other centre


class Averages(NamedTuple):
    """The running means, with an entry for each centre."""

    means: Array  # float64, as late steps are too small for float32
    counts: Array  # the weight taken in so far
    squared_shifts: Array


def _dense_to_center(rows: Array, slot: int, centers: Centers, work: Workspace) -> float:
    return rough_distance(rows, work.picked[slot], centers, work.labels[slot])


def _sparse_to_center(rows: Csr, slot: int, centers: SparseCenters, work: Workspace) -> float:
    """Return the score plus its allowance, which saves a gather, unless digits have cancelled."""
    tile, lane, label = slot // LANES, slot % LANES, work.labels[slot]
    tolerance = np.float64(centers.frame.tolerance)
    norms = work.tile_terms[tile, NORM, lane] / (1 - tolerance) + centers.norms[label]
    distance = work.scores[tile, label, lane] + tolerance * norms
    if distance > norms / 2 > _CLEAR_OF_THE_FLOOR:
        return distance
    return rough_distance(rows, work.picked[slot], centers, label)


@by_type
def _distance_to_center(rows: ArgumentType, *_: object) -> Function:
    """Return a labelled row's squared distance, within a factor 1 +- 2 tolerance."""
    return _dense_to_center if is_dense(rows) else _sparse_to_center


@kernel
def label_picked(
    rows: Array | Csr,
    start: int,
    stop: int,
    centers: Centers | SparseCenters,
    batch: MiniBatch,
    work: Workspace,
) -> None:
    """Fill the batch's labels and distances."""
    n_centers = list_all_centers(centers, work)
    length = len(work.picked)
    for first in range(start, stop, length):
        count = min(length, stop - first)
        for slot in range(count):
            work.picked[slot] = batch.picked[first + slot]
        load_batch(rows, count, centers, work)
        for ahead in range(first + length, min(first + 2 * length, stop)):
            prefetch_for_scoring(rows, batch.picked[ahead], work)
        label_batch(rows, count, centers, n_centers, work)
        for slot in range(count):
            batch.labels[first + slot] = work.labels[slot]
            batch.distances[first + slot] = _distance_to_center(rows, slot, centers, work)
            batch.seconds[first + slot] = work.second[slot]


def _add_dense(rows: Array, row: int, weight: float, mean: Array, scratch: Array) -> None:
    for column in range(0, len(mean), OCTET):
        left = len(mean) - column
        values = convert(load_first(rows, (row, column), OCTET, left), np.float64)
        offsets = values - load_first(mean, column, OCTET, left)
        store(scratch, column, load(scratch, column, OCTET) + offsets * weight)


def _add_sparse(rows: Csr, row: int, weight: float, mean: Array, scratch: Array) -> None:
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        scratch[np.uint32(rows.indices[entry])] += rows.data[entry] * weight


@by_type
def _add_row(rows: ArgumentType, *_: object) -> Function:
    """Add to the scratch weight times a sparse row, or a dense row's difference from the mean."""
    return _add_dense if is_dense(rows) else _add_sparse


def _sparse_offsets(rows: Csr, added: Vector, mean: Vector, weight: float, count: int) -> Vector:
    # What may be the mere rounding of the sums must not move a centre off its equal rows.
    offsets = added - mean * weight
    return where(absolute(offsets) > absolute(added) * ((count + 1) * 2.0**-51), offsets, 0)


@by_type
def _offsets(rows: ArgumentType, *_: object) -> Function:
    """Return the weighted sum of `count` rows' differences from the mean."""
    return (lambda rows, added, mean, weight, count: added) if is_dense(rows) else _sparse_offsets


@inline
def _store_octet(point: Array, column: int, values: Vector) -> None:
    # Some processors take many times as long for a masked store.
    if column + OCTET <= len(point):
        store(point, column, values)
    else:
        store_first(point, column, values, len(point) - column)


@inline
def _advance(
    rows: Array | Csr, count: int, weight: float, total: float, mean: Array, scratch: Array
) -> None:
    """Move the mean by the summed offsets of the rows over `total`, and clear the scratch."""
    per_weight = 1 / total
    for column in range(0, len(mean), OCTET):
        old = load_first(mean, column, OCTET, len(mean) - column)
        offsets = _offsets(rows, load(scratch, column, OCTET), old, weight, count)
        _store_octet(mean, column, old + offsets * per_weight)
        store(scratch, column, splat(0.0, OCTET))


@by_type
def _note_changes(rows: ArgumentType, *_: object) -> Function:
    def in_sparse(rows: Csr, centers: SparseCenters, center: int, column: int, lanes: int) -> None:
        note_changes(centers, center, column, lanes)

    return (lambda rows, centers, center, column, lanes: None) if is_dense(rows) else in_sparse


@by_type
def _encode(rows: ArgumentType, *_: object) -> Function:
    def dense(rows: Array, centers: Centers, center: int, norm: float) -> None:
        encode_row(centers.values, center, centers.frame, centers.words, centers.terms, center)

    def sparse(rows: Csr, centers: SparseCenters, center: int, norm: float) -> None:
        centers.norms[center] = norm

    return dense if is_dense(rows) else sparse


@inline
def _set_center(
    rows: Array | Csr, mean: Array, centers: Centers | SparseCenters, center: int
) -> float:
    """Put the centre on the mean, and return its squared shift."""
    values, scale = centers.values, centers.frame.scale
    shifts = squares = splat(0.0, OCTET)
    for column in range(0, len(mean), OCTET):
        left = len(mean) - column
        rounded = convert(load_first(mean, column, OCTET, left), values.dtype)
        old = convert(load_first(values, (center, column), OCTET, left), np.float64) * scale
        new = convert(rounded, np.float64) * scale
        _store_octet(values[center], column, rounded)
        _note_changes(rows, centers, center, column, bits(new < old) | bits(new > old))
        shifts = shifts + (new - old) * (new - old)
        squares = squares + new * new
    _encode(rows, centers, center, lane_sum(squares))
    return lane_sum(shifts)


@kernel
def absorb_batch(
    rows: Array | Csr,
    start: int,
    stop: int,
    centers: Centers | SparseCenters,
    batch: MiniBatch,
    members: Array,
    starts: Array,
    memory: float,
    averages: Averages,
    scratch: Array,
) -> None:
    """Move these centres to the mean of their new rows and of `memory` times their earlier ones."""
    for center in range(start, stop):
        mean = averages.means[center]
        held = memory * averages.counts[center]
        weight = 0.0
        for slot in members[starts[center] : starts[center + 1]]:
            row, share = batch.picked[slot], batch.weights[slot]
            if held == 0 and weight == 0 and share > 0:
                # The old mean counts for nothing, and may be so far off that it would cost digits.
                for column in range(len(mean)):
                    mean[column] = 0
                _add_row(rows, row, 1.0, mean, scratch)
                _advance(rows, 1, 1.0, 1.0, mean, scratch)
            _add_row(rows, row, share, mean, scratch)
            weight += share
        averages.squared_shifts[center] = 0
        if weight > 0:
            _advance(
                rows, starts[center + 1] - starts[center], weight, held + weight, mean, scratch
            )
            averages.counts[center] += weight
            averages.squared_shifts[center] = _set_center(rows, mean, centers, center)
