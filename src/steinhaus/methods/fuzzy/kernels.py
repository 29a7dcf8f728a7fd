"""The memberships of fuzzy c-means, and the sums from which its centres follow.

With squared distances D, a row's memberships are t / sum(t), where t = (min(D) / D)^(1 / (m - 1)).
No t exceeds 1, so nothing overflows for m near 1 or for a row on a centre. A membership to the
power m is t (min(D) / D) sum(t)^-m, which needs no second power for each pair.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Centers, Csr, SparseCenters
from steinhaus.core.scoring.distance import is_dense
from steinhaus.core.soft.all_pairs import (
    COST,
    MOVED,
    Moments,
    PairWorkspace,
    add_moments,
    find_least,
    measure_rows,
    pick_run,
    record_labels,
    record_pairs,
)
from steinhaus.core.soft.exp_log import LOWEST_EXPONENT, exp_above, log
from steinhaus.core.soft.placing import set_center
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import lane_sum, load, splat, store, where

# Squared distances that differ by less, for each column or in all, may be in the wrong order.
_ROUNDING, _UNDERFLOW = 2.0**-50, 1e-290


@subroutine
def _to_memberships(
    count: int, n_centers: int, m: float, batch: PairWorkspace, for_sums: bool
) -> float:
    """Turn the pairs into memberships or, for sums, into weight times their m-th powers.

    Needs `find_least`. Returns the rows' part of the objective.
    """
    cost = 0.0
    for slot in range(0, count, LANES):
        least = load(batch.least, slot, LANES)
        total = splat(0.0, LANES)
        for center in range(n_centers):
            distances = load(batch.pairs, (center, slot), LANES)
            terms = ratios = where(distances > least, least / distances, 1)
            if m != 2:
                terms = exp_above(log(ratios) * (1 / (m - 1)), LOWEST_EXPONENT / 2)
                terms = where(ratios > 0, terms, 0)
            total = total + terms
            store(batch.pairs, (center, slot), terms * ratios if for_sums else terms)
        factors = 1 / total
        if for_sums:
            powers = factors * factors if m == 2 else exp_above(log(total) * -m, LOWEST_EXPONENT)
            factors = powers * load(batch.weights, slot, LANES)
            cost += lane_sum(factors * total * least)
        for center in range(n_centers):
            store(batch.pairs, (center, slot), load(batch.pairs, (center, slot), LANES) * factors)
    return cost


def _add_dense(
    rows: Array, count: int, scale: float, points: Array, batch: PairWorkspace, moments: Moments
) -> None:
    add_moments(count, points, batch, moments, False)


def _add_sparse(
    rows: Csr, count: int, scale: float, points: Array, batch: PairWorkspace, moments: Moments
) -> None:
    """Add the stored entries alone, and keep their shares in `squares[center, 0, column]`."""
    for center in range(len(points)):
        for slot in range(count):
            row, share = batch.picked[slot], batch.pairs[center, slot]
            moments.weights[center] += share
            for entry in range(rows.indptr[row], rows.indptr[row + 1]):
                column = rows.indices[entry]
                offset = rows.data[entry] * scale - points[center, column]
                moments.sums[center, column] += share * offset
                moments.squares[center, 0, column] += share


@by_type
def _add_rows(rows: ArgumentType, *_: object) -> Function:
    return _add_dense if is_dense(rows) else _add_sparse


@kernel
def sum_memberships(
    rows: Array | Csr,
    start: int,
    stop: int,
    weights: Array,
    centers: Centers | SparseCenters,
    points: Array,
    m: float,
    batch: PairWorkspace,
    labels: Array,
    moments: Moments,
) -> None:
    """Add the rows to the moments, and bring their labels up to date."""
    for first in range(start, stop, len(batch.picked)):
        count = pick_run(first, stop, weights, batch)
        measure_rows(rows, count, centers, points, batch)
        find_least(count, len(points), batch)
        moments.totals[COST] += _to_memberships(count, len(points), m, batch, True)
        moments.totals[MOVED] += record_labels(first, count, batch, labels)
        _add_rows(rows, count, centers.frame.scale, points, batch, moments)


@kernel
def list_memberships(
    rows: Array | Csr,
    start: int,
    stop: int,
    weights: Array,
    centers: Centers | SparseCenters,
    points: Array,
    m: float,
    batch: PairWorkspace,
    memberships: Array,
    labels: Array,
) -> bool:
    """Fill the last two arrays; return whether rounding may have decided a dense row's label."""
    may_tie = False
    doubt = 1 + (points.shape[1] + 8) * _ROUNDING
    for first in range(start, stop, len(batch.picked)):
        count = pick_run(first, stop, weights, batch)
        measure_rows(rows, count, centers, points, batch)
        find_least(count, len(points), batch)
        for slot in range(0, count, LANES):
            limits = load(batch.least, slot, LANES) * doubt + _UNDERFLOW
            n_near = splat(0.0, LANES)
            for center in range(len(points)):
                n_near = where(
                    load(batch.pairs, (center, slot), LANES) > limits, n_near, n_near + 1
                )
            may_tie |= lane_sum(n_near) > LANES
        _to_memberships(count, len(points), m, batch, False)
        record_labels(first, count, batch, labels)
        record_pairs(first, count, batch, memberships)
    return may_tie


@kernel
def move_to_means(
    moments: Moments, centers: Centers | SparseCenters, means: Array, strides: Array
) -> tuple[float, float]:
    """Return the sum of the squared shifts, and what they save.

    `means` gets the new centres, and `strides` their ways from the last means, in the data's units.
    """
    scale = centers.frame.scale
    shift = saving = 0.0
    for center in range(len(means)):
        weight, sums, values = moments.weights[center], moments.sums[center], centers.values[center]
        mean, stride = means[center], strides[center]
        divisor = weight if weight > 0 else 1.0
        for column in range(np.uint64(len(mean))):
            old = np.float64(values[column])
            new = np.float64(values.dtype.type(old + sums[column] / divisor / scale))
            way = (new - old) * scale
            saving += way * (2 * sums[column] - weight * way)
            mean[column], stride[column] = new, new - mean[column]
        shift += set_center(mean, centers, center)
    return shift, saving


@kernel
def move_beyond(
    centers: Centers | SparseCenters, means: Array, strides: Array, momentum: float, point: Array
) -> None:
    for center in range(len(means)):
        for column in range(np.uint64(len(point))):
            point[column] = means[center, column] + momentum * strides[center, column]
        set_center(point, centers, center)
