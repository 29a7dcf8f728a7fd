"""Distances by float64 differences, and the magnitudes that set their scale."""

import triton
import triton.language as tl

from steinhaus.core.cuda.kernels.jit import INF, Kernel, load_double

#: Rows per program, where eight threads share a row.
DISTANCE_ROWS = tl.constexpr(16)
SCANNED_VALUES = tl.constexpr(2**14)
TABLE_SIDE = tl.constexpr(32)


@triton.jit
def exact_distances(
    ptrs: tl.tensor, others: tl.tensor, wanted: tl.tensor, n_columns: tl.tensor, scale: tl.tensor
) -> tl.tensor:
    """Return the bits of the CPU's `dense_distance`, for pairs of pointers to vectors."""
    lane = tl.arange(0, 8)[None, :]
    in_octets = n_columns // 8 * 8
    partials = tl.zeros((DISTANCE_ROWS, 8), tl.float64)
    for first in range(0, in_octets, 32):
        # Four octets' loads are in flight at once. Those past the end add zeros.
        for octet in tl.static_range(4):
            columns = first + 8 * octet + lane
            inside = wanted[:, None] & (columns < in_octets)
            values = load_double(ptrs[:, None] + columns, inside)
            diffs = (values - tl.load(others[:, None] + columns, inside, 0.0)) * scale
            partials += diffs * diffs
    fours = tl.sum(tl.reshape(partials, (DISTANCE_ROWS, 4, 2)), 2)
    total = tl.sum(tl.sum(tl.reshape(fours, (DISTANCE_ROWS, 2, 2)), 2), 1)
    for column in range(in_octets, n_columns):
        diff = (load_double(ptrs + column, wanted) - tl.load(others + column, wanted, 0.0)) * scale
        total += diff * diff
    return total


@Kernel
def distances_to_own(
    rows: tl.tensor,
    n_rows: tl.int32,
    n_columns: tl.int32,
    centers: tl.tensor,
    frame_scale: tl.tensor,
    labels: tl.tensor,
    distances: tl.tensor,
) -> None:
    """Fill `distances` with each row's squared distance to its centre."""
    row = tl.program_id(0).to(tl.int64) * DISTANCE_ROWS + tl.arange(0, DISTANCE_ROWS)
    inside = row < n_rows
    assigned = centers + tl.load(labels + row, inside, 0).to(tl.int64) * n_columns
    scale = tl.load(frame_scale)
    found = exact_distances(rows + row * n_columns, assigned, inside, n_columns, scale)
    tl.store(distances + row, found, inside)


@Kernel
def all_distances(
    rows: tl.tensor,
    n_rows: tl.int32,
    n_columns: tl.int32,
    centers: tl.tensor,
    n_centers: tl.int32,
    frame_scale: tl.tensor,
    distances: tl.tensor,
) -> None:
    """Fill `distances[row, center]`, unsquared and in the data's own units."""
    n_across = tl.cdiv(n_centers, TABLE_SIDE)
    row = (tl.program_id(0) // n_across).to(tl.int64) * TABLE_SIDE + tl.arange(0, TABLE_SIDE)
    center = (tl.program_id(0) % n_across).to(tl.int64) * TABLE_SIDE + tl.arange(0, TABLE_SIDE)
    is_row = row < n_rows
    is_center = center < n_centers
    scale = tl.load(frame_scale)
    total = tl.zeros((TABLE_SIDE, TABLE_SIDE), tl.float64)
    for column in range(n_columns):
        values = load_double(rows + row * n_columns + column, is_row) * scale
        others = tl.load(centers + center * n_columns + column, is_center, 0.0) * scale
        diffs = values[:, None] - others[None, :]
        total = tl.fma(diffs, diffs, total)
    found = (tl.sqrt(total) * (1.0 / scale)).to(distances.dtype.element_ty)
    places = distances + row[:, None] * n_centers + center[None, :]
    tl.store(places, found, is_row[:, None] & is_center[None, :])


@Kernel
def magnitudes(
    rows: tl.tensor, n_values: tl.int64, largest: tl.tensor, smallest: tl.tensor
) -> None:
    """Store each program's largest magnitude (NaN is infinite) and its smallest above zero."""
    places = tl.program_id(0).to(tl.int64) * SCANNED_VALUES + tl.arange(0, 2048)
    highs = tl.zeros((2048,), tl.float64)
    lows = highs + INF
    for first in range(0, SCANNED_VALUES, 2048):
        sizes = tl.abs(load_double(rows + places + first, places + first < n_values))
        highs = tl.maximum(highs, tl.where(sizes < INF, sizes, INF))
        lows = tl.minimum(lows, tl.where(sizes > 0, sizes, INF))
    tl.store(largest + tl.program_id(0), tl.max(highs))
    tl.store(smallest + tl.program_id(0), tl.min(lows))
