"""A whole fit on observed values: runs, swaps of centres, and the numbering of the result.

Many rows are first fitted on a sample, as in Bachem, Lucic and Krause, "Scalable k-means
clustering via lightweight coresets", KDD 2018.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.lloyd import Observer, Run, Steps, run_lloyd
from steinhaus.core.numbering import standard_order
from steinhaus.core.restarts import best_run
from steinhaus.kmeans.base.parameters import RunSettings
from steinhaus.kmeans.base.progress import Watcher
from steinhaus.kmeans.missing.kernels import MISSING, Prototypes
from steinhaus.kmeans.missing.partition import ObservedPartition
from steinhaus.kmeans.missing.rows import IncompleteRows

_ROWS_PER_CLUSTER = 96  # in a sample
_TRIAL_ITERATIONS = 6  # a swap that pays shows it by then
_TRANSFER_ROUNDS = 20
_SPLIT_STEP = 0.1  # a row itself, in many columns, would draw no other row to it
_CLEAR_GAIN = 1e-3  # less is kept, but does not prolong the search


class ObservedFit(NamedTuple):
    """The result, with means and inertia in the units of the data."""

    means: Array
    modes: Array
    labels: Array
    inertia: float
    weights: Array
    run: Run


def search_sample(
    data: IncompleteRows, middle: Prototypes, size: int, settings: RunSettings
) -> IncompleteRows:
    """Return the rows on which to compare runs. Remote ones are likelier, and weigh less."""
    size = max(size, _ROWS_PER_CLUSTER * settings.n_clusters)
    if len(data) <= 2 * size:
        return data
    found = data.nearest(middle)
    chances = 1 + found.costs * (data.total_weight / (data.total(found) or 1))
    rows, counts = np.unique(data.draw(chances, size, settings.rng), return_counts=True)
    weights = counts / chances[rows]
    return data.subset(rows, weights * (data.total_weight / weights.sum()))


def fit_observed(
    data: IncompleteRows,
    sample: IncompleteRows,
    middle: Prototypes,
    starts: Iterable[Prototypes],
    settings: RunSettings,
    patience: int,
    watcher: Watcher,
    renumber: bool = True,
    budget: int | None = None,
) -> ObservedFit:
    """Keep the best run on the sample, swap until `patience` trials fail, and end on all rows.

    A run that has used a `budget` of iterations counts as finished.
    """
    max_iter, tol = min(settings.max_iter, budget or settings.max_iter), settings.tol
    observe = watcher.observer(
        lambda state: (
            np.c_[state.centers.means / data.cells.scale, state.centers.modes],
            state.nearest.labels if state.data is data else None,
        )
    )

    def run_from(rows: IncompleteRows, start: Prototypes) -> tuple[ObservedPartition, Run]:
        state = ObservedPartition(rows, start, middle.means[0])
        return state, _iterate(state, max_iter, tol, observe)

    runs = (run_from(sample, start) for start in starts)
    # Measuring takes a whole pass, and under a budget the running cost is close enough.
    measure = (lambda state: state.cost) if budget else ObservedPartition.measure
    best, run, was_stopped = best_run(runs, measure)
    if was_stopped:
        run.ending = "callback"
    elif patience and run.ending == "converged":
        best = _search(best, patience, settings)
    if sample is not data and not was_stopped:
        best, run = run_from(data, best.centers)
    if run.ending == "converged":
        # They pay only once the loop has settled, and only by moving means.
        if patience and tol == 0 and settings.n_clusters > 1 and middle.means.size:
            for _ in range(_TRANSFER_ROUNDS):
                if not best.transfer_rows():
                    break
                _iterate(best, max_iter, tol)
        best.recompute_centers()
    elif run.ending == "max_iter" and max_iter < settings.max_iter:
        run.ending = "budget"
        best.move_centers()
    return _result(data, best.centers, run, renumber)


def _iterate(
    state: ObservedPartition, max_iter: int, tol: float, observe: Observer | None = None
) -> Run:
    # The loop needs only the weight and the noise of a state's data.
    return run_lloyd(cast(Steps, state), max_iter, tol, observe)


def _search(best: ObservedPartition, patience: int, settings: RunSettings) -> ObservedPartition:
    """Move the least useful centres into the costliest clusters, for as long as that pays."""
    k, _, max_iter, tol, rng = settings
    cost, count, failures = best.measure(), max(k // 8, 1), 0
    while failures < patience and cost > 0 and k > 1:
        trial = ObservedPartition(best.data, _swapped(best, count, failures, rng), best.usual)
        _iterate(trial, _TRIAL_ITERATIONS, tol)
        before = cost
        if trial.cost < cost:
            _iterate(trial, max_iter, tol)
            if (found := trial.measure()) < cost:
                best, cost = trial, found
        if cost >= before * (1 - _CLEAR_GAIN):
            failures += count == 1
            count = max(count // 4, 1)
    return best


def _swapped(
    state: ObservedPartition, count: int, slack: int, rng: np.random.Generator
) -> Prototypes:
    """Return the centres after `count` swaps, among `slack` more than the most promising."""
    data, (labels, costs, second_costs, _) = state.data, state.nearest
    means, modes = (part.copy() for part in state.centers)
    errors = np.bincount(labels, costs * data.weights, len(means))
    losses = np.bincount(labels, (second_costs - costs) * data.weights, len(means))
    costliest = np.argsort(-errors, kind="stable")[: count + slack]
    split = rng.permutation(costliest)[:count]
    losses[split] = np.inf
    idlest = np.argsort(losses, kind="stable")[: min(count + slack, len(means) - count)]
    for source, target in zip(rng.permutation(idlest), split, strict=False):
        row = data.draw(costs * (labels == target), 1, rng)
        toward = data.filled(row, Prototypes(means[target], modes[target]))
        means[source] = means[target] + _SPLIT_STEP * (toward.means[0] - means[target])
        modes[source] = toward.modes[0]
    return Prototypes(means, modes)


def _result(data: IncompleteRows, centers: Prototypes, run: Run, renumber: bool) -> ObservedFit:
    numbers, codes, scale, _ = data.cells
    means, modes = (centers.means / scale).astype(numbers.dtype), centers.modes
    found = data.nearest(data.centers_at(means, modes))
    tied = np.flatnonzero(found.costs == found.second_costs)
    # A row without any value says nothing about the size of a cluster.
    counted = data.weights.copy()
    counted[tied] *= ~(np.isnan(numbers[tied]).all(axis=1) & (codes[tied] == MISSING).all(axis=1))
    labels = found.labels
    if renumber:
        order = standard_order(np.bincount(labels, counted, len(means)), np.c_[means, modes])
        means, modes = means[order], modes[order]
        labels = np.argsort(order).astype(np.int32)[labels]
        ties = data.subset(tied, counted[tied])
        labels[tied] = ties.nearest(data.centers_at(means, modes)).labels
    weights = np.bincount(labels, counted, len(means))
    return ObservedFit(means, modes, labels, data.true_cost(data.total(found)), weights, run)
