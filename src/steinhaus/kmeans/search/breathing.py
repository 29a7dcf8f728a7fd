"""A search made of whole passes, for rows on a GPU: add centres, run the loop, remove as many.

Fritzke, "Breathing k-means", arXiv 2020.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.passes import runners_up
from steinhaus.core.remote import AnyDataset, new_partition
from steinhaus.kmeans.fit import Solution

#: Per centre: the cost of its rows, and how much more they would cost without it.
Evaluator = Callable[[Array], tuple[Array, Array]]


class SearchBudget(NamedTuple):
    iterations: int  # of each run of the loop
    worthwhile: float  # the share of the cost that a breath must gain, or else
    decay: float  # the next moves only this share of as many centres
    breaths: int  # at most


_BUDGETS = {"normal": SearchBudget(10, 2e-3, 0.4, 30), "best": SearchBudget(40, 1e-4, 0.85, 300)}
_LEAST_DEPTH, _CENTERS_PER_DEPTH = 8, 10
# A new centre starts this share of the typical distance from the one that it splits.
_NUDGE = 0.05


def breathe(
    solution: Solution, evaluate: Evaluator, effort: str, rng: np.random.Generator
) -> Array | None:
    """Return centres of a lower cost, if any are found."""
    data, budget, found = solution.centers.data, _BUDGETS[effort], None
    points, cost = solution.centers.values, solution.cost
    depth = min(max(_LEAST_DEPTH, len(points) // _CENTERS_PER_DEPTH), len(points))
    errors = evaluate(points)[0]
    for _ in range(budget.breaths):
        costliest = points[np.argsort(-errors, kind="stable")[:depth]]
        spread = math.sqrt(cost / data.total_weight / data.n_columns) / data.frame.scale
        added = costliest + _NUDGE * spread * rng.standard_normal(costliest.shape)
        # Past the largest value a centre could leave the frame, or its type's range.
        added = added.clip(-data.summary.largest, data.summary.largest).astype(points.dtype)
        more = _converge(data, np.vstack([points, added]), budget.iterations)[0]
        spare = _least_useful(data, more, evaluate(more)[1], depth)
        fewer, new_cost = _converge(data, np.delete(more, spare, axis=0), budget.iterations)
        if new_cost >= cost * (1 - budget.worthwhile):
            depth = int(depth * budget.decay)
        if new_cost < cost:
            found, points, cost = fewer, fewer, new_cost
            errors = evaluate(points)[0] if depth else errors
        if depth == 0 or cost == 0:
            break
    return found


def _converge(data: AnyDataset, points: Array, max_iter: int) -> tuple[Array, float]:
    partition = new_partition(CenterSet.at(data, points), "auto")
    run_lloyd(partition, max_iter, tol=1e-4)
    return partition.centers.values, partition.measure_cost()


def _least_useful(data: AnyDataset, points: Array, utilities: Array, count: int) -> list[int]:
    """Return the centres to remove. Two close ones each seem needless, so one of them stays."""
    ranked = np.argsort(utilities, kind="stable")[: 2 * count].astype(np.int32)
    candidates = Dataset(points[ranked], n_threads=data.n_threads, also_cover=points)
    neighbours = runners_up(CenterSet.at(candidates, points), ranked)
    spare: list[int] = []
    kept = set()
    for center, neighbour in zip(ranked.tolist(), neighbours.tolist(), strict=True):
        if center not in kept and len(spare) < count:
            spare.append(center)
            kept.add(neighbour)
    return spare
