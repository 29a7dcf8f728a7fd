"""The ways to choose starting centres, by the names that `init` takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.means.update import Means
from steinhaus.core.partition import Partition
from steinhaus.core.passes import assigned_distances, nearest_centers
from steinhaus.core.remote import AnyDataset, RemoteDataset, stand_in
from steinhaus.core.sampling.priority import SampleRequest, new_seed, weighted_order
from steinhaus.kmeans.seeding.kmeans_parallel import seed_in_parallel
from steinhaus.kmeans.seeding.kmeans_plusplus import seed_plusplus
from steinhaus.kmeans.seeding.seeder import Seeder
from steinhaus.kmeans.splitting.tree import bisected


class Start(NamedTuple):
    centers: CenterSet
    hints: Array | None = None  # labels that the method found on its way
    are_first_rows: bool = False


def _from_seeder(seeder: Seeder) -> Start:
    return Start(CenterSet.on_rows(seeder.data, seeder.chosen), seeder.labels)


def parallel_plusplus(data: AnyDataset, n_centers: int, rng: np.random.Generator) -> Start:
    return Start(CenterSet.at(data, seed_in_parallel(data, n_centers, rng)))


def greedy_plusplus(data: AnyDataset, n_centers: int, rng: np.random.Generator) -> Start:
    if isinstance(data, RemoteDataset):
        return parallel_plusplus(data, n_centers, rng)
    return _from_seeder(seed_plusplus(data, n_centers, rng))


def farthest_first(data: Dataset, n_centers: int, rng: np.random.Generator) -> Start:
    """Add the row that is farthest from the centres so far, again and again.

    Gonzalez, "Clustering to minimize the maximum intercluster distance", TCS 38, 1985.
    """
    seeder = Seeder(data, n_centers, 1)
    seeder.add(seeder.draw(rng.random(1))[0])
    counts = data.weights > 0 if len(data.weights) else True
    while seeder.n_chosen < n_centers:
        seeder.add(int(np.where(counts, seeder.closest, -1).argmax()))
    return _from_seeder(seeder)


def _first_distinct(data: Dataset, order: Array, count: int) -> Array:
    """Return the first distinct rows in this order, and then repeats if need be."""
    chosen = order[:0]
    while len(chosen) < count and len(order):
        head = np.concatenate([chosen, order[: count - len(chosen)]])
        # Among equal centres the first wins, so a row that is not its own nearest is a repeat.
        among_themselves = Dataset(data.matrix[head], n_threads=data.n_threads)
        positions = np.arange(len(head))
        chosen = head[nearest_centers(CenterSet.on_rows(among_themselves, positions)) == positions]
        if len(chosen) < count:
            centers = CenterSet.on_rows(data, chosen)
            order = order[assigned_distances(centers, nearest_centers(centers))[order] > 0]
    return np.resize(chosen, count)


def _rows_with_weight(data: Dataset) -> Array:
    return np.flatnonzero(data.weights) if len(data.weights) else np.arange(data.n_rows)


def first_rows(data: Dataset, n_centers: int, _: np.random.Generator) -> Start:
    """Return the start of MacQueen's method (Berkeley Symposium, 1967), without repeated rows."""
    rows = _first_distinct(data, _rows_with_weight(data), n_centers)
    return Start(CenterSet.on_rows(data, rows), are_first_rows=True)


def random_rows(data: AnyDataset, n_centers: int, rng: np.random.Generator) -> Start:
    """Return Forgy's start: distinct rows, drawn in proportion to their weights."""
    if isinstance(data, RemoteDataset):
        # If these hold too few distinct rows, the loop refills the clusters that stay empty.
        drawn = data.draw(SampleRequest(4 * n_centers, new_seed(rng)))
        sample = stand_in(data, data.points(drawn.rows), drawn.weights)
        return Start(CenterSet.at(data, random_rows(sample, n_centers, rng).centers.values))
    order = _rows_with_weight(data)
    if len(data.weights):
        order = order[weighted_order(data.weights[order], rng)]
    else:
        rng.shuffle(order)
    return Start(CenterSet.on_rows(data, _first_distinct(data, order, n_centers)))


def random_partition(data: Dataset, n_centers: int, rng: np.random.Generator) -> Start:
    """Return the means of clusters to which the rows are dealt at random."""
    rows = rng.permutation(_rows_with_weight(data))
    labels = np.zeros(data.n_rows, np.int32)
    labels[rows] = np.arange(len(rows)) % n_centers
    means = Means(CenterSet.on_rows(data, np.resize(rows, n_centers)))
    means.tally_all(labels)
    means.move_centers(data.n_rows)
    return Start(means.centers)


_N_SUBSAMPLES = 10


def refined_on_subsamples(data: Dataset, n_centers: int, rng: np.random.Generator) -> Start:
    """Cluster small samples, then cluster their centres from each solution and keep the best.

    Bradley and Fayyad, "Refining initial points for k-means clustering", ICML 1998.
    """

    def converge(sample: Dataset, start: Array) -> Partition:
        partition = Partition(CenterSet.at(sample, start))
        run_lloyd(partition, max_iter=100, tol=1e-4)
        return partition

    start = random_rows(data, n_centers, rng).centers.values
    rows = _rows_with_weight(data)
    size = min(len(rows), max(20 * n_centers, len(rows) // 100))
    solutions = [
        converge(data.subset(rng.choice(rows, size, replace=False), start), start).centers.values
        for _ in range(_N_SUBSAMPLES)
    ]
    pooled = Dataset(np.concatenate(solutions), n_threads=data.n_threads, memory=data.memory)
    best = min((converge(pooled, solution) for solution in solutions), key=lambda p: p.cost)
    return Start(CenterSet.at(data, best.centers.values))


def bisecting(data: Dataset, n_centers: int, rng: np.random.Generator) -> Start:
    centers, labels = bisected(data, n_centers, rng)
    return Start(CenterSet.at(data, centers), labels)


class InitMethod(NamedTuple):
    start: Callable[[Any, int, np.random.Generator], Start]  # not all take remote rows
    restarts: int  # what `n_init="auto"` means


METHODS = {
    "k-means++": InitMethod(greedy_plusplus, 1),
    "k-means||": InitMethod(parallel_plusplus, 1),
    "random": InitMethod(random_rows, 10),
    "first": InitMethod(first_rows, 1),
    "random-partition": InitMethod(random_partition, 10),
    "farthest": InitMethod(farthest_first, 1),
    "subsample": InitMethod(refined_on_subsamples, 1),
    "bisecting": InitMethod(bisecting, 1),
}
