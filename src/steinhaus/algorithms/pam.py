"""Exchanging medoids for other rows until no single exchange lowers the cost.

Kaufman and Rousseeuw, "Finding Groups in Data", 1990 (PAM). Schubert and Rousseeuw, "Fast and
eager k-medoids clustering", Information Systems 101, 2021 (FasterPAM).
"""

from collections.abc import Callable, Iterator

import numpy as np

from steinhaus.algorithms.lloyd import Run, Step
from steinhaus.engine.medoids import MedoidSet
from steinhaus.kernels.layouts import Array

#: Changes the medoids one iteration at a time, and yields whether that was the last.
Iterations = Iterator[bool]
Observer = Callable[[MedoidSet, list[Step]], bool]

# Candidates that are priced together, and those of them whose distances are then held.
_WINDOW = 512
_SHORTLIST = 16
# Neighbours in the data stay together in runs this long, which a stored matrix serves faster.
_RUN = 16


def follow(
    medoids: MedoidSet, iterations: Iterations, max_iter: int, observe: Observer | None = None
) -> Run:
    """Let a method run, and keep its history. In the first iteration all rows count as moved."""
    run, counts = Run(), medoids.sites.weights > 0
    before = np.full(len(counts), -1)
    for is_last in iterations:
        moved = int(np.count_nonzero((medoids.labels != before) & counts))
        run.history.append(Step(medoids.cost, moved))
        before = medoids.labels.copy()
        if observe is not None and observe(medoids, run.history):
            run.ending = "callback"
        elif is_last:
            run.ending = "converged"
        if run.ending != "max_iter" or len(run.history) == max_iter:
            break
    return run


def best_swaps(medoids: MedoidSet, _: np.random.Generator) -> Iterations:
    """PAM. An iteration makes the best of all exchanges, the first of equals."""
    candidates = np.arange(len(medoids.sites))
    while (offers := medoids.appraise(candidates)).savings.any():
        best = int(offers.savings.argmax())
        medoids.put(offers.slots[best], best)
        yield False
    yield True


def eager_swaps(medoids: MedoidSet, rng: np.random.Generator) -> Iterations:
    """FasterPAM. An iteration goes once through the sites, and makes exchanges as it finds them."""
    count = len(medoids.sites)
    order = (rng.permutation(-(-count // _RUN))[:, None] * _RUN + np.arange(_RUN)).ravel()
    order = order[order < count]
    windows = [order[start : start + _WINDOW] for start in range(0, count, _WINDOW)]
    in_vain = 0
    while True:
        for window in windows:
            in_vain = 0 if swap_in_any(medoids, window) else in_vain + 1
            if in_vain == len(windows):
                yield True
                return
        yield False


def swap_in_any(medoids: MedoidSet, candidates: Array) -> bool:
    """Make exchanges with the most promising candidates while that pays; return whether it did."""
    savings = medoids.appraise(candidates).savings
    promising = candidates[np.argsort(-savings, kind="stable")[: np.count_nonzero(savings)]]
    for start in range(0, len(promising), _SHORTLIST):
        if not _swap_in_best(medoids, promising[start : start + _SHORTLIST]):
            return start > 0
    return len(promising) > 0


def _swap_in_best(medoids: MedoidSet, candidates: Array) -> bool:
    columns = medoids.sites.columns(candidates)
    for n_swaps in range(len(candidates)):
        offers = medoids.appraise_columns(columns, len(candidates))
        best = int(offers.savings.argmax())
        if not offers.savings[best]:
            return n_swaps > 0
        medoids.put(offers.slots[best], candidates[best], columns, best)
    return True


def descend(medoids: MedoidSet, rng: np.random.Generator, max_iter: int) -> None:
    """FasterPAM without a history."""
    for _ in zip(range(max_iter), eager_swaps(medoids, rng), strict=False):
        pass
