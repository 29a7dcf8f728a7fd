"""The limbs of `core.means.sums` as int64, whose atomic sums are the same in any order.

A limb counts units of its last place. The cuts and the division are those of the CPU, and so are
the centres' bits.
"""

import triton
import triton.language as tl

from steinhaus.core.cuda.kernels.jit import SPAN, Kernel, load_double
from steinhaus.core.means.sums import UNIT as _UNIT

UNIT = tl.constexpr(_UNIT)
MOVED_CENTERS = tl.constexpr(4)
_MOVED_COLUMNS = tl.constexpr(64)
_TALLIED_VALUES = tl.constexpr(512)
_ROUNDER_PER_UNIT = tl.constexpr(1.5 * 2**52)


@triton.jit
def _halves(value: tl.tensor) -> tuple[tl.tensor, ...]:
    lifted = value * 2.0**27 + value
    high = lifted - (lifted - value)
    return high, value - high


@triton.jit
def _two_product(left: tl.tensor, right: tl.tensor) -> tuple[tl.tensor, ...]:
    """Return a product and its rounding error (Dekker, 1971), as the interpreter has no FMA."""
    product = left * right
    left_high, left_low = _halves(left)
    right_high, right_low = _halves(right)
    error = left_high * right_high - product + left_high * right_low + left_low * right_high
    return product, error + left_low * right_low


@triton.jit
def _cut(values: tl.tensor, rounder: tl.tensor) -> tuple[tl.tensor, ...]:
    """Return the values in whole units of the rounder's last place, and what is left of them."""
    lifted = values + rounder
    units = lifted.to(tl.int64, bitcast=True) - rounder.to(tl.int64, bitcast=True)
    return units, values - (lifted - rounder)


@Kernel
def tally_moves(
    rows: tl.tensor,
    n_rows: tl.int32,
    n_columns: tl.int32,
    weights: tl.tensor,
    centers: tl.tensor,
    n_centers: tl.int32,
    frame_scale: tl.tensor,
    labels: tl.tensor,
    tallied: tl.tensor,
    movers: tl.tensor,
    limbs: tl.tensor,
    n_copies: tl.int32,
    rounders: tl.tensor,
    n_limbs: tl.int32,
    changes: tl.tensor,
    COLUMNS: tl.constexpr,
    IS_WEIGHTED: tl.constexpr,
) -> None:
    """Move each row from the sums of `tallied[row]`, if any, to those of `labels[row]`.

    Sets `changes[span]` to the change in cost and the number of rows of positive weight that moved.
    """
    ROWS: tl.constexpr = _TALLIED_VALUES // COLUMNS
    span = tl.program_id(0)
    spanned = span * SPAN + tl.arange(0, SPAN)
    latest = tl.load(labels + spanned, spanned < n_rows, 0)
    changed = latest != tl.load(tallied + spanned, spanned < n_rows, 0)
    flags = changed.to(tl.int32)
    if IS_WEIGHTED:
        flags = (tl.load(weights + spanned, changed, 0.0) > 0).to(tl.int32)
    n_moved = tl.sum(flags)
    tl.store(movers + span * SPAN + tl.cumsum(flags, 0) - 1, spanned, flags > 0)
    tl.debug_barrier()

    scale = tl.load(frame_scale)
    limb_size = n_columns.to(tl.int64) + 1
    copy_start = limbs + (span % n_copies).to(tl.int64) * n_centers * n_limbs * limb_size
    cost_changes = tl.zeros((ROWS, COLUMNS), tl.float64)
    for first in range(0, n_moved, ROWS):
        at = first + tl.arange(0, ROWS)[:, None]
        joins = at < n_moved
        row = tl.load(movers + span * SPAN + at, joins, 0).to(tl.int64)
        new = tl.load(labels + row, joins, 0).to(tl.int64)
        old = tl.load(tallied + row, joins, -1).to(tl.int64)
        leaves = old >= 0
        if IS_WEIGHTED:
            weight = tl.load(weights + row, joins, 0.0)
        for column in range(0, n_columns + 1, COLUMNS):
            columns = column + tl.arange(0, COLUMNS)[None, :]
            inside = columns < n_columns
            values = load_double(rows + row * n_columns + columns, joins & inside) * scale
            current = tl.load(centers + new * n_columns + columns, joins & inside, 0.0) * scale
            diffs = values - current
            former = tl.load(centers + old * n_columns + columns, leaves & inside, 0.0) * scale
            old_diffs = tl.where(leaves, values - former, 0.0)
            change = diffs * diffs - old_diffs * old_diffs
            # A row's weight is summed as a column that holds UNIT.
            values = tl.where(joins & (columns == n_columns), UNIT, values)
            if IS_WEIGHTED:
                values, errors = _two_product(values, weight)
                change *= weight
            cost_changes += change
            for limb in range(n_limbs):
                rounder = tl.load(rounders + limb)
                units, values = _cut(values, rounder)
                if IS_WEIGHTED:
                    more, errors = _cut(errors, rounder)
                    units += more
                places = copy_start + limb * limb_size + columns
                tl.atomic_add(places + new * n_limbs * limb_size, units, units != 0, sem="relaxed")
                is_due = leaves & (units != 0)
                tl.atomic_add(places + old * n_limbs * limb_size, -units, is_due, sem="relaxed")
    tl.store(changes + 2 * span, tl.sum(tl.sum(cost_changes, 1)))
    tl.store(changes + 2 * span + 1, n_moved.to(tl.float64))
    tl.debug_barrier()
    tl.store(tallied + spanned, latest, changed)


@triton.jit
def _total(
    places: tl.tensor,
    inside: tl.tensor,
    limb_size: tl.tensor,
    rounders: tl.tensor,
    n_limbs: tl.tensor,
) -> tuple[tl.tensor, ...]:
    """Return the sum of the limbs as a rounded value and what that misses (Knuth's two-sum)."""
    total = tl.zeros(places.shape, tl.float64)
    missed = total
    for limb in range(n_limbs):
        unit = tl.load(rounders + limb) / _ROUNDER_PER_UNIT
        part = tl.load(places + limb * limb_size, inside, 0).to(tl.float64) * unit
        rounded = total + part
        absorbed = rounded - total
        missed += (total - (rounded - absorbed)) + (part - absorbed)
        total = rounded
    return total, missed


@Kernel
def find_means(
    limbs: tl.tensor,
    rounders: tl.tensor,
    n_limbs: tl.int32,
    centers: tl.tensor,
    n_centers: tl.int32,
    n_columns: tl.int32,
    frame_scale: tl.tensor,
    is_single: tl.int32,
    on_sphere: tl.int32,
    means: tl.tensor,
    moves: tl.tensor,
) -> None:
    """Write each cluster's mean, or its centre if it is empty. `is_single` rounds it to float32.

    The three rows of `moves` get the squared shifts, the savings in cost, and the weights.
    """
    center = tl.program_id(0).to(tl.int64) * MOVED_CENTERS + tl.arange(0, MOVED_CENTERS)[:, None]
    is_center = center < n_centers
    scale = tl.load(frame_scale)
    limb_size = n_columns + 1
    sums = limbs + center * n_limbs * limb_size
    lanes = tl.arange(0, _MOVED_COLUMNS)[None, :]
    weight, weight_missed = _total(sums + n_columns, is_center, limb_size, rounders, n_limbs)
    weight, weight_missed = weight / UNIT, weight_missed / UNIT
    tl.store(moves + 2 * n_centers + center, weight + weight_missed, is_center)

    shifts = tl.zeros((MOVED_CENTERS, _MOVED_COLUMNS), tl.float64)
    savings = shifts
    if on_sphere != 0:
        squares = shifts
        for column in range(0, n_columns, _MOVED_COLUMNS):
            inside = is_center & (column + lanes < n_columns)
            total, missed = _total(sums + column + lanes, inside, limb_size, rounders, n_limbs)
            squares += total * total
        weight = tl.sqrt(tl.sum(squares, 1, keep_dims=True)) / scale
        weight_missed = tl.zeros_like(weight)

    has_rows = weight > 0
    per_weight = 1.0 / tl.where(has_rows, weight, 1.0)
    for column in range(0, n_columns, _MOVED_COLUMNS):
        inside = is_center & (column + lanes < n_columns)
        total, missed = _total(sums + column + lanes, inside, limb_size, rounders, n_limbs)
        mean = total * per_weight
        # A second division step makes the mean of equal rows that very row.
        product, error = _two_product(mean, weight)
        rest = (total - product - error + missed - mean * weight_missed) * per_weight
        rounded = (mean + rest) * (1.0 / scale)
        if is_single != 0:
            rounded = rounded.to(tl.float32).to(tl.float64)
        stored = tl.load(centers + center * n_columns + column + lanes, inside, 0.0)
        rounded = tl.where(has_rows, rounded, stored)
        tl.store(means + center * n_columns + column + lanes, rounded, inside)
        old, new = stored * scale, rounded * scale
        shifts += (new - old) * (new - old)
        savings += (new - old) * ((mean - old + rest) + (mean - new + rest))
    tl.store(moves + center, tl.sum(shifts, 1, keep_dims=True), is_center)
    tl.store(moves + n_centers + center, tl.sum(savings, 1, keep_dims=True) * weight, is_center)
