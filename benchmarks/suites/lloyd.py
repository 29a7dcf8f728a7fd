"""Twenty iterations with no pruning, against scikit-learn's and against the machine's sgemm."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import steinhaus as sh
from benchmarks import rivals
from benchmarks.harness import OURS, Options, Table, duration, inertia, percent, race, times
from benchmarks.summary import add_summary
from benchmarks.workloads import DENSE
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import nearest_centers

_SIDE = 1536


def shares_of_sgemm(X: Any, start: Any, options: Options) -> list[str]:
    """The rate of multiply-adds in a whole labelling pass, in float32 and as the fit runs it."""
    square, data = np.ones((_SIDE, _SIDE), np.float32), Dataset(X)
    plain, usual = CenterSet.at(data, start, screen=False), CenterSet.at(data, start)
    contenders = {
        f"{OURS} sgemm": lambda _: (square @ square)[0, 0],
        f"{OURS} float32": lambda _: nearest_centers(plain),
        OURS: lambda _: nearest_centers(usual),
    }
    sgemm, *passes = (timing.seconds for timing in race(contenders, options).values())
    shares = [f"{X.size * len(start) / seconds / (_SIDE**3 / sgemm):.0%}" for seconds in passes]
    return shares[: 1 + usual.screened]


def compare(X: Any, k: int, options: Options) -> tuple[float, list[Any]]:
    start = sh.kmeans_plusplus(X, k, random_state=0)[0]
    model = sh.KMeans(k, init=start, max_iter=20, tol=0, algorithm="lloyd")
    contenders = {
        OURS: lambda _: model.fit(X).cluster_centers_,
        "scikit-learn": lambda _: rivals.scikit_learn(X, start, 20),
    }
    ours, theirs = race(contenders, options).values()
    speed = theirs.seconds / ours.seconds
    gap = percent(inertia(X, ours.results[0]) / inertia(X, theirs.results[0]))
    cells = [model.n_iter_, duration(ours.seconds), duration(theirs.seconds), times(speed), gap]
    return speed, cells + shares_of_sgemm(X, start, options)


def run(options: Options) -> Iterator[Table]:
    if not options.wants_rival("scikit-learn"):
        return
    header = ["Data", "Iterations", OURS, "scikit-learn", "Speed", "Inertia"]
    table, speeds = Table("lloyd", [*header, "Share of sgemm", "With the screen"]), []
    for name, X, k in options.load(DENSE):
        speed, cells = compare(X, k, options)
        speeds.append(speed)
        table.add(name, *cells)
    add_summary(table, {"Speed": speeds})
    yield table
