"""The silhouette beside scikit-learn's, and whether `choose_k` and X-means find the true k."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import sklearn.metrics
from sklearn.datasets import make_blobs

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, race, times
from benchmarks.workloads import DENSE, Workload, data_file, point_set

TRUE_KS = dict(s1=15, s2=15, s3=15, s4=15, a1=20, a2=35, a3=50, unbalance=8, dim032=16)  # noqa: C408
KNOWN = {name: Workload(partial(point_set, name), k) for name, k in TRUE_KS.items()} | {
    "million-blobs": Workload(lambda: make_blobs(10**6, 20, centers=5, random_state=0)[0], 5),
    "million-noise": Workload(lambda: np.random.default_rng(0).normal(size=(10**6, 20)), 1),
}


def silhouettes(options: Options) -> Table:
    header = ["Data", "Metric", OURS, "scikit-learn", "Speed-up", "Difference in score"]
    table = Table("silhouette", header)
    for name, X, _ in options.load({"letter": DENSE["letter"]}):
        labels = np.loadtxt(data_file(f"benchmarks/{name}.labels.gz"), int)
        for metric in "euclidean", "manhattan":
            scores = {OURS: sh.metrics, "scikit-learn": sklearn.metrics}
            calls = {
                who: partial(module.silhouette_score, X, labels, metric=metric)
                for who, module in scores.items()
            }
            timings = race(
                {who: lambda _, call=call: call() for who, call in calls.items()}, options
            )
            ours, cells = timings[OURS], []
            if rival := timings.get("scikit-learn"):
                difference = f"{abs(ours.results[0] - rival.results[0]):.0e}"
                cells = [duration(rival.seconds), times(rival.seconds / ours.seconds), difference]
            table.add(name, metric, duration(ours.seconds), *cells)
    return table


def choices(options: Options) -> Table:
    """The range ends at twice the true k, or at 10."""
    header = ["Data", "Rows x columns", "Range", "True k", "`choose_k`", "Time"]
    table = Table("choosing-k", [*header, "Criteria that miss", "`XMeans`", "Time"])
    warm_up = make_blobs(50_000, random_state=0)[0]
    sh.choose_k(warm_up)
    for name, X, k in options.load(KNOWN):
        most, start = max(2 * k, 10), time.perf_counter()
        choice = sh.choose_k(X, range(1, most + 1))
        middle = time.perf_counter()
        xmeans = sh.XMeans(1, most, random_state=0).fit(X)
        misses = [f"{criterion} {pick}" for criterion, pick in choice.picks.items() if pick != k]
        table.add(
            *(name, f"{X.shape[0]:,} x {X.shape[1]}", f"1 to {most}", k),
            *(choice.k, duration(middle - start), ", ".join(misses) if k > 1 else ""),
            *(xmeans.n_clusters_, duration(time.perf_counter() - middle)),
        )
    return table


def run(options: Options) -> Iterator[Table]:
    yield silhouettes(options)
    yield choices(options)
