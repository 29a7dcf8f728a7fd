"""Many small fits in one kernel, each with exact labels; see `kmeans.small.kernels`."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, arg-type"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import MAX_MAGNITUDE, Array
from steinhaus.core.layouts import Centers, Frame, Workspace
from steinhaus.core.means.sums import UNIT
from steinhaus.core.scoring.distance import dense_distance
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import list_all_centers, load_run
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import convert, load_first, splat, store
from steinhaus.kmeans.small.kernels import average, load_problem, seed_labels, sweep
from steinhaus.kmeans.small.layouts import Sweeps


class Problems(NamedTuple):
    """The problems' rows, one problem after another."""

    rows: Array  # C-contiguous float32 or float64
    weights: Array  # float64, or empty
    first_rows: Array  # [problem], and the number of all rows
    first_centers: Array  # likewise


class Results(NamedTuple):
    centers: Array
    labels: Array  # each problem's count from 0
    inertias: Array


@inline
def _fit_frame(rows: Array, origin: Array) -> float:
    """Put the origin on the scaled mean, and return the scale; 0 if a value is out of range."""
    n_rows, n_columns = rows.shape
    largest = total = 0.0
    for column in range(0, n_columns, WIDTH):
        sums = sizes = splat(0.0, WIDTH)
        for row in range(n_rows):
            values = convert(load_first(rows, (row, column), WIDTH, n_columns - column), np.float64)
            sums, sizes = sums + values, simd.maximum(simd.absolute(values), sizes)
        store(origin, column, convert(sums / n_rows, origin.dtype.type))
        largest, total = max(largest, simd.lane_max(sizes)), total + simd.lane_sum(sums)
    if not (largest <= MAX_MAGNITUDE and abs(total) < np.inf):
        return 0.0
    scale, limit = 1.0, 2.0**126 if rows.itemsize == 4 else 2.0**1000
    while 0 < largest * scale < UNIT / 2 and scale < limit:
        scale *= 2
    while largest * scale >= UNIT:
        scale /= 2
    for column in range(n_columns):
        origin[column] *= scale
    return scale


@inline
def _label_exactly(rows: Array, centers: Centers, state: Sweeps, work: Workspace) -> float:
    """Give each row its nearest centre, and return the cost."""
    n_centers, scale, cost = list_all_centers(centers, work), centers.frame.scale, 0.0
    for first in range(0, len(rows), len(work.picked)):
        count = load_run(rows, first, len(rows), centers, work)
        label_batch(rows, count, centers, n_centers, work)
        for row in range(first, first + count):
            label = state.labels[row] = work.labels[row - first]
            cost += state.weights[row] * dense_distance(rows, row, centers.values, label, scale)
    return cost


@kernel
def fit_problems(
    problems: Problems,
    chosen: Array,
    draws: Array,
    max_iter: int,
    tol: float,
    results: Results,
    spare: Centers,
    state: Sweeps,
    work: Workspace,
) -> None:
    """Fit the chosen problems, once for each `draws[run]`, and keep the lowest inertia.

    The inertia is left as it is if a value is out of range, or if the rounding of the scores may
    exceed the cost. `spare` has the arrays for the centres of the problem at hand.
    """
    for problem in chosen:
        first, stop = problems.first_rows[problem], problems.first_rows[problem + 1]
        rows, first_center = problems.rows[first:stop], problems.first_centers[problem]
        n_centers, origin = problems.first_centers[problem + 1] - first_center, spare.frame.origin
        frame = Frame(origin, _fit_frame(rows, origin), spare.frame.tolerance)
        if frame.scale == 0:
            continue
        centers = Centers(spare.values[:n_centers], spare.words, spare.terms, frame)
        unit, rounding = load_problem(rows, problems.weights[first:stop], centers, state)
        lowest = np.inf
        for run in range(len(draws)):
            seed_labels(rows, n_centers, draws[run], frame, state)
            cost = average(rows, centers, state)
            for _ in range(max_iter):
                gain = sweep(rows, centers, state)[0]
                if gain <= tol * cost:
                    break
                cost = max(cost - gain, 0.0)
            average(rows, centers, state)
            cost = _label_exactly(rows, centers, state, work)
            if cost < lowest:
                lowest = cost
                for row in range(len(rows)):
                    results.labels[first + row] = state.labels[row]
                for center in range(n_centers):
                    for column in range(rows.shape[1]):
                        value = centers.values[center, column]
                        results.centers[first_center + center, column] = value
        if lowest == 0 or lowest > rounding:
            results.inertias[problem] = lowest / frame.scale / frame.scale * unit
