"""Fitting a range of k, each from its neighbours' solutions."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_tasks
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.partition import Partition
from steinhaus.core.restarts import side_by_side
from steinhaus.core.sampling.rare_groups import draw_by_cluster
from steinhaus.kmeans.base.parameters import DEFAULT_TOL
from steinhaus.kmeans.fit import Fit, Solution, fit_from_starts
from steinhaus.kmeans.search.effort import LEAST_ITERATIONS, improve_fit
from steinhaus.kmeans.search.resizing import grown, shrunk
from steinhaus.kmeans.seeding.kmeans_plusplus import seed_plusplus
from steinhaus.kmeans.seeding.starts import Start, greedy_plusplus
from steinhaus.kmeans.swaps.state import searches_at_once
from steinhaus.selection.ladder import climb_down
from steinhaus.selection.score import with_neighbors

_LEAST_ROWS, _ROWS_PER_CLUSTER = 20_000, 200
# A solution with k further away than this is no better a start than fresh seeding.
_LONGEST_STEP = 5
# With fewer rows and clusters, further runs in the ladder's kernel do what a search would, sooner.
_SEARCHED_ROWS, _SEARCHED_K, _FURTHER_RUNS = 2000, 16, 1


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


class Sweep(NamedTuple):
    """The fits, and what the gap statistic needs to treat its references as the data was."""

    fits: dict[int, Fit]
    shares: dict[int, float]  # of the variance, left within the clusters
    is_ladder: bool


def sweep(data: Dataset, ks: Sequence[int], rng: np.random.Generator) -> Sweep:
    """Return a fit for each of the rising ks, as far as the data has that many distinct rows."""
    is_small = data.n_rows < _SEARCHED_ROWS and ks[-1] < _SEARCHED_K
    if (ladder := climb_down(data, ks, rng, _FURTHER_RUNS * is_small)) is None:
        return _up_and_down(data, ks, rng)
    fits = {k: _settled(data, k, labels) for k, labels in zip(ks, ladder.labels, strict=True)}
    fits = _in_order(fits if is_small else _searched(data, fits, rng), rng)
    return Sweep(fits, dict(zip(ks, ladder.shares.tolist(), strict=True)), True)


def _in_order(fits: dict[int, Fit], rng: np.random.Generator) -> dict[int, Fit]:
    """Where a smaller k has a lower cost than the next, let that start from it."""
    for smaller, k in itertools.pairwise(fits):
        if fits[smaller].solution.beats(fits[k].solution):
            fits[k] = fit_from_starts([grown(fits[smaller].solution, k, rng)])
    return fits


def _up_and_down(data: Dataset, ks: Sequence[int], rng: np.random.Generator) -> Sweep:
    fits = _in_order(_searched(data, _grow(data, ks, rng), rng), rng)
    for larger, k in itertools.pairwise(reversed(fits)):
        if k > 1 and larger - k <= _LONGEST_STEP:
            rival = fit_from_starts([shrunk(fits[larger].solution, k)])
            if rival.solution.beats(fits[k].solution):
                fits[k] = rival
    total = fits[1].solution.cost or 1
    return Sweep(fits, {k: fit.solution.cost / total for k, fit in fits.items()}, False)


def _settled(data: Dataset, k: int, labels: Array) -> Fit:
    """Return the exact fit that these labels lead to."""
    partition = Partition.of_labels(CenterSet(data, k), "lloyd", labels)
    run = run_lloyd(partition, LEAST_ITERATIONS, DEFAULT_TOL)
    return Fit(Solution.of(partition), run, partition.method)


def shares_like(
    other: Sweep, data: Dataset, ks: Sequence[int], rng: np.random.Generator
) -> list[float]:
    """Return the `shares` of these rows, found as those of the other sweep were.

    With many columns a search gains much even on noise, so both sides get it or neither does.
    """
    every = [k for k in with_neighbors(list(ks)) if k <= data.n_rows]
    if other.is_ladder and (ladder := climb_down(data, every, rng)) is not None:
        return ladder.shares[: len(ks)].tolist()
    shares = _up_and_down(data, ks, rng).shares
    return [shares.get(k, 0.0) for k in ks]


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
