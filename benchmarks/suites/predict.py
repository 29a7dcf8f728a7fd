"""Labelling all rows, against the faster of scikit-learn and faiss's flat index."""

from collections.abc import Iterator
from typing import Any

import sklearn.cluster

import steinhaus as sh
from benchmarks import rivals
from benchmarks.harness import OURS, Options, Table, duration, race, times
from benchmarks.summary import add_summary
from benchmarks.workloads import DENSE


def compare(X: Any, k: int, options: Options) -> tuple[float, list[Any]]:
    model = sh.KMeans(k, effort="quick", random_state=0).fit(X)
    centers = model.cluster_centers_
    theirs = sklearn.cluster.KMeans(k, init=centers, max_iter=1).fit(centers)
    theirs.cluster_centers_ = centers
    calls = {
        OURS: lambda: model.predict(X),
        "scikit-learn": lambda: theirs.predict(X),
        "faiss": lambda: rivals.faiss_labels(X, centers),
    }
    # One short call would mostly time how long sleeping cores take to wake.
    count = int(2e9 / (len(X) * (k + 20) * (X.shape[1] + 20))) + 1
    batches = {name: lambda _, f=f: [f() for _ in range(count)][-1] for name, f in calls.items()}
    timings = race(batches, options, repeats=7)
    ours = timings.pop(OURS)
    rival, best = min(timings.items(), key=lambda pair: pair[1].seconds)
    speed, n_different = best.seconds / ours.seconds, (best.results[0] != ours.results[0]).sum()
    cells = duration(ours.seconds / count), rival, duration(best.seconds / count), times(speed)
    return speed, [*cells, n_different]


def run(options: Options) -> Iterator[Table]:
    header = ["Data", OURS, "Faster rival", "Its time", "Speed", "Its inexact labels"]
    table, speeds = Table("predict", header), []
    for name, X, k in options.load(DENSE):
        speed, cells = compare(X, k, options)
        speeds.append(speed)
        table.add(name, *cells)
    add_summary(table, {"Speed": speeds})
    yield table
