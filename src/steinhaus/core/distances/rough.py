"""Distances from float32 differences, which are twice as quick, with a bound on their errors."""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import run_spans
from steinhaus.core.distances.base import Distances, Filler, as_panels
from steinhaus.core.distances.kernels import MANHATTAN, SQUARED, TILE_ROWS, add_terms, finish
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import Vector, convert, load, splat, store_first

# Sums move to float64 after so many columns, which bounds their error however long the rows are.
_RUN = 64
_ROUNDING = 2.0**-24
# From exact rows, whose largest value is near 2^480, to ones whose squares add up in float32.
_SHRINK = 2.0**-424
_UNDERFLOW = 2.0**-60


class RoughDistances(Distances):
    """Among dense rows. `scale` and `unit` are as in `kernels.dense_distances`."""

    is_symmetric = True

    def __init__(self, rows: Array, n_threads: int, kind: int, scale: float, unit: float) -> None:
        rounded, sizes = np.empty(rows.shape, np.float32), np.empty(len(rows))
        # The middle of three rows in each column, so that no single outlier is the origin.
        one, two, three = rows[[0, len(rows) // 2, -1]].astype(np.float64) * scale
        origin = np.maximum(np.minimum(one, two), np.minimum(np.maximum(one, two), three))
        run_spans(
            lambda a, b, _: round_rows(rows[a:b], scale, origin, kind, rounded[a:b], sizes[a:b]),
            len(rows),
            20 * rows.size,
            n_threads,
        )
        super().__init__(read_only(rounded), rounded, n_threads, rows.shape[1] + 24)
        self.batch = 2 * self.batch if self.batch <= 128 else self.batch
        self.kind, self.unit = kind, unit / _SHRINK
        lengths = sizes if kind == MANHATTAN else np.sqrt(sizes)
        self._shifts = (_ROUNDING * lengths + _UNDERFLOW * rows.shape[1]) * self.unit

    def toward(self, targets: Array) -> Filler:
        panels = as_panels(self.rows, targets, 1.0, np.float32, LANES)
        return lambda rows, out: rough_distances(self.rows, rows, self.unit, panels, self.kind, out)

    def slack(self, cost: float, rows: Array, weights: Array) -> float:
        power = 2 if self.kind == SQUARED else 1
        shift = float((weights * self._shifts[rows] ** power).sum()) ** (1 / power)
        root = math.pow(cost, 1 / power) * (1 + 2 * (_RUN + 8) * _ROUNDING) + 5 * shift
        return root**power - cost


@kernel
def round_rows(
    rows: Array, scale: float, origin: Array, kind: int, rounded: Array, sizes: Array
) -> None:
    """Write the rows as seen from the origin, and their sums of squares or magnitudes."""
    n_columns = rows.shape[1]
    for row in range(len(rows)):
        totals = splat(0.0, WIDTH)
        for column in range(0, n_columns, WIDTH):
            count = n_columns - column
            values = convert(simd.load_first(rows, (row, column), WIDTH, count), np.float64)
            values = (values * scale - simd.load_first(origin, column, WIDTH, count)) * _SHRINK
            store_first(rounded, (row, column), convert(values, np.float32), count)
            totals = add_terms(totals, values, kind)
        sizes[row] = simd.lane_sum(totals)


@inline
def _sum_tile(
    rows: Array, tile: tuple[int, ...], panels: Array, panel: int, kind: int
) -> tuple[Vector, ...]:
    first = second = third = fourth = splat(0.0, LANES)
    for start in range(0, rows.shape[1], _RUN):
        one = two = three = four = splat(np.float32(0), LANES)
        for column in range(np.uint64(start), np.uint64(min(start + _RUN, rows.shape[1]))):
            targets = load(panels, (panel, column, 0), LANES)
            one = add_terms(one, targets - rows[tile[0], column], kind)
            two = add_terms(two, targets - rows[tile[1], column], kind)
            three = add_terms(three, targets - rows[tile[2], column], kind)
            four = add_terms(four, targets - rows[tile[3], column], kind)
        first, second = first + convert(one, np.float64), second + convert(two, np.float64)
        third, fourth = third + convert(three, np.float64), fourth + convert(four, np.float64)
    return first, second, third, fourth


@kernel
def rough_distances(
    rows: Array, picked: Array, unit: float, panels: Array, kind: int, out: Array
) -> None:
    last = len(picked) - 1
    for start in range(0, len(picked), TILE_ROWS):
        at = start, min(start + 1, last), min(start + 2, last), min(start + 3, last)
        tile = picked[at[0]], picked[at[1]], picked[at[2]], picked[at[3]]
        for panel in range(len(panels)):
            if kind == MANHATTAN:
                sums = _sum_tile(rows, tile, panels, panel, MANHATTAN)
            else:
                sums = _sum_tile(rows, tile, panels, panel, SQUARED)
            target = panel * LANES
            for place in range(TILE_ROWS):
                found = finish(sums[place], kind, unit)
                store_first(out, (at[place], target), found, out.shape[1] - target)
