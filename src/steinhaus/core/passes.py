"""Single passes over the rows that keep no state."""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset, NotFiniteError
from steinhaus.core.scoring.distance import all_distances, distances_to_own, measure_members
from steinhaus.core.scoring.nearby import list_members
from steinhaus.core.scoring.nearest import UNLABELLED, assign_all
from steinhaus.core.scoring.runners_up import find_runners_up

#: Multiply-adds that take as long as one float64 difference does.
EXACT_WORK = 12


def check_labelled(labels: Array) -> None:
    if labels.min() == UNLABELLED:
        raise NotFiniteError("Input contains NaN, infinity or a value that is too large.")


def nearest_centers(centers: CenterSet[Dataset]) -> Array:
    """Each row's exact label."""
    data = centers.data
    labels = np.empty(data.n_rows, np.int32)

    def label(start: int, stop: int, thread: int) -> None:
        assign_all(data.rows, start, stop, centers.encoded, labels, centers.workspaces[thread])
        check_labelled(labels[start:stop])

    data.over_rows(label, centers.scan_work)
    return labels


def runners_up(centers: CenterSet[Dataset], labels: Array) -> Array:
    """For each row, about the nearest centre other than that of its label."""
    data, found = centers.data, np.empty_like(labels)
    data.over_rows(
        lambda start, stop, thread: find_runners_up(
            data.rows, start, stop, centers.encoded, labels, found, centers.workspaces[thread]
        ),
        centers.scan_work,
    )
    return found


def own_distances(centers: CenterSet[Dataset], labels: Array) -> Array:
    """Each row's squared distance to the centre of its label, in the frame's units."""
    data = centers.data
    distances = np.empty(data.n_rows)
    data.over_rows(
        lambda start, stop, _: distances_to_own(
            data.rows, start, stop, centers.encoded, labels, distances
        ),
        EXACT_WORK * data.row_work,
    )
    return distances


def member_distances(data: Dataset, rows: Array, labels: Array, centers: Any) -> Array:
    """`own_distances` for some int32 rows and their labels, given encoded centres."""
    squares = np.empty(len(rows))

    def measure(start: int, stop: int, _: int) -> None:
        span = slice(start, stop)
        measure_members(data.rows, rows[span], labels[span], centers, squares[span])

    run_spans(measure, len(rows), len(rows) * EXACT_WORK * data.row_work, data.n_threads)
    return squares


def total_cost(centers: CenterSet[Dataset], labels: Array) -> float:
    """The weighted sum of `own_distances`."""
    distances, weights = own_distances(centers, labels), centers.data.weights
    if len(weights):
        distances *= weights
    return float(distances.sum())


def farthest_rows(centers: CenterSet[Dataset], labels: Array, count: int) -> Array:
    """Up to `count` distinct rows of positive weight, the farthest from their own centres."""
    return farthest_distinct(refill_distances(centers, labels), count)


def refill_distances(centers: CenterSet[Dataset], labels: Array) -> Array:
    """`own_distances`, but zero for the rows that could not fill a cluster."""
    distances, weights = own_distances(centers, labels), centers.data.weights
    if len(weights):
        distances[weights == 0] = 0
    distances[distances < centers.data.noise] = 0
    return distances


def farthest_distinct(distances: Array, count: int) -> Array:
    """Up to `count` rows with the largest distances above zero."""
    # Equal rows are equally far, and only one of them can fill a cluster.
    levels, rows = np.unique(distances, return_index=True)
    farthest: Array = rows[levels > 0][::-1][:count]
    return farthest


def distance_matrix(centers: CenterSet[Dataset]) -> Array:
    """The distance from each row to each centre, in the data's units and type."""
    data = centers.data
    distances = np.empty((data.n_rows, len(centers)), data.dtype)
    data.over_rows(
        lambda start, stop, _: all_distances(data.rows, start, stop, centers.encoded, distances),
        EXACT_WORK * data.row_work * len(centers),
    )
    return distances


def renumber(labels: Array, order: Array) -> Array:
    """The labels once cluster `order[i]` is called i."""
    return order.argsort().astype(np.int32).take(labels)


def group_rows(labels: Array, n_labels: int) -> tuple[Array, Array]:
    """The rows in order of their labels, and where each label's run starts or the last ends."""
    members, starts = np.empty(len(labels), np.int32), np.empty(n_labels + 1, np.int32)
    list_members(np.arange(len(labels), dtype=np.int32), labels, members, starts)
    return members, starts
