"""Keeping the best of several runs."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from steinhaus.core.lloyd import Run, Steps
from steinhaus.core.units import Units

T = TypeVar("T")


def best_run(
    runs: Iterable[tuple[T, Run]], cost: Callable[[T], float | tuple[float, float]]
) -> tuple[T, Run, bool]:
    """Return the first result of the lowest cost, its run, and whether a callback stopped."""
    best = None
    for result, run in runs:
        value = cost(result)
        if best is None or value < best[0]:  # type: ignore[operator]
            best = value, result, run
        if run.ending == "callback":
            break
    assert best is not None
    return best[1], best[2], run.ending == "callback"


def cost_rank(cost: float, units: Units) -> tuple[float, float]:
    """Return a key by which costs in different frames compare exactly, however large they are."""
    mantissa, exponent = math.frexp(cost)
    return exponent - 2 * math.frexp(units.frame.scale)[1] if cost > 0 else -math.inf, mantissa


def rank_of(state: Steps) -> tuple[float, float]:
    return cost_rank(state.cost, state.data)
