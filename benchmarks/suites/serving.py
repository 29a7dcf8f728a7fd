"""Labelling new rows by prepared centres, against faiss's flat index and scikit-learn."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sklearn.cluster

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, race, times
from benchmarks.large_workloads import training_and_held_out
from benchmarks.summary import add_summary
from benchmarks.workloads import Workload

N_ROWS = 1, 30, 1000, 100_000
TRAINING_ROWS = 140_000
NEAREST = f"{OURS}, nearest"


def some_rows(name: str) -> np.ndarray:
    rows = training_and_held_out(name)[0]
    return rows[np.random.default_rng(0).permutation(len(rows))[: TRAINING_ROWS + max(N_ROWS)]]


WORKLOADS = {
    f"{name}-{k}": Workload(lambda name=name: some_rows(name), k)
    for name, k in [
        ("sift", 256),
        ("sift", 1024),
        ("sift", 65536),
        ("minilm", 1024),
        ("minilm", 8192),
    ]
}


def seconds_per_call(
    calls: dict[str, Callable[[Any], Any]], X: Any, n_rows: int, k: int, options: Options
) -> dict[str, float]:
    """Time calls on successive batches of n_rows, enough of them to outlast the clock's noise."""
    work = (n_rows + 10) * (k + 200) * X.shape[1]
    count = min(int(1e9 / work) + 1, len(X) // n_rows)
    batches = np.split(X[: count * n_rows], count)
    runs = {name: lambda _, f=f: [f(rows) for rows in batches] for name, f in calls.items()}
    timings = race(runs, dataclasses.replace(options, repeats=1) if work > 1e11 else options)
    return {name: timing.seconds / count for name, timing in timings.items()}


def run(options: Options) -> Iterator[Table]:
    import faiss

    options = dataclasses.replace(options, rivals=[])
    header = ["Data", "Rows", "`predict`", "faiss", "Speed", "`nearest(X, 8)` over `predict`"]
    table, speeds = Table("serving", header), []
    one_row = Table("serving-estimator", ["Data", OURS, "scikit-learn", "Speed"])
    for name, X, k in options.load(WORKLOADS):
        training, new = np.split(X, [TRAINING_ROWS])
        model = sh.KMeans(k, effort="draft", random_state=0).fit(training)
        index, flat = sh.CenterIndex(model.cluster_centers_), faiss.IndexFlatL2(X.shape[1])
        flat.add(model.cluster_centers_)
        calls = {
            OURS: index.predict,
            NEAREST: lambda rows, index=index: index.nearest(rows, 8),
            "faiss": lambda rows, flat=flat: flat.search(rows, 1),
        }
        for n_rows in N_ROWS:
            ours, nearest, theirs = seconds_per_call(calls, new, n_rows, k, options).values()
            speeds.append(theirs / ours)
            cells = duration(ours), duration(theirs), times(theirs / ours), times(nearest / ours)
            table.add(name, f"{n_rows:,}", *cells)

        rival = sklearn.cluster.KMeans(2, max_iter=1).fit(training[:100])
        rival.cluster_centers_ = model.cluster_centers_
        calls = {OURS: model.predict, "scikit-learn": rival.predict}
        ours, theirs = seconds_per_call(calls, new, 1, k, options).values()
        one_row.add(name, duration(ours), duration(theirs), times(theirs / ours))
    add_summary(table, {"Speed": speeds})
    yield table
    yield one_row
