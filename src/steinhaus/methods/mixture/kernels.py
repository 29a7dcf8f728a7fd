"""The densities of a Gaussian mixture, and the sums from which its next parameters follow."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Csr
from steinhaus.core.soft.all_pairs import (
    COST,
    MOVED,
    QUAD,
    Moments,
    PairWorkspace,
    add_moments,
    find_least,
    in_lanes,
    load_columns,
    measure_columns,
    pick_run,
    record_labels,
    record_pairs,
)
from steinhaus.core.soft.exp_log import LOWEST_EXPONENT, exp_above, log
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import (
    Vector,
    lane_sum,
    load,
    load_first,
    minimum,
    multiply_add,
    splat,
    store,
    where,
)

# Shares below exp of this change no sum, and leaving them out saves most outer products.
_NEGLIGIBLE = -50.0
# Stands in for a squared distance that overflows.
_FARTHEST = 1e300
# Up to this many columns, a row would fill too few lanes.
_FEW_COLUMNS = 6


class Gaussians(NamedTuple):
    """Components, as the kernels take them.

    `factors` whitens the differences from a mean. It is [component, column] for variances, or
    [component, QUAD of outputs, column, output] for triangular matrices, one or one each.
    """

    means: Array
    factors: Array
    penalties: Array  # minus the log of weight times density at the mean
    whitened_means: Array  # if not empty: less the first mean, times the one matrix of factors


class MixtureWorkspace(NamedTuple):
    """What a thread needs beside its batch for covariance matrices."""

    lanes: Array  # [column, lane]: differences from a mean
    whitened: Array  # [column, slot]: like `Gaussians.whitened_means`
    rows: Array  # [slot, column]
    offsets: Array  # [member, column]: of the rows that have a share in a component
    weighted_offsets: Array  # the same, times their shares


@inline
def _multiply(left: Array, first: int, right: Array, at: int, length: int) -> tuple[Vector, ...]:
    """Return QUAD rows from `first` by WIDTH from `at` of left[:length].T @ right[:length]."""
    a = b = c = d = splat(0.0, WIDTH)
    for term in range(length):
        values = load(right, (term, at), WIDTH)
        a = multiply_add(values, left[term, np.uint64(first)], a)
        b = multiply_add(values, left[term, np.uint64(first + 1)], b)
        c = multiply_add(values, left[term, np.uint64(first + 2)], c)
        d = multiply_add(values, left[term, np.uint64(first + 3)], d)
    return a, b, c, d


def _measure_by_matrices(
    count: int, model: Gaussians, batch: PairWorkspace, scratch: MixtureWorkspace
) -> None:
    means = model.means
    is_shared = len(model.whitened_means) > 0
    n_columns = means.shape[1]
    for component in range(1 if is_shared else len(means)):
        panels = model.factors[component % len(model.factors)]
        for slot in range(0, in_lanes(count), WIDTH):
            for column in range(n_columns):
                values = load(batch.columns, (column, slot), WIDTH)
                store(scratch.lanes, (column, 0), values - means[component, column])
            total = splat(0.0, WIDTH)
            for panel in range(len(panels)):
                length = min(QUAD * (panel + 1), n_columns)
                a, b, c, d = _multiply(panels[panel], 0, scratch.lanes, 0, length)
                total = multiply_add(a, a, multiply_add(b, b, total))
                total = multiply_add(c, c, multiply_add(d, d, total))
                if is_shared:
                    store(scratch.whitened, (QUAD * panel, slot), a)
                    store(scratch.whitened, (QUAD * panel + 1, slot), b)
                    store(scratch.whitened, (QUAD * panel + 2, slot), c)
                    store(scratch.whitened, (QUAD * panel + 3, slot), d)
            store(batch.pairs, (component, slot), total)
    if is_shared:
        measure_columns(count, scratch.whitened, model.whitened_means, None, batch.pairs)


def _measure_by_variances(
    count: int, model: Gaussians, batch: PairWorkspace, scratch: MixtureWorkspace
) -> None:
    measure_columns(count, batch.columns, model.means, model.factors, batch.pairs)


@by_type
def _measure(count: object, model: ArgumentType, *_: object) -> Function:
    """Set the pairs to squared Mahalanobis distances."""
    has_variances = model[Gaussians._fields.index("factors")].ndim == 2
    return _measure_by_variances if has_variances else _measure_by_matrices


@subroutine
def _to_responsibilities(
    count: int, model: Gaussians, floor: float, batch: PairWorkspace, scratch: MixtureWorkspace
) -> None:
    """Set the pairs to weight times probability, and `least` to minus the rows' log densities."""
    n_components = len(model.means)
    pairs = batch.pairs
    _measure(count, model, batch, scratch)
    for component in range(n_components):
        for slot in range(0, count, LANES):
            distances = minimum(load(pairs, (component, slot), LANES), _FARTHEST)
            store(pairs, (component, slot), distances * 0.5 + model.penalties[component])
    find_least(count, n_components, batch)
    for slot in range(0, count, LANES):
        least = load(batch.least, slot, LANES)
        total = splat(0.0, LANES)
        for component in range(n_components):
            terms = exp_above(least - load(pairs, (component, slot), LANES), floor)
            store(pairs, (component, slot), terms)
            total = total + terms
        store(batch.least, slot, least - log(total))
        factors = load(batch.weights, slot, LANES) / total
        for component in range(n_components):
            store(pairs, (component, slot), load(pairs, (component, slot), LANES) * factors)


@inline
def _add_to(matrix: Array, row: int, column: int, values: Vector) -> None:
    store(matrix, (row, column), load(matrix, (row, column), WIDTH) + values)


@subroutine
def _add_products_by_column(
    count: int, origins: Array, batch: PairWorkspace, squares: Array
) -> None:
    for component in range(len(origins)):
        origin = origins[component]
        for left in range(len(origin)):
            for right in range(left, len(origin)):
                total = splat(0.0, LANES)
                for slot in range(0, count, LANES):
                    offsets = load(batch.columns, (left, slot), LANES) - origin[left]
                    weighted = offsets * load(batch.pairs, (component, slot), LANES)
                    others = load(batch.columns, (right, slot), LANES) - origin[right]
                    total = multiply_add(weighted, others, total)
                squares[component % len(squares), left, right] += lane_sum(total)


def _add_outer_products(
    count: int,
    factors: Array,
    origins: Array,
    batch: PairWorkspace,
    scratch: MixtureWorkspace,
    moments: Moments,
) -> None:
    """Fill at least the upper triangles of `moments.squares`."""
    add_moments(count, origins, batch, moments, False)
    n_columns = origins.shape[1]
    if n_columns <= _FEW_COLUMNS:
        _add_products_by_column(count, origins, batch, moments.squares)
        return
    for column in range(n_columns):
        for slot in range(count):
            scratch.rows[slot, column] = batch.columns[column, slot]
    for component in range(len(origins)):
        n_members = 0
        for slot in range(count):
            share = batch.pairs[component, slot]
            # Written before it is known to count, as the branch could not be predicted.
            batch.picked[n_members] = slot
            n_members += share > 0
        for at in range(0, n_columns, WIDTH):
            origin = load_first(origins, (component, at), WIDTH, n_columns - at)
            for member in range(n_members):
                place = np.uint32(batch.picked[member])
                offsets = load(scratch.rows, (place, at), WIDTH) - origin
                store(scratch.offsets, (member, at), offsets)
                store(
                    scratch.weighted_offsets, (member, at), offsets * batch.pairs[component, place]
                )
        squares = moments.squares[component % len(moments.squares)]
        for at in range(0, n_columns if n_members else 0, WIDTH):
            for first in range(0, min(at + WIDTH, n_columns), QUAD):
                a, b, c, d = _multiply(
                    scratch.weighted_offsets, first, scratch.offsets, at, n_members
                )
                _add_to(squares, first, at, a)
                _add_to(squares, first + 1, at, b)
                _add_to(squares, first + 2, at, c)
                _add_to(squares, first + 3, at, d)


def _add_squares(
    count: int,
    factors: Array,
    origins: Array,
    batch: PairWorkspace,
    scratch: MixtureWorkspace,
    moments: Moments,
) -> None:
    add_moments(count, origins, batch, moments, True)


@by_type
def _add_rows(count: object, factors: ArgumentType, *_: object) -> Function:
    return _add_squares if factors.ndim == 2 else _add_outer_products


@kernel
def sum_responsibilities(
    rows: Array | Csr,
    start: int,
    stop: int,
    weights: Array,
    model: Gaussians,
    origins: Array,
    batch: PairWorkspace,
    scratch: MixtureWorkspace,
    labels: Array,
    moments: Moments,
) -> None:
    """Add the rows to the moments about `origins`, and bring their labels up to date.

    Under a model without components, each row belongs wholly to the label that it has.
    """
    for first in range(start, stop, len(batch.picked)):
        count = pick_run(first, stop, weights, batch)
        load_columns(rows, count, 1.0, batch)
        if len(model.means):
            _to_responsibilities(count, model, _NEGLIGIBLE, batch, scratch)
            moments.totals[MOVED] += record_labels(first, count, batch, labels)
            for slot in range(0, count, LANES):
                costs = load(batch.least, slot, LANES) * load(batch.weights, slot, LANES)
                moments.totals[COST] += lane_sum(costs)
        else:
            for slot in range(0, count, LANES):
                given = load_first(labels, first + slot, LANES, count - slot)
                for component in range(len(origins)):
                    shares = where(given == component, load(batch.weights, slot, LANES), 0)
                    store(batch.pairs, (component, slot), shares)
        _add_rows(count, model.factors, origins, batch, scratch, moments)


@kernel
def describe_rows(
    rows: Array | Csr,
    start: int,
    stop: int,
    ones: Array,
    model: Gaussians,
    batch: PairWorkspace,
    scratch: MixtureWorkspace,
    labels: Array,
    log_densities: Array,
    probabilities: Array,
) -> None:
    """Fill the last three arrays. `probabilities` may have no columns."""
    for first in range(start, stop, len(batch.picked)):
        count = pick_run(first, stop, ones, batch)
        load_columns(rows, count, 1.0, batch)
        _to_responsibilities(count, model, LOWEST_EXPONENT, batch, scratch)
        record_labels(first, count, batch, labels)
        record_pairs(first, count, batch, probabilities)
        for slot in range(count):
            log_densities[first + slot] = -batch.least[slot]
