"""MiniBatchKMeans against scikit-learn's, with default settings: whole fits and streams."""

import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sklearn.cluster

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.workloads import DENSE, SPARSE

ALL = DENSE | SPARSE
FITS = (
    "letter",
    "birch1",
    "pixels",
    "patches-27",
    "blobs",
    "mnist",
    "embeddings",
    "bbc-5",
    "bbc-100",
)
STREAMS = "letter", "birch1", "patches-27", "mnist"
CHUNK = 1024


def fit(kind: type, X: Any, k: int) -> Callable[[int], Any]:
    return lambda seed: kind(k, random_state=seed).fit(X)


def stream(kind: type, X: Any, k: int) -> Callable[[int], Any]:
    def run_stream(seed: int) -> Any:
        model = kind(k, random_state=seed)
        for start in range(0, X.shape[0], CHUNK):
            model.partial_fit(X[start : start + CHUNK])
        return model

    return run_stream


def compare(job: Callable[..., Any], X: Any, k: int, options: Options) -> list[str]:
    kinds = {OURS: sh.MiniBatchKMeans, "scikit-learn": sklearn.cluster.MiniBatchKMeans}
    timings = race({name: job(kind, X, k) for name, kind in kinds.items()}, options).values()
    ours, theirs = (timing.seconds for timing in timings)
    our_cost, their_cost = (
        statistics.mean(-m.score(X) for m in timing.results) for timing in timings
    )
    return [duration(ours), duration(theirs), times(theirs / ours), percent(our_cost / their_cost)]


def run(options: Options) -> Iterator[Table]:
    if not options.wants_rival("scikit-learn"):
        return
    header = ["Data", "k", OURS, "scikit-learn", "Speed", "Inertia"]
    table = Table("minibatch", header)
    for name, X, k in options.load({name: ALL[name] for name in FITS}):
        table.add(name, k, *compare(fit, X, k, options))
    yield table
    table = Table("minibatch-stream", header)
    for name, X, k in options.load({name: ALL[name] for name in STREAMS}):
        table.add(name, k, *compare(stream, np.random.default_rng(0).permutation(X), k, options))
    yield table
