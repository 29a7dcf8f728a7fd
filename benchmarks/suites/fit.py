"""Whole fits with default settings, against scikit-learn's KMeans and e-means."""

import functools
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

import sklearn.cluster

from benchmarks.contenders import e_means, ours
from benchmarks.harness import OURS, Options, Table, duration, inertia, percent, race, times
from benchmarks.summary import add_summary
from benchmarks.workloads import DENSE

QUICK = f"{OURS} quick"
#: The headings of speed and inertia, and the two sides of those ratios.
RATIOS = [
    ("Speed, quick", "Inertia, quick", QUICK, "scikit-learn"),
    ("Speed, default", "Inertia, default", OURS, "scikit-learn"),
    ("Speed against e-means", "Inertia against e-means", OURS, "e-means"),
]


def scikit_learn(X: Any, k: int, seed: int) -> Any:
    return sklearn.cluster.KMeans(k, random_state=seed).fit(X).cluster_centers_


def tabulate(
    name: str, workloads: Mapping[str, Any], options: Options, is_dense: bool = False
) -> Table:
    fits = {
        "scikit-learn": scikit_learn,
        QUICK: functools.partial(ours, effort="quick"),
        OURS: ours,
    }
    if is_dense and options.wants_rival("e-means"):
        fits["e-means"] = e_means
    ratios = [ratio for ratio in RATIOS if ratio[3] in fits]
    headings = [heading for ratio in ratios for heading in ratio[:2]]
    table = Table(name, ["Data", "scikit-learn", "Our default", *headings])
    speeds: dict[str, list[float]] = {ratio[0]: [] for ratio in ratios}
    for workload, X, k in options.load(workloads):
        contenders = {tool: functools.partial(fit, X, k) for tool, fit in fits.items()}
        # Inertia varies from seed to seed, so short fits get more seeds.
        timings = race(contenders, options, repeats=min(20, int(4e8 / (X.size * k))))
        costs = {
            tool: statistics.mean(inertia(X, centers) for centers in timing.results)
            for tool, timing in timings.items()
        }
        cells = [duration(timings[tool].seconds) for tool in ("scikit-learn", OURS)]
        for heading, _, own, rival in ratios:
            speeds[heading].append(timings[rival].seconds / timings[own].seconds)
            cells += [times(speeds[heading][-1]), percent(costs[own] / costs[rival])]
        table.add(workload, *cells)
    add_summary(table, speeds)
    return table


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival("scikit-learn"):
        yield tabulate("fit", DENSE, options, is_dense=True)
