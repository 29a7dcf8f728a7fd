"""BalancedKMeans with many clusters of equal size, against faiss's balanced e-means."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.large_workloads import training_and_held_out
from benchmarks.workloads import DENSE, Workload

RIVAL = "e-means"
LARGE = {
    "embeddings": DENSE["embeddings"],
    "minilm-60k": Workload(lambda: training_and_held_out("minilm")[0][::4].copy(), 1024),
    "sift-124k": Workload(lambda: training_and_held_out("sift")[0][::8].copy(), 4096),
}


def e_means(X: np.ndarray, k: int) -> Any:
    from faiss.contrib.e_means import NumpyEmeansBalanced

    model = NumpyEmeansBalanced(X.shape[1], k)
    model.train(X)
    return model


def compare(X: np.ndarray, k: int) -> list[str]:
    """Each with its defaults. The rival's time leaves out the labelling of the rows."""
    contenders = {
        OURS: lambda seed: sh.BalancedKMeans(k, random_state=seed).fit(X),
        f"{OURS} KMeans": lambda seed: sh.KMeans(k, random_state=seed).fit(X),
        RIVAL: lambda _: e_means(X, k),
    }
    ours, free, theirs = race(contenders, Options(repeats=1)).values()
    model, rival = ours.results[0], theirs.results[0]
    their_labels = rival.assign(X)[1].ravel()
    their_cost = np.square(X - rival.centroids[their_labels]).sum(dtype=np.float64)
    sizes = [np.bincount(labels, minlength=k) for labels in (model.labels_, their_labels)]
    return [
        duration(ours.seconds),
        times(ours.seconds / free.seconds),
        duration(theirs.seconds),
        times(theirs.seconds / ours.seconds),
        " / ".join(f"{each.min()} to {each.max()}" for each in sizes),
        percent(model.inertia_ / their_cost),
    ]


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival(RIVAL):
        header = ["Data", "k", OURS, "Of `KMeans`' time", RIVAL, "Speed", "Sizes", "Inertia"]
        table = Table("balanced-large", header)
        for name, X, k in options.load(LARGE):
            table.add(name, k, *compare(X, k))
        yield table
