"""FuzzyCMeans against scikit-fuzzy and GaussianMixture against scikit-learn, from equal starts."""

from collections.abc import Iterator

import numpy as np
import skfuzzy
import sklearn.mixture
from scipy.spatial.distance import cdist

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, race, times
from benchmarks.workloads import DENSE, Workload, point_set

FUZZY = {
    "s1": (Workload(lambda: point_set("s1"), 15), 2.0),
    "pendigits": (Workload(lambda: point_set("pendigits"), 10), 2.0),
    "letter": (DENSE["letter"], 1.3),
    "pixels": (Workload(DENSE["pixels"].load, 8), 2.0),
}
MIXTURES = {"letter": DENSE["letter"], "s1": Workload(lambda: point_set("s1"), 15)}
ITERATIONS = 20


def race_fuzzy(X: np.ndarray, k: int, m: float, options: Options) -> list[str]:
    start = sh.KMeans(k, max_iter=1, random_state=0).fit(X).cluster_centers_
    closeness = np.maximum(cdist(start, X), 1e-12) ** (-2 / (m - 1))
    memberships = closeness / closeness.sum(axis=0)
    model = sh.FuzzyCMeans(k, m=m, init=start, max_iter=ITERATIONS, tol=0)
    contenders = {
        OURS: lambda _: model.fit(X).cluster_centers_,
        "scikit-fuzzy": lambda _: skfuzzy.cmeans(X.T, k, m, 0, ITERATIONS, init=memberships)[0],
    }
    ours, theirs = race(contenders, Options(repeats=options.repeats)).values()
    assert model.n_iter_ == ITERATIONS
    gap = np.abs(ours.results[0] - theirs.results[0]).max() / np.ptp(X)
    speed = times(theirs.seconds / ours.seconds)
    return [duration(ours.seconds), duration(theirs.seconds), speed, f"{gap:.0e}"]


def race_mixtures(X: np.ndarray, k: int, kind: str, options: Options) -> list[str]:
    start = sh.GaussianMixture(k, covariance_type=kind, max_iter=1, random_state=0).fit(X)
    shared = {
        "covariance_type": kind,
        "weights_init": start.weights_,
        "means_init": start.means_,
        "precisions_init": start.precisions_,
        "max_iter": ITERATIONS,
        "tol": 0,
    }
    contenders = {
        OURS: lambda _: sh.GaussianMixture(k, **shared).fit(X),
        "scikit-learn": lambda _: sklearn.mixture.GaussianMixture(k, **shared).fit(X),
    }
    ours, theirs = race(contenders, Options(repeats=options.repeats)).values()
    gap = abs(ours.results[0].score(X) - theirs.results[0].score(X))
    speed = times(theirs.seconds / ours.seconds)
    return [duration(ours.seconds), duration(theirs.seconds), speed, f"{gap:.0e}"]


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival("scikit-fuzzy"):
        header = ["Data", "k", "m", OURS, "scikit-fuzzy", "Speed", "Gap of centres / range"]
        table = Table("fuzzy", header)
        for name, X, k in options.load({name: case[0] for name, case in FUZZY.items()}):
            m = FUZZY[name][1]
            table.add(name, k, m, *race_fuzzy(X.astype(np.float64), k, m, options))
        yield table
    if options.wants_rival("scikit-learn"):
        header = ["Data", "k", "Covariances", OURS, "scikit-learn", "Speed", "Gap of likelihoods"]
        table = Table("mixture", header)
        for name, X, k in options.load(MIXTURES):
            for kind in "full", "tied", "diag", "spherical":
                table.add(name, k, kind, *race_mixtures(X, k, kind, options))
        yield table
