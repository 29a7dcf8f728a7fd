"""From trained centres to a solution with exact labels and no empty cluster, in about one pass."""

from collections.abc import Callable

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.choice import label_noting_ties, label_rows
from steinhaus.core.numbering import standard_order
from steinhaus.core.passes import assigned_distances, farthest_rows, renumber
from steinhaus.kmeans.fit import Solution


def label_exactly(data: Dataset, points: Array, guesses: Array | None) -> Solution:
    """Return the solution with its clusters in their final order, so that ties are settled."""
    return label_and_order(CenterSet.at(data.read_once(), points), guesses, standard_order)[0]


def label_and_order(
    centers: CenterSet[Dataset], guesses: Array | None, ordering: Callable[[Array, Array], Array]
) -> tuple[Solution, Array]:
    """Move centres without rows to the farthest rows; return the solution and its clusters' order.

    `ordering` takes the clusters' weights and centres.
    """
    data = centers.data
    labels, may_tie = label_noting_ties(centers, guesses)
    distances = assigned_distances(centers, labels)
    while not (weights := _cluster_weights(centers, labels)).all():
        empty = np.flatnonzero(weights == 0)
        if not len(rows := farthest_rows(centers, labels, len(empty))):
            break
        centers.place_on_rows(empty[: len(rows)], rows)
        may_tie = np.append(may_tie, _offer(centers, empty[: len(rows)], labels, distances))
    order = ordering(weights, centers.values)
    centers = CenterSet.at(data, centers.values[order])
    labels = renumber(labels, order)
    if len(may_tie):
        # A copy of many rows would take more memory than it saves time.
        tied = slice(None) if 8 * len(may_tie) > data.n_rows else may_tie
        labels[tied] = label_rows(
            CenterSet.at(data.within_frame(data.matrix[tied]), centers.values)
        )
    cost = float(data.weigh(distances).sum())
    return Solution(centers, labels, cost, weights[order], False), order


def _cluster_weights(centers: CenterSet[Dataset], labels: Array) -> Array:
    weights = centers.data.weights
    return np.bincount(labels, weights if len(weights) else None, len(centers)).astype(np.float64)


def _offer(centers: CenterSet[Dataset], moved: Array, labels: Array, distances: Array) -> Array:
    """Relabel the rows that are nearer to a moved centre, and return those that may be tied."""
    offered = CenterSet.at(centers.data, centers.values[moved], screen=False)
    nearest = label_rows(offered)
    offers = assigned_distances(offered, nearest)
    # Rows of no weight may have been in the empty clusters.
    stale = np.flatnonzero(np.isin(labels, moved))
    rows = np.flatnonzero(offers <= distances)
    labels[rows], distances[rows] = moved[nearest[rows]], offers[rows]
    return np.append(rows, stale)
