"""Single passes over the rows that keep no state."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_spans
from steinhaus.base.tuning import EXACT_WORK
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset, NotFiniteError
from steinhaus.core.scoring.all_distances import (
    columns_of,
    dense_distances,
    sparse_distances,
    tiles_of,
)
from steinhaus.core.scoring.distance import distances_to_own, measure_members
from steinhaus.core.scoring.nearby import list_members
from steinhaus.core.scoring.nearest import UNLABELED, assign_all, find_runners_up
from steinhaus.jit.compiler import Function


def check_labeled(labels: Array) -> None:
    if labels.min() == UNLABELED:
        raise NotFiniteError("Input contains NaN, infinity or a value that is too large.")


def scan_rows(kernel: Function, centers: CenterSet[Dataset], *arrays: Array) -> None:
    """Call `kernel(rows, start, stop, centers, *arrays, workspace)`, which scores all centres."""
    rows = centers.data.rows

    def scan(start: int, stop: int, thread: int) -> None:
        kernel(rows, start, stop, centers.encoded, *arrays, centers.workspaces[thread])

    centers.data.over_rows(scan, centers.scan_work)


def nearest_centers(centers: CenterSet[Dataset]) -> Array:
    """Return each row's exact label."""
    data = centers.data
    labels = np.empty(data.n_rows, np.int32)

    def label(start: int, stop: int, thread: int) -> None:
        assign_all(data.rows, start, stop, centers.encoded, labels, centers.workspaces[thread])
        check_labeled(labels[start:stop])

    data.over_rows(label, centers.scan_work)
    return labels


def runners_up(centers: CenterSet[Dataset], labels: Array) -> Array:
    """Return each row's second-nearest centre, approximately."""
    found = np.empty_like(labels)
    scan_rows(find_runners_up, centers, labels, found)
    return found


def assigned_distances(centers: CenterSet[Dataset], labels: Array) -> Array:
    """Return each row's squared distance to the centre of its label, in the frame's units."""
    data = centers.data
    distances = np.empty(data.n_rows)
    data.over_rows(
        lambda start, stop, _: distances_to_own(
            data.rows, start, stop, centers.encoded, labels, distances
        ),
        EXACT_WORK * data.row_work,
    )
    return distances


def member_distances(
    data: Dataset, rows: Array, labels: Array, centers: tuple[object, ...]
) -> Array:
    """Return the squared distances from some int32 rows to their labels' encoded centres."""
    squares = np.empty(len(rows))

    def measure(start: int, stop: int, _: int) -> None:
        span = slice(start, stop)
        measure_members(data.rows, rows[span], labels[span], centers, squares[span])

    run_spans(measure, len(rows), len(rows) * EXACT_WORK * data.row_work, data.n_threads)
    return squares


def total_cost(centers: CenterSet[Dataset], labels: Array) -> float:
    """Return the weighted sum of `assigned_distances`."""
    distances, weights = assigned_distances(centers, labels), centers.data.weights
    if len(weights):
        distances *= weights
    return float(distances.sum())


def farthest_rows(centers: CenterSet[Dataset], labels: Array, count: int) -> Array:
    """Return up to `count` distinct rows of positive weight, the farthest from their centres."""
    return farthest_distinct(refill_distances(centers, labels), count)


def refill_distances(centers: CenterSet[Dataset], labels: Array) -> Array:
    """Return `assigned_distances`, but zero for the rows that could not fill a cluster."""
    distances, weights = assigned_distances(centers, labels), centers.data.weights
    if len(weights):
        distances[weights == 0] = 0
    distances[distances < centers.data.noise] = 0
    return distances


def farthest_distinct(distances: Array, count: int) -> Array:
    """Return up to `count` rows with the largest distances above zero."""
    # Equal rows are equally far, and only one of them can fill a cluster.
    levels, rows = np.unique(distances, return_index=True)
    return rows[levels > 0][::-1][:count]


def distance_matrix(centers: CenterSet[Dataset]) -> Array:
    """Return the distance from each row to each centre, in the data's units and type."""
    data = centers.data
    distances = np.empty((data.n_rows, len(centers)), data.dtype)
    table = (
        columns_of(centers.values, data.frame.scale) if data.is_sparse else tiles_of(centers.values)
    )

    def measure(start: int, stop: int, _: int) -> None:
        operands = data.rows, start, stop, centers.encoded, table
        if data.is_sparse:
            sparse_distances(*operands, np.empty(table.shape[1]), distances)
        else:
            dense_distances(*operands, distances)

    data.over_rows(measure, (4 * data.row_work + 100) * len(centers))
    return distances


def renumber(labels: Array, order: Array) -> Array:
    """Return the labels after cluster `order[i]` is renamed to i."""
    return order.argsort().astype(np.int32).take(labels)


def group_rows(labels: Array, n_labels: int) -> tuple[Array, Array]:
    """Return the rows sorted by label, and the `n_labels + 1` borders of the labels' runs."""
    members, starts = np.empty(len(labels), np.int32), np.empty(n_labels + 1, np.int32)
    list_members(np.arange(len(labels), dtype=np.int32), labels, members, starts)
    return members, starts
