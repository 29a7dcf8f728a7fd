"""Choosing the kernel's width and the first labels, on a sample.

The cost cannot choose: it is not comparable between widths, and under a narrow kernel its lowest
value splits a dense group in place of parting two shapes. So the graph of neighbours judges, and
gives a start, as in Dhillon, Guan and Kulis, "Kernel k-means, spectral clustering and normalized
cuts", KDD 2004.
"""

from typing import NamedTuple, cast

import numpy as np
from sklearn.preprocessing import normalize

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import Steps, run_lloyd
from steinhaus.kmeans.search.from_kmeans import kmeans_solutions
from steinhaus.kmeans.seeding.starts import greedy_plusplus
from steinhaus.methods.kernel.graph import NeighborGraph
from steinhaus.methods.kernel.partition import KernelCenters, KernelPartition, KernelRows
from steinhaus.methods.kernel.similarity import LOCAL, Similarity, squared_distances

_MOST_WIDTHS = 12
_ITERATIONS = 30
_SPARE_PIECES = 14
_CLEARLY_FEWER = 0.5  # of the links that the cheapest run cuts
_LINK_SHARE = 0.005  # a few stray links, by which cuts count as equal


class KernelStart(NamedTuple):
    similarity: Similarity
    centers: KernelCenters  # with the sample as their landmarks
    cost: float
    cut: float


def choose_start(
    sample: Array,
    weights: Array,
    similarity: Similarity,
    has_gamma: bool,
    count: int,
    n_runs: int,
    rng: np.random.Generator,
) -> KernelStart:
    """Return the cheapest run at the greatest width, unless another cuts clearly fewer links."""
    arguments = similarity.arguments(sample, sample)
    is_local = similarity.name in LOCAL
    graph = NeighborGraph(arguments if is_local else squared_distances(sample, sample))
    gammas = [similarity.gamma] if has_gamma or not is_local else _gammas(arguments, graph.reach)

    def rows_at(gamma: float) -> KernelRows:
        rows = KernelRows(sample, weights, sample, similarity._replace(gamma=gamma), 1)
        rows.hold(rows.similarity.of(arguments.copy()))
        return rows

    def run(rows: KernelRows, labels: Array) -> KernelStart:
        state = KernelPartition(rows, labels, count)
        run_lloyd(cast(Steps, state), _ITERATIONS, 0)
        return KernelStart(
            rows.similarity, state.centers, state.cost, graph.cut(state.labels, count)
        )

    by_shape = _labels_by_shape(graph, weights, count, rng)
    widest = rows_at(gammas[0])
    labellings = [*_kmeans_labels(sample, weights, count, n_runs, rng), by_shape]
    runs = [run(widest, labels) for labels in labellings]
    cheapest = min(runs, key=lambda start: start.cost)
    enough = _CLEARLY_FEWER * cheapest.cut - _LINK_SHARE
    if not is_local or graph.cut(by_shape, count) >= enough:
        return cheapest
    shaped = [runs[-1], *(run(rows_at(gamma), by_shape) for gamma in gammas[1:])]
    least = min(start.cut for start in shaped)
    # The middle of the widths that do equally well is the safest for the other rows.
    best = [start for start in shaped if start.cut <= least + _LINK_SHARE]
    return best[(len(best) - 1) // 2] if least < enough else cheapest


def _labels_by_shape(
    graph: NeighborGraph, weights: Array, count: int, rng: np.random.Generator
) -> Array:
    """Return the spectral clusters, or smaller ones joined again if that cuts fewer links.

    The lowest eigenvectors run along a long shape if a few stray rows link it to another.
    """
    most = min(count + _SPARE_PIECES, len(weights))
    vectors = graph.eigenvectors(most, rng)
    found = []
    for n_pieces in count, (count + most) // 2, most:
        rows = normalize(vectors[:, :n_pieces])
        found.append(
            graph.merged(_kmeans_labels(rows, weights, n_pieces, 1, rng)[0], n_pieces, count)
        )
    return min(found, key=lambda labels: graph.cut(labels, count))


def _gammas(distances: Array, reach: float) -> list[float]:
    """Return values for widths from the typical distance down to that between neighbours."""
    some = distances[:: len(distances) // 100 + 1]
    positive = some[some > some.max() * 1e-14]
    typical = float(np.median(positive)) if len(positive) else 1.0
    steps = np.log2(typical / reach) if 0 < reach < typical else 0
    return list(2 ** np.linspace(0, steps, min(int(steps) + 1, _MOST_WIDTHS)) / typical)


def _kmeans_labels(
    rows: Array, weights: Array, count: int, n_runs: int, rng: np.random.Generator
) -> list[Array]:
    data = Dataset(np.ascontiguousarray(rows), weights, n_threads=1)
    starts = (greedy_plusplus(data, count, rng) for _ in range(n_runs))
    return [solution.labels for solution in kmeans_solutions(starts, rng)]
