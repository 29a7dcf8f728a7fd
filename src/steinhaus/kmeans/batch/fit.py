"""Spreading many problems over the threads."""

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, round_up
from steinhaus.base.threads import run_tasks, split
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import STRIDE, Centers, Frame, Workspace
from steinhaus.core.scoring.scores import tolerance_for
from steinhaus.core.scoring.workspace import NO_CODES, new_codes, new_workspace
from steinhaus.jit.cpu import WIDTH
from steinhaus.kmeans.base.parameters import DEFAULT_TOL, RunSettings
from steinhaus.kmeans.batch.kernels import Problems, Results, fit_problems
from steinhaus.kmeans.effort import fit_with_effort
from steinhaus.kmeans.seeding.starts import greedy_plusplus
from steinhaus.kmeans.small.layouts import Sweeps, new_sweeps

#: In one pass over a problem. From here on, training in a few passes is sooner done.
LARGE_WORK = 1e8
_USUAL_PASSES = 30


def pass_work(n_rows: Array, n_centers: Array, n_columns: int) -> Array:
    work: Array = n_rows * (n_centers + float(tuning.LOAD_WORK)) * (n_columns + 8)
    return work


def _new_scratch(n_rows: int, n_centers: int, like: Array) -> tuple[Centers, Sweeps, Workspace]:
    n_columns, n_words = like.shape[1], round_up(like.shape[1], WIDTH)
    frame = Frame(aligned_zeros((n_words,), like.dtype), 1.0, tolerance_for(n_columns))
    values = aligned_zeros((n_centers, n_columns), like.dtype)
    centers = Centers(values, *new_codes(n_centers, n_words, np.float32), frame)
    state = new_sweeps(n_rows, n_centers, n_columns)
    return centers, state, new_workspace(n_centers, n_words, NO_CODES)


def fit_batch(
    rows: Array,
    weights: Array | None,
    sizes: Array,
    n_centers: Array,
    rng: np.random.Generator,
    n_threads: int,
    n_runs: int = 1,
    max_iter: int = 300,
    tol: float = DEFAULT_TOL,
) -> Results:
    """Cluster each run of `sizes[i]` rows into `n_centers[i]` clusters.

    Each problem needs as many rows, and some weight. All share their random numbers, so that a
    result does not depend on the other problems.
    """
    first_rows, first_centers = (np.append(0, np.cumsum(each)) for each in (sizes, n_centers))
    given = np.empty(0) if weights is None else np.ascontiguousarray(weights)
    problems = Problems(rows, given, first_rows, first_centers)
    results = Results(
        np.empty((first_centers[-1], rows.shape[1]), rows.dtype),
        np.empty(len(rows), np.int32),
        np.full(len(sizes), np.nan),
    )
    small_seed, large_seed = rng.integers(2**63, size=2)
    work = pass_work(sizes, n_centers, rows.shape[1])
    if len(small := np.flatnonzero(work < LARGE_WORK)):
        most_rows, most_centers = int(sizes[small].max()), int(n_centers[small].max())
        draws = np.random.default_rng(small_seed).random((most_centers, n_runs, STRIDE))
        settings = draws.swapaxes(0, 1).copy(), max_iter, tol
        scratch = PerThread(lambda: _new_scratch(most_rows, most_centers, rows))
        ends = np.cumsum(work[small])
        spans = split(int(ends[-1]), _USUAL_PASSES * n_runs * ends[-1], n_threads)
        tasks = np.split(small, np.unique(ends.searchsorted(spans[1:-1])))
        run_tasks(
            lambda task, thread: fit_problems(
                problems, tasks[task], *settings, results, *scratch[thread]
            ),
            len(tasks),
            n_threads,
        )
    # What is left is large, too much for float32 scores, or refused by `Dataset`.
    for problem in np.flatnonzero(~np.isfinite(results.inertias)):
        span = slice(*first_rows[problem : problem + 2])
        data = Dataset(rows[span], None if weights is None else given[span], n_threads=n_threads)
        count, own_rng = int(n_centers[problem]), np.random.default_rng(large_seed)
        starts = (greedy_plusplus(data, count, own_rng) for _ in range(n_runs))
        run = RunSettings(count, n_runs, max_iter, tol, own_rng)
        solution = fit_with_effort(data, run, "normal", starts).solution
        slots = slice(*first_centers[problem : problem + 2])
        results.centers[slots], results.labels[span] = solution.export(renumber=False)
        results.inertias[problem] = data.true_cost(solution.cost)
    return results
