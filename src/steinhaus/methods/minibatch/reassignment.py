"""Moving centres that serve few rows to where a batch needs them.

A centre moves only if that saves more in the batch than merging its rows into another cluster costs
(Ward, "Hierarchical grouping to optimize an objective function", JASA 58, 1963). So a small group
that lies far from all others keeps its centre.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import distance_matrix
from steinhaus.methods.minibatch.kernels import MiniBatch
from steinhaus.methods.minibatch.running_means import RunningMeans

_MOST_MOVES = 8
_MOST_CONSIDERED = 128
_SPARE_CANDIDATES = 3


def refill_unused(state: RunningMeans, batch: MiniBatch) -> bool:
    """Move centres that never had a row to the batch's farthest rows. Return whether any moved."""
    if state.counts.all():
        return False
    unused = np.flatnonzero(_counts_with(state, batch) == 0)
    # Equal rows are equally far, and only one of them can fill a cluster.
    levels, slots = np.unique(batch.distances * (batch.weights > 0), return_index=True)
    slots = slots[levels > 0][::-1][: len(unused)]
    state.restart(unused[: len(slots)], batch.picked[slots])
    return len(slots) > 0


def reassign_small(
    state: RunningMeans, batch: MiniBatch, ratio: float, rng: np.random.Generator
) -> bool:
    """Try to move centres below `ratio` times the heaviest weight. Return whether any moved."""
    counts = _counts_with(state, batch)
    costs = batch.weights * batch.distances
    small = np.argsort(counts, kind="stable")[: _MOST_MOVES if ratio < 1 else _MOST_CONSIDERED]
    small = small[counts[small] <= ratio * counts.max()]
    if len(small) == 0 or len(counts) == 1 or not costs.any():
        return False
    losses, targets = _cheapest_merges(state, counts, small)
    cheapest = np.argsort(losses, kind="stable")[:_MOST_MOVES]
    if losses[cheapest[0]] >= costs.sum():
        return False
    drawn = rng.choice(len(costs), len(cheapest) + _SPARE_CANDIDATES, p=costs / costs.sum())
    candidates = batch.picked[drawn]
    rows = state.data.within_frame(state.data.matrix[batch.picked])
    to_candidates = _squared_distances(state, rows, state.data.points(candidates))
    distances = batch.distances
    changed = set[int]()
    for index in cheapest:
        center, target = small[index], targets[index]
        if changed & {center, target}:
            continue
        gains = (np.maximum(distances - to_candidates, 0) * batch.weights).sum(axis=1)
        if gains.max() <= losses[index]:
            break
        if state.counts[center]:
            state.merge(center, target)
        state.restart(np.array([center]), candidates[gains.argmax(), None])
        distances = np.minimum(distances, to_candidates[gains.argmax()])
        changed |= {center, target}
    return bool(changed)


def _counts_with(state: RunningMeans, batch: MiniBatch) -> Array:
    return state.counts + np.bincount(batch.labels, batch.weights, len(state.counts))


def _cheapest_merges(state: RunningMeans, counts: Array, centers: Array) -> tuple[Array, Array]:
    """Return the least that merging each centre adds to the cost, and with which other."""
    values = state.centers.values
    weights = counts[centers, None]
    joint = np.maximum(weights + counts, np.finfo(float).tiny)
    among = Dataset(values, n_threads=state.data.n_threads)
    losses = _squared_distances(state, among, values[centers]) * weights * (counts / joint)
    losses[np.arange(len(centers)), centers] = np.inf
    return losses.min(axis=1), losses.argmin(axis=1)


def _squared_distances(state: RunningMeans, rows: Dataset, points: Array) -> Array:
    """Return the squared distances by point and row, in the frame of the state."""
    distances = distance_matrix(CenterSet.at(rows, points, screen=False)).T
    return np.square(np.multiply(distances, state.data.frame.scale, dtype=np.float64, order="C"))
