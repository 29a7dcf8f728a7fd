"""Fitting a range of k, each from its neighbours' solutions."""

import itertools
from collections.abc import Sequence

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_tasks
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.restarts import side_by_side
from steinhaus.core.sampling.rare_groups import draw_by_cluster
from steinhaus.kmeans.fit import Fit, fit_from_starts
from steinhaus.kmeans.search.effort import improve_fit
from steinhaus.kmeans.search.resizing import grown, shrunk
from steinhaus.kmeans.seeding.kmeans_plusplus import seed_plusplus
from steinhaus.kmeans.seeding.starts import Start, greedy_plusplus
from steinhaus.kmeans.swaps.state import searches_at_once

_LEAST_ROWS, _ROWS_PER_CLUSTER = 20_000, 200
# A solution with k further away than this is no better a start than fresh seeding.
_LONGEST_STEP = 5


def _grow(data: Dataset, ks: Sequence[int], rng: np.random.Generator) -> dict[int, Fit]:
    """Run the loop for each k, from the solution before it."""
    fits: dict[int, Fit] = {}
    for smaller, k in zip([-_LONGEST_STEP, *ks], ks, strict=False):
        if k - smaller <= _LONGEST_STEP:
            start = grown(fits[smaller].solution, k, rng)
        else:
            start = greedy_plusplus(data, k, rng)
        fit = fit_from_starts([start])
        if np.count_nonzero(fit.solution.weights) < k:
            break
        fits[k] = fit
    return fits


def _searched(data: Dataset, fits: dict[int, Fit], rng: np.random.Generator) -> dict[int, Fit]:
    """Search from all the fits side by side, as one search takes one thread."""
    # The largest ks take longest, so they go first.
    ks, seeds = list(reversed(fits)), rng.integers(2**63, size=len(fits))

    def search(index: int, _: int) -> Fit:
        return improve_fit(fits[ks[index]], "normal", np.random.default_rng(seeds[index]))

    return fits | dict(zip(ks, run_tasks(search, len(ks), searches_at_once(data)), strict=True))


def sweep(data: Dataset, ks: Sequence[int], rng: np.random.Generator) -> dict[int, Fit]:
    """Return a fit for each of the rising ks, as far as the data has that many distinct rows."""
    fits = _searched(data, _grow(data, ks, rng), rng)
    for smaller, k in itertools.pairwise(fits):
        # A search may have taken the smaller k below the larger, which more centres can undo.
        if fits[smaller].solution.beats(fits[k].solution):
            fits[k] = fit_from_starts([grown(fits[smaller].solution, k, rng)])
    for larger, k in itertools.pairwise(reversed(fits)):
        if k > 1 and larger - k <= _LONGEST_STEP:
            rival = fit_from_starts([shrunk(fits[larger].solution, k)])
            if rival.solution.beats(fits[k].solution):
                fits[k] = rival
    return fits


def draw_weighted_sample(
    data: Dataset, largest_k: int, rng: np.random.Generator
) -> tuple[Array | slice, Dataset]:
    """Return the rows on which to look for starts: all, or a weighted sample of very many."""
    size = max(_LEAST_ROWS, _ROWS_PER_CLUSTER * largest_k)
    if data.n_rows <= 2 * size:
        return slice(None), data
    # Seeding gives a far group a centre of its own, however few rows it has.
    strata = seed_plusplus(data, 2 * largest_k, rng, n_trials=1).labels
    rows, weights = draw_by_cluster(strata, data.given_weights, size, rng)
    return rows, Dataset(data.matrix[rows], weights, n_threads=data.n_threads)


def finish_on(data: Dataset, fits: dict[int, Fit]) -> dict[int, Fit]:
    """Run fits to the sample on until they have converged on all rows."""
    if fits[1].solution.centers.data is data:
        return fits
    starts = (Start(CenterSet.at(data, fit.solution.centers.values)) for fit in fits.values())
    runs = side_by_side(lambda start: fit_from_starts([start]), starts, lambda _: (data, max(fits)))
    return dict(zip(fits, runs, strict=True))
