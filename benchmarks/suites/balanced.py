"""BalancedKMeans against k-means-constrained, with clusters of equal size."""

from collections.abc import Iterator

import numpy as np
from k_means_constrained import KMeansConstrained

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.workloads import DENSE, Workload, point_set

RIVAL = "k-means-constrained"
WORKLOADS = {"letter": DENSE["letter"], "s4": Workload(lambda: point_set("s4"), 15)}


def compare(X: np.ndarray, k: int) -> list[str]:
    """A single run of each from the same centres, cut short because the rival's is long."""
    start = sh.kmeans_plusplus(X, k, random_state=0)[0]
    shared = {"size_min": len(X) // k, "size_max": -(-len(X) // k), "init": start, "n_init": 1}
    shared |= {"max_iter": 40, "tol": 0}
    contenders = {
        OURS: lambda _: sh.BalancedKMeans(k, **shared).fit(X),
        RIVAL: lambda _: KMeansConstrained(k, **shared).fit(X),
    }
    ours, theirs = race(contenders, Options(repeats=1)).values()
    models = ours.results[0], theirs.results[0]
    our_cost, their_cost = (((X - m.cluster_centers_[m.labels_]) ** 2).sum() for m in models)
    seconds = [
        duration(ours.seconds),
        duration(theirs.seconds),
        times(theirs.seconds / ours.seconds),
    ]
    return [*seconds, f"{models[0].n_iter_} / {models[1].n_iter_}", percent(our_cost / their_cost)]


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival(RIVAL):
        table = Table("balanced", ["Data", "k", OURS, RIVAL, "Speed", "Iterations", "Inertia"])
        for name, X, k in options.load(WORKLOADS):
            table.add(name, k, *compare(X, k))
        yield table
