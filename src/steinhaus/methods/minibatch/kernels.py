"""The two halves of a mini-batch step. The rows stay where they are: `picked` lists them."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import (
    FLOOR,
    NORM,
    OCTET,
    Centers,
    Csr,
    SparseCenters,
    Workspace,
    by_layout,
)
from steinhaus.core.scoring.distance import is_dense, rough_distance
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import list_all_centers, load_batch, prefetch_for_scoring
from steinhaus.core.soft.placing import set_center, store_octet
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, inline, kernel
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import (
    Vector,
    absolute,
    convert,
    load,
    load_first,
    multiply_add,
    splat,
    store,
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


@inline
def _add_offsets(
    total: Vector, rows: Array, row: int, column: int, mean: Vector, weight: float
) -> Vector:
    values = load_first(rows, (row, column), OCTET, rows.shape[1] - column)
    return multiply_add(convert(values, np.float64) - mean, weight, total)


def _add_dense(rows: Array, batch: MiniBatch, slots: Array, mean: Array, scratch: Array) -> None:
    # Four rows at a time share the scratch's loads and stores, and their waits for the memory.
    picked, weights, last = batch.picked, batch.weights, len(slots) - 1
    for at in range(0, len(slots), 4):
        a, b = slots[at], slots[min(at + 1, last)]
        c, d = slots[min(at + 2, last)], slots[min(at + 3, last)]
        row_a, row_b, row_c, row_d = picked[a], picked[b], picked[c], picked[d]
        of_a, of_b = weights[a], weights[b] * (at + 1 <= last)
        of_c, of_d = weights[c] * (at + 2 <= last), weights[d] * (at + 3 <= last)
        for column in range(0, len(mean), OCTET):
            old = load_first(mean, column, OCTET, len(mean) - column)
            total = _add_offsets(load(scratch, column, OCTET), rows, row_a, column, old, of_a)
            total = _add_offsets(total, rows, row_b, column, old, of_b)
            total = _add_offsets(total, rows, row_c, column, old, of_c)
            store(scratch, column, _add_offsets(total, rows, row_d, column, old, of_d))


def _add_sparse(rows: Csr, batch: MiniBatch, slots: Array, mean: Array, scratch: Array) -> None:
    for slot in slots:
        row, weight = batch.picked[slot], batch.weights[slot]
        for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            scratch[np.uint32(rows.indices[entry])] += rows.data[entry] * weight


#: Add to the scratch weight times each sparse row, or each dense row's difference from the mean.
_add_rows = by_layout(_add_dense, _add_sparse)


def _copy_dense(rows: Array, row: int, mean: Array) -> None:
    for column in range(np.uint64(len(mean))):
        mean[column] = rows[row, column]


def _copy_sparse(rows: Csr, row: int, mean: Array) -> None:
    for column in range(np.uint64(len(mean))):
        mean[column] = 0
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        mean[rows.indices[entry]] = rows.data[entry]


_copy_row = by_layout(_copy_dense, _copy_sparse)


def _sparse_offsets(rows: Csr, added: Vector, mean: Vector, weight: float, count: int) -> Vector:
    # What may be the mere rounding of the sums must not move a centre off its equal rows.
    offsets = added - mean * weight
    return where(absolute(offsets) > absolute(added) * ((count + 1) * 2.0**-51), offsets, 0)


@by_type
def _offsets(rows: ArgumentType, *_: object) -> Function:
    """Return the weighted sum of `count` rows' differences from the mean."""
    return (lambda rows, added, mean, weight, count: added) if is_dense(rows) else _sparse_offsets


@inline
def _advance(
    rows: Array | Csr, count: int, weight: float, total: float, mean: Array, scratch: Array
) -> None:
    """Move the mean by the summed offsets of the rows over `total`, and clear the scratch."""
    per_weight = 1 / total
    for column in range(0, len(mean), OCTET):
        old = load_first(mean, column, OCTET, len(mean) - column)
        offsets = _offsets(rows, load(scratch, column, OCTET), old, weight, count)
        store_octet(mean, column, old + offsets * per_weight)
        store(scratch, column, splat(0.0, OCTET))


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
        slots = members[starts[center] : starts[center + 1]]
        for slot in slots:
            if held == 0 and weight == 0 and batch.weights[slot] > 0:
                # The old mean counts for nothing, and may be so far off that it would cost digits.
                _copy_row(rows, batch.picked[slot], mean)
            weight += batch.weights[slot]
        averages.squared_shifts[center] = 0
        if weight > 0:
            _add_rows(rows, batch, slots, mean, scratch)
            _advance(rows, len(slots), weight, held + weight, mean, scratch)
            averages.counts[center] += weight
            averages.squared_shifts[center] = set_center(mean, centers, center)
