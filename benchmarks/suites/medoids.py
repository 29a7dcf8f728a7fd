"""KMedoids against the kmedoids package, and KMedians against a plain SciPy loop."""

from collections.abc import Iterator
from statistics import mean

import kmedoids
import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.workloads import DENSE, Workload, point_set

MEDOIDS = {
    "letter-10000": (Workload(lambda: point_set("letter")[:10_000], 26), "fasterpam"),
    "letter-5000": (Workload(lambda: point_set("letter")[:5000], 200), "fasterpam"),
    "a3": (Workload(lambda: point_set("a3"), 50), "fasterpam"),
    "mnist-5000": (Workload(lambda: DENSE["mnist"].load()[:5000], 10), "fasterpam"),
    "letter-2000": (Workload(lambda: point_set("letter")[:2000], 26), "pam"),
}
MANY_ROWS = {"letter": DENSE["letter"], "blobs": DENSE["blobs"]}
MEDIANS = {name: DENSE[name] for name in ("letter", "birch1", "pixels")} | {
    "mnist": Workload(DENSE["mnist"].load, 10)
}
ITERATIONS = 10


def race_medoids(X: np.ndarray, k: int, method: str, options: Options) -> list[str]:
    def rival(seed: int) -> float:
        # The package reads by columns, and is several times faster on the transposed matrix.
        matrix = pairwise_distances(X).T
        if method == "pam":
            # The package's quickest way to PAM's result.
            return kmedoids.fastpam1(matrix, k, init="build").loss
        return kmedoids.fasterpam(matrix, k, random_state=seed).loss

    contenders = {
        OURS: lambda seed: sh.KMedoids(k, method=method, random_state=seed).fit(X).inertia_,
        "kmedoids": rival,
    }
    ours, theirs = race(contenders, Options(repeats=options.repeats)).values()
    speed, gap = theirs.seconds / ours.seconds, mean(ours.results) / mean(theirs.results)
    return [duration(ours.seconds), duration(theirs.seconds), times(speed), percent(gap)]


def time_samples(X: np.ndarray, k: int, options: Options) -> list[str]:
    def fit(seed: int, method: str = "clara") -> float:
        return sh.KMedoids(k, method=method, effort="normal", random_state=seed).fit(X).inertia_

    sampled = race({OURS: fit}, options)[OURS]
    gap = percent(mean(sampled.results) / fit(0, "fasterpam")) if len(X) <= 20_000 else ""
    return [duration(sampled.seconds), gap]


def plain_medians(X: np.ndarray, centers: np.ndarray, n_iterations: int) -> np.ndarray:
    for _ in range(n_iterations):
        labels = cdist(X, centers, "cityblock").argmin(axis=1)
        centers = np.array([np.median(X[labels == label], axis=0) for label in range(len(centers))])
    return centers


def race_medians(X: np.ndarray, k: int, options: Options) -> list[str]:
    start = sh.kmeans_plusplus(X, k, random_state=0)[0]
    model = sh.KMedians(k, init=start, max_iter=ITERATIONS, tol=0)
    contenders = {
        OURS: lambda _: model.fit(X).cluster_centers_,
        "scipy": lambda _: plain_medians(X, start, model.n_iter_),
    }
    ours, theirs = race(contenders, Options(repeats=options.repeats)).values()
    same = "yes" if np.array_equal(ours.results[0], theirs.results[0]) else "no"
    speed = times(theirs.seconds / ours.seconds)
    return [duration(ours.seconds), duration(theirs.seconds), speed, same]


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival("kmedoids"):
        table = Table("medoids", ["Data", "k", "Method", OURS, "kmedoids", "Speed", "Loss"])
        for name, X, k in options.load({name: case[0] for name, case in MEDOIDS.items()}):
            method = MEDOIDS[name][1]
            table.add(name, k, method, *race_medoids(X, k, method, options))
        yield table
    if not options.rivals:
        table = Table("clara", ["Data", "Rows", "k", OURS, "Loss against FasterPAM"])
        for name, X, k in options.load(MANY_ROWS):
            table.add(name, f"{len(X):,}", k, *time_samples(X, k, options))
        yield table
    if options.wants_rival("scipy"):
        table = Table("medians", ["Data", "k", OURS, "SciPy loop", "Speed", "Same centres"])
        for name, X, k in options.load(MEDIANS):
            table.add(name, k, *race_medians(X, k, options))
        yield table
