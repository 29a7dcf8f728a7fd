"""Choosing the kernel's width and the first labels, on a sample.

The cost cannot choose: it is not comparable between widths, and under a narrow kernel its lowest
value splits a dense group in place of parting two shapes. So the graph of neighbours judges, and
gives a start, as in Dhillon, Guan and Kulis, "Kernel k-means, spectral clustering and normalized
cuts", KDD 2004.
"""

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.core.distances.geometric import geometric_distances
from steinhaus.core.pam.kernels import PANEL
from steinhaus.core.pam.medoid_set import Sites
from steinhaus.core.pam.starts import plusplus
from steinhaus.core.pam.swaps import descend
from steinhaus.methods.kernel.graph import NeighborGraph
from steinhaus.methods.kernel.similarity import LOCAL, METRICS, Similarity
from steinhaus.methods.kernel.transfers import N_TOTALS, move_rows, square

_MOST_WIDTHS = 12
_CLEARLY_FEWER = 0.5  # of the links that the cheapest run cuts
_LINK_SHARE = 0.005  # a few stray links, by which cuts count as equal


class _Run(NamedTuple):
    gamma: float
    labels: Array
    cost: float


class KernelStart(NamedTuple):
    similarity: Similarity
    labels: Array
    values: Array  # the similarities among the sample's rows


def choose_start(
    sample: Array,
    weights: Array,
    similarity: Similarity,
    has_gamma: bool,
    count: int,
    n_runs: int,
    rng: np.random.Generator,
    n_threads: int,
) -> KernelStart:
    """Return the cheapest run at the greatest width, unless another cuts clearly fewer links."""
    size, is_local = len(sample), similarity.name in LOCAL
    among = geometric_distances(METRICS[similarity.name], sample, sample, n_threads)
    sites = Sites(among, np.arange(size), weights).held(count)
    distances, graph = sites.matrix, NeighborGraph(sites.matrix)
    first, n_widths = similarity.gamma, 1
    if is_local and not has_gamma:
        first, n_widths = _widths(distances[:, :size], graph.reach)

    def values_at(gamma: float, out: Array) -> Array:
        if not is_local:
            out[:, :size], out[:, size:] = sample @ sample.T, 0
        return similarity._replace(gamma=gamma).of(distances if is_local else out, out)

    def run(gamma: float, labels: Array, foresees: bool) -> _Run:
        labels, sums = labels.copy(), aligned_zeros((count, values.shape[1]), np.float64)
        cost = move_rows(values, weights, foresees, labels, sums, np.zeros((count, N_TOTALS)))
        return _Run(gamma, labels, cost)

    values = values_at(first, np.empty((size, round_up(size, PANEL))))
    starts = [plusplus(sites, count, rng) for _ in range(n_runs)]
    # Exchanges would make all starts alike, so only the first gets them.
    descend(starts[0], rng, 1)
    by_shape = graph.clusters(count)
    runs = [run(first, labels, True) for labels in (*(each.labels for each in starts), by_shape)]
    chosen = min(runs, key=lambda each: each.cost)
    enough = _CLEARLY_FEWER * graph.cut(chosen.labels, count) - _LINK_SHARE
    if is_local and graph.cut(by_shape, count) < enough:
        shaped = [run(first, by_shape, False)]
        stride = -(-n_widths // _MOST_WIDTHS)
        for step in range(1, n_widths):
            square(values, values)
            if step % stride == 0:
                shaped.append(run(first * 2**step, by_shape, False))
        cuts = [graph.cut(each.labels, count) for each in shaped]
        least = min(cuts)
        # The middle of the widths that do equally well is the safest for the other rows.
        best = [each for each, cut in zip(shaped, cuts, strict=True) if cut <= least + _LINK_SHARE]
        chosen = best[(len(best) - 1) // 2] if least < enough else chosen
        values_at(chosen.gamma, values)
    return KernelStart(similarity._replace(gamma=chosen.gamma), chosen.labels, values[:, :size])


def _widths(distances: Array, reach: float) -> tuple[float, int]:
    """Return `gamma` for the typical distance, and its doublings up to that between neighbours."""
    some = distances[:: len(distances) // 32 + 1]
    positive = some[some > some.max() * 1e-14]
    middle = len(positive) // 2
    typical = float(np.partition(positive, middle)[middle]) if len(positive) else 1.0
    return 1 / typical, 1 + (
        min(round(math.log2(typical / reach)), 48) if 0 < reach < typical else 0
    )
