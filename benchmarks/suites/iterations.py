"""Fifty iterations from the same centres, against the fastest rival on each workload."""

import functools
import importlib.util
import time
from collections.abc import Callable, Iterator
from typing import Any

import steinhaus as sh
from benchmarks import rivals
from benchmarks.harness import OURS, Options, Table, duration, inertia, percent, race, times
from benchmarks.summary import add_summary
from benchmarks.workloads import DENSE

Runner = Callable[[int], Any]
# A rival gets to the race if a short trial puts it within this factor of the fastest.
_WITHIN = 1.25


def all_rivals(X: Any, start: Any, options: Options) -> dict[str, Runner]:
    labels = sh.KMeans(len(start), init=start, max_iter=1).fit(start).predict(X)
    found: dict[str, Runner] = {
        "scikit-learn": functools.partial(rivals.scikit_learn, X, start),
        "scikit-learn-elkan": functools.partial(rivals.scikit_learn, X, start, algorithm="elkan"),
        "intelex": functools.partial(rivals.intelex, X, start),
        "faiss": functools.partial(rivals.faiss_on_all_rows, X, start),
        "opencv": functools.partial(rivals.opencv, X, labels, len(start)),
    }
    if importlib.util.find_spec("sklearnex") is None:
        del found["intelex"]
    return {name: runner for name, runner in found.items() if options.wants_rival(name)}


def seconds_for(runner: Runner, n_iter: int) -> float:
    start = time.perf_counter()
    runner(n_iter)
    return time.perf_counter() - start


def finalists(runners: dict[str, Runner], n_iter: int, is_large: bool) -> list[str]:
    """Large jobs are estimated from a few iterations, but not Elkan's, whose later ones cost less.

    scikit-learn always races.
    """
    estimates = {}
    for name, runner in runners.items():
        if is_large and name != "scikit-learn-elkan":
            one, four = seconds_for(runner, 1), seconds_for(runner, 4)
            estimates[name] = max(one + (four - one) / 3 * (n_iter - 1), four)
        else:
            estimates[name] = min(seconds_for(runner, n_iter) for _ in range(2 - is_large))
    limit = _WITHIN * min(estimates.values())
    return [name for name, guess in estimates.items() if guess <= limit or name == "scikit-learn"]


def run(options: Options) -> Iterator[Table]:
    header = ["Data", "Iterations", "Method", OURS, "Fastest rival", "Its time", "Speed", "Inertia"]
    table, speeds = Table("iterations", header), []
    for name, X, k in options.load(DENSE):
        start = sh.kmeans_plusplus(X, k, random_state=0)[0]
        model = sh.KMeans(k, init=start, max_iter=50, tol=0).fit(X)
        n_iter, runners = model.n_iter_, all_rivals(X, start, options)
        contenders = {OURS: lambda _, model=model, X=X: model.fit(X).cluster_centers_} | {
            rival: lambda _, runner=runners[rival], n_iter=n_iter: runner(n_iter)
            for rival in finalists(runners, n_iter, X.size * k > 1e9)
        }
        timings = race(contenders, options)
        ours = timings.pop(OURS)
        rival, best = min(timings.items(), key=lambda pair: pair[1].seconds)
        speeds.append(best.seconds / ours.seconds)
        gap = percent(inertia(X, ours.results[0]) / inertia(X, best.results[0]))
        cells = duration(ours.seconds), rival, duration(best.seconds), times(speeds[-1]), gap
        table.add(name, n_iter, model.algorithm_, *cells)
    add_summary(table, {"Speed": speeds})
    yield table
