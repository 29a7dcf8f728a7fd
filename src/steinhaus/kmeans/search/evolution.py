"""The long search: a population of local optima that are recombined and searched again.

Gribel and Vidal, "HG-means: a scalable hybrid genetic algorithm for minimum sum-of-squares
clustering", Pattern Recognition 88, 2019.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_tasks
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import distance_matrix, nearest_centers
from steinhaus.kmeans.seeding.starts import greedy_plusplus
from steinhaus.kmeans.swaps.search import normal_budget, search_swaps
from steinhaus.kmeans.swaps.state import searches_at_once

_POPULATION = 40
_OFFSPRING = 8
_STALE_GENERATIONS = 30
_NORMAL_BUDGETS = 60
_LEAST_BUDGET, _LEAST_MEMBER_BUDGET = 2e10, 7e7
_FAILURES_PER_CENTER = 0.5
_SAME = 1e-6
# Matching takes cubic time. Past this many centres, each meets its nearest in the other parent.
_MOST_MATCHED = 2000


class _Member(NamedTuple):
    cost: float
    centers: Array
    work: float


def _recombine(first: Array, second: Array, rng: np.random.Generator) -> Array:
    """Pair the parents' centres, and take the second's in a region or at random."""
    others = CenterSet.at(Dataset(first, n_threads=1, also_cover=second), second)
    home = int(rng.integers(len(first)))
    around = CenterSet.at(others.data, first[home : home + 1])
    order = distance_matrix(around)[:, 0].argsort(kind="stable")
    if len(first) <= _MOST_MATCHED:
        distances = distance_matrix(others).astype(np.float64)
        mates = linear_sum_assignment((distances * others.data.frame.scale) ** 2)[1]
    else:
        mates = nearest_centers(others)
    if rng.random() < 0.25:
        rng.shuffle(order)
    taken = order[: int(rng.uniform(0.2, 0.8) * len(first)) + 1]
    child = first.copy()
    child[taken] = second[mates[taken]]
    return child


def _fittest(members: list[_Member]) -> list[_Member]:
    ranked = sorted(members, key=lambda member: member.cost)
    # Equal costs mean equal solutions, which would crowd out the others.
    distinct = [b for a, b in itertools.pairwise(ranked) if b.cost > a.cost * (1 + _SAME)]
    return [ranked[0], *distinct[: _POPULATION - 1]]


def _member_budget(centers: CenterSet) -> float:
    return max(normal_budget(centers.data, len(centers)), _LEAST_MEMBER_BUDGET)


def _improve(start: CenterSet, labels: Array, rng: np.random.Generator) -> _Member:
    budget = _member_budget(start)
    search = search_swaps(start, labels, rng, budget, _FAILURES_PER_CENTER)
    return _Member(search.cost, search.centers().values, search.work)


def _breed(data: Dataset, n_centers: int, parents: list[_Member], seeds: Array) -> list[_Member]:
    """Return a child of two parents for each seed, or a new solution if there are too few."""

    def child(index: int, _: int) -> _Member:
        rng = np.random.default_rng(seeds[index])
        if len(parents) < 2:
            start = greedy_plusplus(data, n_centers, rng).centers
        else:
            first, second = rng.choice(len(parents), 2, replace=False)
            centers = _recombine(parents[first].centers, parents[second].centers, rng)
            start = CenterSet.at(data, centers)
        return _improve(start, nearest_centers(start), rng)

    return run_tasks(child, len(seeds), searches_at_once(data))


def evolve(centers: CenterSet, labels: Array, rng: np.random.Generator) -> Array:
    """Return the best centres found from this solution and from fresh ones."""
    data = centers.data
    n_centers = len(centers)
    population = [_improve(centers, labels, rng)]
    n_stale = 0
    left = max(_LEAST_BUDGET, _NORMAL_BUDGETS * _member_budget(centers))
    for generation in itertools.count():
        if left <= 0 or n_stale == _STALE_GENERATIONS:
            break
        parents = population if generation >= _POPULATION / _OFFSPRING else []
        offspring = _breed(data, n_centers, parents, rng.integers(2**63, size=_OFFSPRING))
        left -= sum(member.work for member in offspring)
        record = population[0].cost
        population = _fittest(population + offspring)
        n_stale = 0 if population[0].cost < record * (1 - _SAME) else n_stale + 1
    return population[0].centers
