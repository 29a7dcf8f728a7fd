"""Inertia against time on the ten workloads, beside several settings of each rival."""

import functools
import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks import curves
from benchmarks.contenders import E_MEANS, OUR_SETTINGS, setting
from benchmarks.harness import OURS, Options, Table, exact_inertia, race
from benchmarks.workloads import DENSE

#: Where a job takes a few milliseconds, this is rougher and quicker than a draft.
RANDOM = setting(OURS, init="random", n_init=1, effort="quick", max_iter=2)
RIVALS = [
    setting("e-means", nepochs=1),
    setting("e-means", nepochs=2),
    E_MEANS,
    setting("faiss", niter=2),
    setting("faiss", niter=10),
    setting("superkmeans", hierarchical=False, iters=2),
    setting("superkmeans", hierarchical=True),
    setting("superkmeans", hierarchical=False, quantizer="sq8", sampling_fraction=1.0),
    setting("QGKMeans", niter=3),
]


def measure(X: Any, k: int, options: Options) -> curves.Curves:
    settings = {
        each.name: each
        for each in [RANDOM, *OUR_SETTINGS, *RIVALS]
        if each.tool == OURS or (options.wants_rival(each.tool) and each.suits(X, k))
    }
    runs = {name: functools.partial(each.fit, X, k) for name, each in settings.items()}
    return {
        settings[name]: curves.Point(
            timing.seconds, statistics.mean(exact_inertia(X, centers) for centers in timing.results)
        )
        for name, timing in race(runs, Options(repeats=options.repeats)).items()
    }


def run(options: Options) -> Iterator[Table]:
    table = curves.new_table("frontier")
    for name, X, k in options.load(DENSE):
        curves.add_closest(table, name, measure(X, k, options))
    yield table
