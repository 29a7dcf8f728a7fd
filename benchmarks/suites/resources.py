"""Start-up, memory, growth with the rows, and the gain from more cores."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from typing import Any

import sklearn.cluster
from sklearn.datasets import load_iris

import steinhaus as sh
from benchmarks import workloads
from benchmarks.harness import OURS, Options, Table, duration, race, times
from steinhaus.base.threads import default_thread_count

IRIS = "from sklearn.datasets import load_iris; X, k = load_iris().data, 3"
LARGE = "from benchmarks.workloads import DENSE; X, k = DENSE[{!r}].load(), 256"
FIT = "{}; from {} import KMeans; KMeans(k, random_state=0).fit(X)"
TIMED_FIT = (
    "{}; from steinhaus import KMeans; import time; start = time.perf_counter(); "
    "KMeans(k, random_state=0).fit(X); print(time.perf_counter() - start)"
)
GROWING = {
    "patches-27": (lambda n: workloads.patches(3, n), 50_000, 256),
    "blobs": (workloads.blobs, 500_000, 10),
    "noise": (workloads.noise, 20_000, 256),
}


def python(code: str, **environment: str) -> str:
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def first_fit(loading: str) -> str:
    with tempfile.TemporaryDirectory() as cache:
        return duration(float(python(TIMED_FIT.format(loading), STEINHAUS_CACHE_DIR=cache)))


def start_up(options: Options) -> Table:
    table = Table("start-up", ["Measure", OURS, "scikit-learn", "Time over scikit-learn's"])
    table.add("First fit ever, iris", first_fit(IRIS))
    for name in "patches-27", "patches-108":
        table.add(f"First fit ever, {name} with k=256", first_fit(LARGE.format(name)))
    X, count = load_iris().data, 100
    modules = {OURS: sh, "scikit-learn": sklearn.cluster}
    processes = {
        name: lambda _, module=module: python(FIT.format(IRIS, module.__name__))
        for name, module in modules.items()
    }
    fits = {
        name: lambda _, module=module: [
            module.KMeans(3, random_state=s).fit(X) for s in range(count)
        ]
        for name, module in modules.items()
    }
    for label, jobs, size in (
        ("Later process: import and fit", processes, 1),
        ("Warm fit", fits, count),
    ):
        ours, theirs = (timing.seconds / size for timing in race(jobs, Options(), 5).values())
        table.add(f"{label}, iris", duration(ours), duration(theirs), f"{ours / theirs:.2f}")
    return table


def peak_bytes(model: Any, X: Any) -> int:
    """All of a fit's memory is NumPy's, which tracemalloc sees."""
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory_and_cores(options: Options) -> Table:
    n_threads = default_thread_count()
    header = ["Data", "Rows, MB", "lloyd, MB", "Its limit, MB", "Default, MB"]
    table = Table("memory", [*header, f"quick on {n_threads} threads over 1"])
    for name, X, k in options.load(workloads.DENSE):
        models = sh.KMeans(k, algorithm="lloyd", max_iter=2), sh.KMeans(k, random_state=0)
        plain, default = (peak_bytes(model.fit(X[: 20 * k]), X) for model in models)
        limit = X.nbytes / 4 + 32 * len(X) + 1e8
        fits = {
            f"{OURS} {count}": lambda seed, X=X, k=k, count=count: sh.KMeans(
                k, effort="quick", random_state=seed, n_threads=count
            ).fit(X)
            for count in (1, n_threads)
        }
        seconds = [timing.seconds for timing in race(fits, options).values()]
        sizes = (f"{size / 1e6:.0f}" for size in (X.nbytes, plain, limit, default))
        table.add(name, *sizes, times(seconds[0] / seconds[-1]))
    return table


def growth(options: Options) -> Table:
    table = Table("growth", ["Data", "Rows", "Time", "At 10x the rows", "Memory at 10x the rows"])
    for name, (load, n_rows, k) in GROWING.items():
        if options.wants(name):
            model = sh.KMeans(k, effort="quick", max_iter=20, tol=0, random_state=0)
            sets = load(n_rows), load(10 * n_rows)
            fits = {f"{OURS} {len(X)}": lambda _, X=X, model=model: model.fit(X) for X in sets}
            small, large = (t.seconds for t in race(fits, options).values())
            memory = peak_bytes(model, sets[1]) / peak_bytes(model, sets[0])
            table.add(name, f"{n_rows:,}", duration(small), times(large / small), times(memory))
    return table


def run(options: Options) -> Iterator[Table]:
    if options.wants("iris"):
        yield start_up(options)
    yield memory_and_cores(options)
    yield growth(options)
