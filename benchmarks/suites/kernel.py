"""KernelKMeans against tslearn's on two rings. The rival gets the width that ours chose."""

from collections.abc import Iterator

from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score
from tslearn.clustering import KernelKMeans

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, race, times

RIVAL = "tslearn"
WORKLOADS = {"rings": 5_000, "rings-large": 100_000}
RIVALS_MOST_ROWS = 10_000  # it holds the kernel's value for every pair


def compare(n_rows: int, has_rival: bool) -> list[str]:
    X, ring = make_circles(n_rows, factor=0.5, noise=0.05, random_state=0)
    ours = race({OURS: lambda seed: sh.KernelKMeans(2, random_state=seed).fit(X)}, Options())[OURS]
    worst = min(adjusted_rand_score(ring, model.labels_) for model in ours.results)
    cells = [duration(ours.seconds), f"{worst:.3f}"]
    if not has_rival:
        return cells
    options = {"kernel": "rbf", "kernel_params": {"gamma": ours.results[0].gamma_}}
    fit = {RIVAL: lambda seed: KernelKMeans(2, random_state=seed, **options).fit(X)}
    theirs = race(fit, Options(repeats=1))[RIVAL]
    score = adjusted_rand_score(ring, theirs.results[0].labels_)
    return [*cells, duration(theirs.seconds), f"{score:.3f}", times(theirs.seconds / ours.seconds)]


def run(options: Options) -> Iterator[Table]:
    table = Table("kernel", ["Rows", OURS, "Its ARI", RIVAL, "Its ARI", "Speed"])
    for name, n_rows in WORKLOADS.items():
        if options.wants(name):
            has_rival = options.wants_rival(RIVAL) and n_rows <= RIVALS_MOST_ROWS
            table.add(f"{n_rows:,}", *compare(n_rows, has_rival))
    yield table
