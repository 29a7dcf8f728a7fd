"""Fitting a range of k in one kernel, from the largest down, on rows that one thread can sweep.

Each k starts from the one above, by merging the pairs that add least to the cost (Ward, JASA 58,
1963). Too many centres seldom miss a group, so the start is a good one, and few rows need to move.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import run_interruptibly
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import STRIDE, Centers
from steinhaus.core.scoring.distance import dense_distance
from steinhaus.jit.compiler import kernel, subroutine
from steinhaus.kmeans.base.parameters import DEFAULT_TOL
from steinhaus.kmeans.batch.fit import pass_work
from steinhaus.kmeans.small.kernels import average, load_problem, seed_labels, sweep
from steinhaus.kmeans.small.layouts import MASS, Sweeps, new_sweeps

# Of one sweep at the largest k. Past it, fits on all threads are done sooner.
_MOST_WORK = 1.5e8
# The kernel has the weights in float32, and multiplies them with squared distances.
_MOST_WEIGHT_SPAN = 20
# Each merge compares all pairs of clusters, so more at once cost more than seeding does.
_MOST_MERGES = 40
_MOST_SWEEPS = 100


class Ladder(NamedTuple):
    """One entry for each k. Costs are shares of that of one cluster."""

    labels: Array
    shares: Array  # before any further runs, so that they compare with those of other rows


def climb_down(
    data: Dataset, ks: Sequence[int], rng: np.random.Generator, n_further: int = 0
) -> Ladder | None:
    """Fit the rising ks, the first of which is 1. The labels are the best with further runs.

    Returns None if the rows are too many, or float32 products too coarse for them.
    """
    work = float(pass_work(np.array(data.n_rows), np.array(ks[-1]), data.n_columns))
    weights = data.summary.weights
    if work > _MOST_WORK or (weights and weights.exponent - weights.least > _MOST_WEIGHT_SPAN):
        return None
    if data.is_sparse:
        data = Dataset(data.matrix.toarray(), data.given_weights, n_threads=data.n_threads)
    labels, costs = np.empty((len(ks), data.n_rows), np.int32), np.empty(len(ks))
    arguments = (
        *(data.rows, read_only(data.weights), np.array(ks, np.intp)),
        rng.random((1 + n_further, ks[-1] + len(ks), STRIDE)),
        CenterSet(data, ks[-1], screen=False).encoded,
        new_sweeps(data.n_rows, ks[-1], data.n_columns),
    )
    worst = work * len(ks) * _MOST_SWEEPS
    if not run_interruptibly(lambda: fit_each_k(*arguments, labels, costs), worst):
        return None
    return Ladder(labels, costs / costs[0])


@subroutine
def _merge_cheapest(count: int, n_rows: int, scale: float, state: Sweeps) -> None:
    """Merge two of `count` clusters. The last takes the number that becomes free."""
    means, stats = state.means, state.stats
    kept, gone, least = 0, 1, np.inf
    for other in range(1, count):
        for one in range(other):
            balance = 1 / (1 / stats[one, MASS] + 1 / stats[other, MASS])
            cost = balance * dense_distance(means, one, means, other, scale)
            if cost < least:
                kept, gone, least = one, other, cost
    stats[kept, MASS] += stats[gone, MASS]
    share = stats[gone, MASS] / stats[kept, MASS] if stats[gone, MASS] else 0.0
    for column in range(means.shape[1]):
        means[kept, column] += share * (means[gone, column] - means[kept, column])
        means[gone, column] = means[count - 1, column]
    stats[gone, MASS] = stats[count - 1, MASS]
    for row in range(np.uint64(n_rows)):
        label = state.labels[row]
        state.labels[row] = kept if label == gone else gone if label == count - 1 else label


@subroutine
def _converge(rows: Array, centers: Centers, state: Sweeps) -> float:
    cost = average(rows, centers, state)
    for _ in range(_MOST_SWEEPS):
        gain = sweep(rows, centers, state)[0]
        cost -= gain
        if gain <= DEFAULT_TOL * cost:
            break
    return cost


@kernel
def fit_each_k(
    rows: Array,
    weights: Array,
    ks: Array,
    draws: Array,
    spare: Centers,
    state: Sweeps,
    labels: Array,
    costs: Array,
) -> bool:
    """Fill `labels` and `costs`; return False if the rounding of the scores may exceed a cost.

    Each of `draws` but the first seeds a further run for each k.
    """
    n_rows, frame, last = len(rows), spare.frame, len(ks) - 1
    rounding = load_problem(rows, weights, spare, state)[1]
    for index in range(last, -1, -1):
        k = ks[index]
        centers = Centers(spare.values[:k], spare.words, spare.terms, frame)
        if index == last or ks[index + 1] - k > _MOST_MERGES:
            seed_labels(rows, k, draws[0, index:], frame, state)
        else:
            for count in range(ks[index + 1], k, -1):
                _merge_cheapest(count, n_rows, frame.scale, state)
        costs[index] = _converge(rows, centers, state)
        if not costs[index] > rounding:
            return False
        for row in range(np.uint64(n_rows)):
            labels[index, row] = state.labels[row]
    for index in range(1, len(ks) if len(draws) > 1 else 0):
        centers = Centers(spare.values[: ks[index]], spare.words, spare.terms, frame)
        lowest = costs[index]
        for run in range(1, len(draws)):
            seed_labels(rows, ks[index], draws[run, index:], frame, state)
            cost = _converge(rows, centers, state)
            if cost < lowest:
                lowest = cost
                for row in range(np.uint64(n_rows)):
                    labels[index, row] = state.labels[row]
    return True
