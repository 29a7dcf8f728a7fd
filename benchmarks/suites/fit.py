"""Whole fits with default settings, against scikit-learn's KMeans."""

import statistics
from collections.abc import Iterator, Mapping
from typing import Any

import sklearn.cluster

import steinhaus as sh
from benchmarks.harness import Options, Table, duration, inertia, percent, race, times
from benchmarks.summary import add_summary
from benchmarks.workloads import DENSE

HEADER = ["Data", "scikit-learn", "quick", "Speed, quick", "Inertia, quick"]
HEADER += ["default", "Speed, default", "Inertia, default"]


def compare(X: Any, k: int, options: Options) -> list[tuple[float, float]]:
    """The median time and mean inertia of scikit-learn, `quick` and the default."""
    models = {
        "scikit-learn": sklearn.cluster.KMeans(k),
        "steinhaus quick": sh.KMeans(k, effort="quick"),
        "steinhaus": sh.KMeans(k),
    }
    contenders = {
        name: lambda seed, model=model: model.set_params(random_state=seed).fit(X).cluster_centers_
        for name, model in models.items()
    }
    # Inertia varies from seed to seed, so short fits get more seeds.
    timings = race(contenders, options, repeats=min(20, int(4e8 / (X.size * k))))
    return [
        (timing.seconds, statistics.mean(inertia(X, centers) for centers in timing.results))
        for timing in timings.values()
    ]


def tabulate(name: str, workloads: Mapping[str, Any], options: Options) -> Table:
    table, speeds = Table(name, HEADER), {"Speed, quick": [], "Speed, default": []}
    for workload, X, k in options.load(workloads):
        (their_time, their_inertia), *ours = compare(X, k, options)
        cells = []
        for (seconds, cost), ratios in zip(ours, speeds.values(), strict=True):
            ratios.append(their_time / seconds)
            cells += [duration(seconds), times(ratios[-1]), percent(cost / their_inertia)]
        table.add(workload, duration(their_time), *cells)
    add_summary(table, speeds)
    return table


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival("scikit-learn"):
        yield tabulate("fit", DENSE, options)
