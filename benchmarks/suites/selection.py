"""Whether `choose_k` and X-means find the true k."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.datasets import make_blobs

import steinhaus as sh
from benchmarks.harness import Options, Table, duration
from benchmarks.workloads import Workload, point_set

TRUE_KS = dict(s1=15, s2=15, s3=15, s4=15, a1=20, a2=35, a3=50, unbalance=8, dim032=16)  # noqa: C408
KNOWN = {name: Workload(partial(point_set, name), k) for name, k in TRUE_KS.items()} | {
    "million-blobs": Workload(lambda: make_blobs(10**6, 20, centers=5, random_state=0)[0], 5),
    "million-noise": Workload(lambda: np.random.default_rng(0).normal(size=(10**6, 20)), 1),
}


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
    yield choices(options)
