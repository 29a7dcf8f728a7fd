"""BisectingKMeans against scikit-learn, and TrimmedKMeans against a plain loop."""

from collections.abc import Callable, Iterator
from statistics import mean

import numpy as np
import sklearn.cluster
from sklearn.metrics import pairwise_distances_argmin_min

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.workloads import DENSE, SPARSE, Workload

BISECTING = {
    name: (DENSE | SPARSE)[name]
    for name in ("pixels", "patches-27", "patches-108", "mnist", "birch1", "letter", "bbc-100")
}
TRIMMED = {name: DENSE[name] for name in ("pixels", "birch1", "letter", "mnist")}
MANY_CLUSTERS = {
    "pixels": Workload(DENSE["pixels"].load, 8192),
    "patches-108": Workload(DENSE["patches-108"].load, 4096),
}
TRIM, ITERATIONS = 0.05, 10


def race_bisecting(X: np.ndarray, k: int, options: Options) -> list[str]:
    contenders = {
        OURS: lambda seed: sh.BisectingKMeans(k, random_state=seed).fit(X).inertia_,
        "scikit-learn": lambda seed: (
            sklearn.cluster.BisectingKMeans(k, random_state=seed).fit(X).inertia_
        ),
    }
    ours, theirs = race(contenders, Options(repeats=options.repeats)).values()
    speed, gap = theirs.seconds / ours.seconds, mean(ours.results) / mean(theirs.results)
    return [duration(ours.seconds), duration(theirs.seconds), times(speed), percent(gap)]


def race_starts(X: np.ndarray, k: int, options: Options) -> list[str]:
    def fit_from(init: str) -> Callable[[int], float]:
        model = sh.KMeans(k, init=init, algorithm="hamerly", max_iter=1)
        return lambda seed: model.set_params(random_state=seed).fit(X).inertia_

    contenders = {f"{OURS} {init}": fit_from(init) for init in ("bisecting", "k-means++")}
    split, drawn = race(contenders, Options(repeats=1)).values()
    speed, gap = drawn.seconds / split.seconds, split.results[0] / drawn.results[0]
    return [duration(split.seconds), duration(drawn.seconds), times(speed), percent(gap)]


def plain_trimmed(X: np.ndarray, centers: np.ndarray, n_iterations: int) -> float:
    """The inertia of the rows that are kept in the end."""
    for done in range(n_iterations + 1):
        labels, distances = pairwise_distances_argmin_min(X, centers)
        is_kept = distances <= np.quantile(distances, 1 - TRIM, method="inverted_cdf")
        if done < n_iterations:
            labels[~is_kept] = -1
            centers = np.array([X[labels == label].mean(axis=0) for label in range(len(centers))])
    return float(np.square(distances[is_kept], dtype=np.float64).sum())


def race_trimmed(X: np.ndarray, k: int, options: Options) -> list[str]:
    start = sh.TrimmedKMeans(k, trim=TRIM, max_iter=1, random_state=0).fit(X).cluster_centers_
    model = sh.TrimmedKMeans(k, trim=TRIM, init=start, max_iter=ITERATIONS, tol=0)
    contenders = {
        OURS: lambda _: model.fit(X).inertia_,
        "numpy": lambda _: plain_trimmed(X, start, model.n_iter_),
    }
    ours, theirs = race(contenders, Options(repeats=options.repeats)).values()
    speed, gap = theirs.seconds / ours.seconds, ours.results[0] / theirs.results[0]
    return [duration(ours.seconds), duration(theirs.seconds), times(speed), percent(gap)]


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival("scikit-learn"):
        table = Table("bisecting", ["Data", "k", OURS, "scikit-learn", "Speed", "Inertia"])
        for name, X, k in options.load(BISECTING):
            table.add(name, k, *race_bisecting(X, k, options))
        yield table
    if options.wants_rival("k-means++"):
        header = ["Data", "k", "Bisecting and one iteration", "With k-means++", "Speed", "Inertia"]
        table = Table("bisecting-start", header)
        for name, X, k in options.load(MANY_CLUSTERS):
            table.add(name, k, *race_starts(X, k, options))
        yield table
    if options.wants_rival("numpy"):
        table = Table("trimmed", ["Data", "k", OURS, "NumPy loop", "Speed", "Inertia"])
        for name, X, k in options.load(TRIMMED):
            table.add(name, k, *race_trimmed(X, k, options))
        yield table
