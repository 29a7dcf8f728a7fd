"""Exchanging medoids for other rows until no single exchange lowers the cost.

Kaufman and Rousseeuw, "Finding Groups in Data", 1990 (PAM). Schubert and Rousseeuw, "Fast and
eager k-medoids clustering", Information Systems 101, 2021 (FasterPAM).
"""

import itertools
from collections.abc import Iterator

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.lloyd import Observer, Run, Step
from steinhaus.core.pam.medoid_set import MedoidSet

#: Changes the medoids one iteration at a time, and yields whether that was the last.
Iterations = Iterator[bool]

# Candidates that are priced together, and those of them whose distances are then held.
_WINDOW = 512
_SHORTLIST = 16
# Neighbours in the data stay together in runs this long, which a stored matrix serves faster.
_RUN = 16
_MOST_RETRIES = 20


def follow(
    medoids: MedoidSet, iterations: Iterations, max_iter: int, observe: Observer | None = None
) -> Run:
    """Let a method run, and keep its history. In the first iteration all rows count as moved."""
    run = Run()
    counts = medoids.sites.weights > 0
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
    """Run PAM. An iteration makes the best of all exchanges, the first of equals."""
    candidates = np.arange(len(medoids.sites))
    while (values := medoids.evaluate(candidates)).savings.any():
        best = int(values.savings.argmax())
        medoids.put(values.slots[best], best)
        yield False
    yield True


def eager_swaps(medoids: MedoidSet, rng: np.random.Generator) -> Iterations:
    """Run FasterPAM. An iteration goes through the sites, and makes exchanges as it finds them.

    Once all have been seen, the near misses are tried again after each exchange, as most of the
    later ones come from them. That saves whole passes.
    """
    count = len(medoids.sites)
    order = (rng.permutation(-(-count // _RUN))[:, None] * _RUN + np.arange(_RUN)).ravel()
    windows = _windows(order[order < count])
    deficits = np.full(count, np.inf)
    n_failures = 0
    for turn, window in enumerate(itertools.cycle(windows), 1):
        n_failures = 0 if swap_in_any(medoids, window, deficits) else n_failures + 1
        if n_failures == len(windows):
            break
        is_due = turn == len(windows) or (turn > len(windows) and not n_failures)
        if is_due and len(windows) > 1 and _exhaust_near_misses(medoids, deficits):
            n_failures = 0
        if turn % len(windows) == 0:
            yield False
    yield True


def _windows(candidates: Array) -> list[Array]:
    return [candidates[start : start + _WINDOW] for start in range(0, len(candidates), _WINDOW)]


def _exhaust_near_misses(medoids: MedoidSet, deficits: Array) -> bool:
    """Make exchanges with the candidates that fell least short; return whether there were any."""
    count = min(len(deficits) // 16 + 3 * len(medoids.chosen), len(deficits) // 3)
    windows = _windows(np.sort(deficits.argsort(kind="stable")[:count]))
    for done in range(_MOST_RETRIES):
        if not sum(swap_in_any(medoids, window, deficits) for window in windows):
            return done > 0
    return True


def swap_in_any(medoids: MedoidSet, candidates: Array, deficits: Array | None = None) -> bool:
    """Make exchanges with the most promising candidates while that pays; return whether it did.

    Notes in `deficits` by how much each candidate fell short of paying.
    """
    gains, losses, _, savings = medoids.evaluate(candidates)
    if deficits is not None:
        deficits[candidates] = losses - gains
    promising = candidates[np.argsort(-savings, kind="stable")[: np.count_nonzero(savings)]]
    for start in range(0, len(promising), _SHORTLIST):
        if not _swap_in_best(medoids, promising[start : start + _SHORTLIST]):
            return start > 0
    return len(promising) > 0


def _swap_in_best(medoids: MedoidSet, candidates: Array) -> bool:
    columns = medoids.sites.columns(candidates)
    for n_swaps in range(len(candidates)):
        values = medoids.evaluate_columns(columns, len(candidates))
        best = int(values.savings.argmax())
        if not values.savings[best]:
            return n_swaps > 0
        medoids.put(values.slots[best], candidates[best], columns, best)
    return True


def descend(medoids: MedoidSet, rng: np.random.Generator, max_iter: int) -> None:
    """Run FasterPAM without a history."""
    for _ in zip(range(max_iter), eager_swaps(medoids, rng), strict=False):
        pass
