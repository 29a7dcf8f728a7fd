"""Thousands of clusters on real vectors, against e-means and the tools that build indexes."""

import functools
import statistics
import sys
import time
import tracemalloc
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import faiss
import numpy as np

import steinhaus as sh
from benchmarks import curves
from benchmarks.contenders import DEFAULT, DRAFT, E_MEANS, OUR_SETTINGS, Setting, setting
from benchmarks.harness import (
    OURS,
    Options,
    Table,
    duration,
    exact_inertia,
    model_at,
    percent,
    race,
    times,
)
from benchmarks.large_workloads import LARGE, training_and_held_out
from benchmarks.summary import add_summary
from steinhaus.base import threads, tuning

HIERARCHICAL = [
    setting("superkmeans", hierarchical=True, quantizer=name)
    for name in ("f32", "sq8", "lvq4", "rabitq")
]
FAISS = setting("faiss", niter=10)  # as its IVF indexes train
#: Each rival's settings, with the most clusters for which it runs: some would take an hour.
RIVALS = {
    E_MEANS: 65536,
    HIERARCHICAL[1]: 65536,
    **dict.fromkeys([HIERARCHICAL[0], setting("QGKMeans", niter=5)], 16384),
    **dict.fromkeys([*HIERARCHICAL[2:], setting("e-means", nepochs=1)], 4096),
    FAISS: 4096,
}
DRAWN = "minilm-4096", "xlmr-4096", "sift-16384"
CORES, QUERIES = 16, 4000
#: The rows that a query scans, in lists of the mean size.
LISTS_SCANNED = 16


class Result(NamedTuple):
    seconds: float
    inertia: float
    held_out: float
    centers: np.ndarray


def measure(X: Any, held_out: Any, k: int, options: Options) -> dict[Setting, Result]:
    """Our default and draft run three times, or twice at the largest k. All else runs once."""
    results = {}
    for each in [*OUR_SETTINGS, *RIVALS]:
        if each.tool != OURS and not (options.wants_rival(each.tool) and k <= RIVALS[each]):
            continue
        repeats = min(options.repeats, 2 + (k < 65536)) if each in (DEFAULT, DRAFT) else 1
        run = functools.partial(each.fit, X, k)
        timing = race({each.name: run}, Options(repeats=repeats), is_warm=True)[each.name]
        costs = [
            statistics.mean(exact_inertia(rows, found) for found in timing.results)
            for rows in (X, held_out)
        ]
        results[each] = Result(timing.seconds, *costs, timing.results[0])
        print(
            f"     {each.name}: {timing.seconds:.3g} s, {costs[0]:.6g}", file=sys.stderr, flush=True
        )
    return results


def recall(X: Any, queries: Any, neighbors: Any, centers: Any) -> float:
    """Return an IVF index's recall@10 where it scans LISTS_SCANNED / k of the rows on average."""
    labels = model_at(centers).predict(X)
    probed = faiss.knn(queries, centers, 4 * LISTS_SCANNED)[1]
    scanned = np.bincount(labels, minlength=len(centers))[probed].cumsum(axis=1).mean(axis=0)
    found = (labels[neighbors][:, :, None] == probed[:, None, :]).cumsum(axis=2).mean(axis=(0, 1))
    return float(np.interp(LISTS_SCANNED * len(X) / len(centers), scanned, found))


def on_many_cores(X: Any, k: int) -> list[str]:
    """Run the tasks that CORES threads would get one by one, and time what lies between them."""
    inside = longest = 0.0

    def run_in_turn(task: Any, n_tasks: int, n_threads: int) -> list[Any]:
        nonlocal inside, longest
        results, busy = [], np.zeros(n_threads)
        for index in range(n_tasks):
            start = time.thread_time()
            results.append(task(index, 0))
            busy[busy.argmin()] += time.thread_time() - start
        if n_tasks > 1:
            inside, longest = inside + busy.sum(), longest + busy.max()
        return results

    with mock.patch.object(threads, "run_tasks", run_in_turn):
        start = time.thread_time()
        sh.KMeans(k, n_threads=CORES, random_state=0).fit(X)
        total = time.thread_time() - start
    return [f"{100 * (1 - inside / total):.1f}%", times(total / (total - inside + longest))]


def peak_memory(X: Any, k: int) -> list[str]:
    tracemalloc.start()
    DEFAULT.fit(X, k, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{size / 2**20:.0f}" for size in (peak, tuning.DEFAULT_MEMORY + X.size + 32 * len(X))]


def run(options: Options) -> Iterator[Table]:
    header = ["Data", OURS, "e-means", "Speed", "Inertia", "Inertia, held out"]
    default, frontier, drawn = Table("large", header), curves.new_table("large-frontier"), {}
    draft = Table(
        "draft",
        [
            "Data",
            "draft",
            "Over our default's inertia",
            "SuperKMeans",
            "Its quantiser",
            "Speed",
            "Inertia",
        ],
    )
    index = Table("recall", ["Data", OURS, "draft", "e-means", "faiss"])
    cores = Table(
        "cores",
        [
            "Data",
            "Outside parallel sections",
            f"Implied on {CORES} cores",
            "Peak, MB",
            "Its limit, MB",
        ],
    )
    for name, X, k in options.load(LARGE):
        held_out = training_and_held_out(name.partition("-")[0])[1]
        DRAFT.fit(X[:: len(X) // 2**15].copy(), min(k, 2048), 0)  # compiles the kernels
        results = measure(X, held_out, k, options)
        ours, rough = results[DEFAULT], results[DRAFT]
        if theirs := results.get(E_MEANS):
            speed = times(theirs.seconds / ours.seconds)
            excess = (
                percent(ours.inertia / theirs.inertia),
                percent(ours.held_out / theirs.held_out),
            )
            default.add(name, duration(ours.seconds), duration(theirs.seconds), speed, *excess)
        if modes := [each for each in HIERARCHICAL if each in results]:
            fastest = min(modes, key=lambda each: results[each].seconds)
            lowest = min(results[each].inertia for each in modes)
            seconds = results[fastest].seconds
            cells = (
                duration(seconds),
                dict(fastest.options)["quantizer"],
                times(seconds / rough.seconds),
            )
            draft.add(
                name,
                duration(rough.seconds),
                percent(rough.inertia / ours.inertia),
                *cells,
                percent(rough.inertia / lowest),
            )
        points = {each: curves.Point(*result[:2]) for each, result in results.items()}
        if len(results) > len(OUR_SETTINGS):
            curves.add_closest(frontier, name, points)
        drawn[name] = points
        queries = held_out[:QUERIES]
        neighbors = faiss.knn(queries, X, 10)[1]
        compared = (
            results[each].centers for each in (DEFAULT, DRAFT, E_MEANS, FAISS) if each in results
        )
        index.add(name, *(f"{recall(X, queries, neighbors, centers):.3f}" for centers in compared))
        cores.add(name, *on_many_cores(X, k), *peak_memory(X, k))
    for table in default, draft:
        column = table.header.index("Speed")
        add_summary(table, {"Speed": [float(row[column].rstrip("x")) for row in table.rows]})
    if set(DRAWN) <= set(drawn) and not options.rivals:
        curves.draw("frontier", {name: drawn[name] for name in DRAWN})
    yield from (default, draft, frontier, index, cores)
