"""Keeping the best of several runs."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from steinhaus.algorithms.lloyd import Run, Steps

T = TypeVar("T")


def best_run(runs: Iterable[tuple[T, Run]], cost: Callable[[T], float]) -> tuple[T, Run, bool]:
    """The first result of the lowest cost, its run, and whether a callback ended the restarts."""
    best = None
    for result, run in runs:
        own = cost(result)
        if best is None or own < best[0]:
            best = own, result, run
        if run.ending == "callback":
            break
    assert best is not None
    return best[1], best[2], run.ending == "callback"


def root_cost(state: Steps) -> float:
    """The root of the cost in the data's units, so that runs in different frames compare."""
    return math.sqrt(state.cost) / state.data.frame.scale
