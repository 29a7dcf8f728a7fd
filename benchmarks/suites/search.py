"""How low the searches get: against reference values, breathing k-means and `ckmeans`."""

import csv
import itertools
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, inertia, percent, race, times
from benchmarks.summary import add_summary
from benchmarks.workloads import MissingDataError, data_file, point_set

SEEDS = 20
OTHERS = [("letter", 100), ("u1060", 50), ("u1060", 100), ("pcb3038", 50), ("pcb3038", 100)]


def read_rows(name: str) -> list[dict[str, str]]:
    with data_file(name).open() as file:
        return list(csv.DictReader(file))


def points(name: str) -> np.ndarray:
    for suffix in ".txt", ".txt.gz":
        if (path := data_file("optima") / f"{name}{suffix}").exists():
            return np.loadtxt(path)
    return point_set(name)


def against_breathing(X: Any, k: int, options: Options) -> tuple[float, list[str]]:
    from bkmeans import BKMeans

    contenders = {
        OURS: lambda seed: sh.KMeans(k, random_state=seed).fit(X).cluster_centers_,
        "bkmeans": lambda seed: BKMeans(n_clusters=k, random_state=seed).fit(X).cluster_centers_,
    }
    ours, theirs = race(contenders, options, repeats=10 if len(X) < 10_000 else 3).values()
    our_cost, their_cost = (
        statistics.mean(inertia(X, c) for c in t.results) for t in (ours, theirs)
    )
    speed = theirs.seconds / ours.seconds
    return speed, [
        duration(ours.seconds),
        duration(theirs.seconds),
        times(speed),
        percent(our_cost / their_cost),
    ]


def normal(options: Options) -> Table:
    references = {
        (row["dataset"], int(row["k"])): float(row["sse_lloyd_from_true_centroids"])
        for row in read_rows("benchmarks/reference_sse.csv")
    }
    header = ["Data", "k", "Runs within 0.1%", OURS, "bkmeans", "Speed", "Inertia"]
    table, speeds = Table("search-normal", header), []
    for name, k in [*references, *OTHERS]:
        if options.wants(name):
            X, hits = points(name), ""
            if reference := references.get((name, k)):
                fits = (sh.KMeans(k, random_state=seed).fit(X) for seed in range(SEEDS))
                hits = f"{sum(fit.inertia_ <= 1.001 * reference for fit in fits)} of {SEEDS}"
            speed, cells = against_breathing(X, k, options)
            speeds.append(speed)
            table.add(name, k, hits, *cells)
    add_summary(table, {"Speed": speeds})
    return table


def fit_best(X: Any, row: dict[str, str]) -> tuple[float, float]:
    start = time.perf_counter()
    model = sh.KMeans(int(row["k"]), effort="best", random_state=0).fit(X)
    return model.inertia_ / float(row["sse"]), time.perf_counter() - start


def best(options: Options) -> Iterator[Table]:
    rows = [row for row in read_rows("optima/mssc_reference.csv") if options.wants(row["instance"])]
    table = Table("search-best", ["Data", "k", "Highest inertia", "Lowest", "Longest time"])
    published = (row for row in rows if row["status"] != "hg_means_run")
    for name, group in itertools.groupby(published, lambda row: row["instance"]):
        X, cases = points(name), list(group)
        ratios, seconds = zip(*(fit_best(X, row) for row in cases), strict=True)
        gaps = (f"{ratio - 1:+.3%}" for ratio in (max(ratios), min(ratios)))
        table.add(name, f"{cases[0]['k']} to {cases[-1]['k']}", *gaps, duration(max(seconds)))
    yield table
    table = Table("search-hg-means", ["Data", "k", "Inertia", OURS, "HG-means, recorded"])
    for row in rows:
        if row["status"] == "hg_means_run":
            ratio, seconds = fit_best(points(row["instance"]), row)
            theirs = row["source"].rpartition("; ")[2]
            table.add(row["instance"], row["k"], percent(ratio), duration(seconds), theirs)
    yield table


def one_column(options: Options) -> Table:
    import ckmeans

    table = Table(
        "one-column", ["200,000 values, k=255", OURS, "ckmeans", "Speed", "Inertia ratio"]
    )
    for name in filter(options.wants, ["normal", "lognormal"]):
        x = getattr(np.random.default_rng(0), name)(size=200_000)
        contenders = {
            OURS: lambda seed, x=x: sh.KMeans(255, random_state=seed).fit(x[:, None]).inertia_,
            "ckmeans": lambda _, x=x: ckmeans.ckmeans(x, 255),
        }
        ours, theirs = race(contenders, Options(repeats=options.repeats)).values()
        optimum = sum(len(group) * np.var(group) for group in theirs.results[0])
        cells = (
            duration(ours.seconds),
            duration(theirs.seconds),
            times(theirs.seconds / ours.seconds),
        )
        table.add(name, *cells, f"{max(ours.results) / optimum:.12f}")
    return table


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival("ckmeans"):
        yield one_column(options)
    try:
        if options.wants_rival("bkmeans"):
            yield normal(options)
        if options.wants_rival("hg-means"):
            yield from best(options)
    except MissingDataError as error:
        print(f"skipped the searches: {error}")
