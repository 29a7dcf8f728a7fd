"""Labels for rows of up to four columns, by differences in registers."""

import triton
import triton.language as tl

from steinhaus.core.cuda.kernels.jit import INF, SPAN, Kernel, load_double
from steinhaus.core.cuda.kernels.margins import margin_between

MOST_COLUMNS = 4


@triton.jit
def _coordinates(ptrs: tl.tensor, n_columns: tl.tensor) -> tuple[tl.tensor, ...]:
    """Load four columns, padded with zeros, which change no sum of squares."""
    widths = tl.zeros((SPAN,), tl.int32) + n_columns
    x, y = load_double(ptrs, widths > 0), load_double(ptrs + 1, widths > 1)
    return x, y, load_double(ptrs + 2, widths > 2), load_double(ptrs + 3, widths > 3)


@triton.jit
def _rank(
    distance: tl.tensor, center: tl.tensor, label: tl.tensor, best: tl.tensor, second: tl.tensor
) -> tuple[tl.tensor, ...]:
    is_nearer = distance < best
    second = tl.minimum(second, tl.maximum(best, distance))
    return tl.where(is_nearer, center, label), tl.minimum(best, distance), second


@triton.jit
def _rank_roughly(
    ptrs: tl.tensor, n_columns: tl.tensor, scale: tl.tensor, scaled: tl.tensor, k: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Rank in float32, against centres that are scaled and padded to four columns."""
    x, y, z, w = _coordinates(ptrs, n_columns)
    x, y = (x * scale).to(tl.float32), (y * scale).to(tl.float32)
    z, w = (z * scale).to(tl.float32), (w * scale).to(tl.float32)
    label, best = tl.zeros((SPAN,), tl.int32), tl.full((SPAN,), INF, tl.float32)
    second = best
    for center in tl.range(k, loop_unroll_factor=4):
        point = scaled + 4 * center
        dx, dy = x - tl.load(point), y - tl.load(point + 1)
        dz, dw = z - tl.load(point + 2), w - tl.load(point + 3)
        distance = tl.fma(dx, dx, tl.fma(dy, dy, tl.fma(dz, dz, dw * dw)))
        label, best, second = _rank(distance, center, label, best, second)
    return label, best, second


@triton.jit
def _rank_exactly(
    ptrs: tl.tensor, n_columns: tl.tensor, scale: tl.tensor, centers: tl.tensor, k: tl.tensor
) -> tuple[tl.tensor, ...]:
    x, y, z, w = _coordinates(ptrs, n_columns)
    label, best = tl.zeros((SPAN,), tl.int32), tl.full((SPAN,), INF, tl.float64)
    second = best
    for center in range(k):
        point = centers + n_columns * center
        dx = (x - tl.load(point)) * scale
        dy = (y - tl.load(point + 1, n_columns > 1, 0.0)) * scale
        dz = (z - tl.load(point + 2, n_columns > 2, 0.0)) * scale
        dw = (w - tl.load(point + 3, n_columns > 3, 0.0)) * scale
        distance = dx * dx + dy * dy + dz * dz + dw * dw
        label, best, second = _rank(distance, center, label, best, second)
    return label, best, second


@Kernel
def label_few_columns(
    rows: tl.tensor,
    n_columns: tl.int32,
    queue: tl.tensor,
    length: tl.tensor,
    centers: tl.tensor,
    scaled: tl.tensor,
    n_centers: tl.int32,
    is_single: tl.int32,
    frame_scale: tl.tensor,
    labels: tl.tensor,
    margins: tl.tensor,
    has_ties: tl.tensor,
) -> None:
    """Label the queued rows. Float32 ranks them if `is_single` says that it holds all values."""
    n_queued = tl.load(length)
    first = tl.program_id(0) * SPAN
    if first < n_queued:
        # Spare lanes repeat the last row.
        row = tl.load(queue + tl.minimum(first + tl.arange(0, SPAN), n_queued - 1))
        ptrs = rows + row.to(tl.int64) * n_columns
        scale = tl.load(frame_scale)
        label = tl.zeros((SPAN,), tl.int32)
        margin = tl.zeros((SPAN,), tl.float32)
        if is_single != 0:
            label, best, second = _rank_roughly(ptrs, n_columns, scale, scaled, n_centers)
            margin = margin_between(best, tl.sqrt(second))
        if tl.min(margin) <= 0:
            label, least, runner_up = _rank_exactly(ptrs, n_columns, scale, centers, n_centers)
            margin = margin_between(least.to(tl.float32), tl.sqrt(runner_up.to(tl.float32)))
            tl.store(has_ties, 1.0, tl.max((least == runner_up).to(tl.int32)) > 0)
        tl.store(labels + row, label)
        tl.store(margins + row, margin)
