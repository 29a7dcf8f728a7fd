"""Timing contenders fairly, and turning the results into tables."""

import gc
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import scipy.sparse

import steinhaus as sh
from benchmarks.workloads import MissingDataError

T = TypeVar("T")

OURS = "steinhaus"
# BLAS and OpenMP threads spin for a while after a call, which would slow the next contender.
_PAUSE = 0.06
# Warming up makes no difference to a rival's run that takes longer than this.
_LONG_RUN = 1.0
_SHORT_RUN = 0.01


@dataclass
class Options:
    workloads: list[str] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list)
    repeats: int = 3
    clock: Callable[[], float] = time.perf_counter
    # For shapes that are drawn at random:
    seed: int = 0
    draws: int = 8  # for each call
    seconds: float = 2  # about the most that one call of a rival may take

    def wants(self, workload: str) -> bool:
        return not self.workloads or workload in self.workloads

    def wants_rival(self, rival: str) -> bool:
        return not self.rivals or rival in self.rivals

    def load(self, workloads: Mapping[str, Any]) -> Iterator[tuple[str, Any, int]]:
        """Name, rows and k of each wanted workload whose data is at hand."""
        for name, workload in workloads.items():
            if self.wants(name):
                try:
                    yield name, workload.load(), workload.k
                except MissingDataError as error:
                    print(f"skipped {name}: {error}", file=sys.stderr)


@dataclass
class Timing:
    times: list[float] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)


def race(
    contenders: Mapping[str, Callable[[int], Any]],
    options: Options,
    repeats: int | None = None,
    is_warm: bool = False,
    enough: tuple[int, float] | None = None,
) -> dict[str, Timing]:
    """Time the wanted contenders in turns, warm. Each is called with the seeds 0, 1, 2, ...

    With `enough`, the race ends after so many seeds or seconds, in place of the repeats.
    """

    def run(name: str, seed: int) -> tuple[float, Any]:
        start = options.clock()
        result = contenders[name](seed)
        return options.clock() - start, result

    def run_warm(name: str, seed: int) -> tuple[float, Any]:
        time.sleep(_PAUSE)
        seconds, result = run(name, seed)
        is_first = seed == 0 and not is_warm and (name.startswith(OURS) or seconds < _LONG_RUN)
        # The pause leaves the caches cold and the threads asleep, which a short call would show.
        return run(name, seed) if is_first or seconds < _SHORT_RUN else (seconds, result)

    timings = {
        name: Timing() for name in contenders if name.startswith(OURS) or options.wants_rival(name)
    }
    n_seeds, most_seconds = enough or (max(repeats or 0, options.repeats), math.inf)
    gc.collect()
    for seed in range(n_seeds):
        for name, timing in timings.items():
            seconds, result = run_warm(name, seed)
            timing.times.append(seconds)
            timing.results.append(result)
        if (
            sum(sum(timing.times) + _PAUSE * (seed + 1) for timing in timings.values())
            > most_seconds
        ):
            break
    return timings


def inertia(X: Any, centers: Any) -> float:
    """The sum of squared distances from all rows to their nearest centres, in float64."""
    is_sparse = scipy.sparse.issparse(X)
    centers = np.asarray(centers, np.float64)
    origin = np.zeros(X.shape[1]) if is_sparse else centers.mean(axis=0)
    centers = centers - origin
    total, norms, step = 0.0, (centers**2).sum(axis=1), 2**19 // len(centers) + 1
    for start in range(0, X.shape[0], step):
        rows = X[start : start + step].astype(np.float64)
        rows = scipy.sparse.csr_array(rows) if is_sparse else rows - origin
        total += (rows * rows).sum() + (norms - rows @ (2 * centers.T)).min(axis=1).sum()
    return float(total)


def model_at(centers: Any) -> sh.KMeans:
    model = sh.KMeans(len(centers))
    model.cluster_centers_, model.n_features_in_ = np.asarray(centers), centers.shape[1]
    return model


def exact_inertia(X: Any, centers: Any) -> float:
    """The same by our own exact labels, where the matrix product would take minutes."""
    return -model_at(centers).score(X)


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(list(values) or [float("nan")])


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x"


def percent(ratio: float) -> str:
    """How far a ratio is from 1."""
    return f"{round(100 * (ratio - 1), 2) + 0:+.2f}%"


@dataclass
class Table:
    """Goes between the lines `<!-- name -->` and `<!-- /name -->` in the docs."""

    name: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def add(self, *cells: Any) -> None:
        self.rows.append([*map(str, cells), *[""] * (len(self.header) - len(cells))])
        print("  ", *cells, sep="  ", file=sys.stderr, flush=True)

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
