"""Exchanging medoids for other rows until no single exchange lowers the cost.

Kaufman and Rousseeuw, "Finding Groups in Data", 1990 (PAM). Schubert and Rousseeuw, "Fast and
eager k-medoids clustering", Information Systems 101, 2021 (FasterPAM).
"""

from collections.abc import Iterator

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.lloyd import Observer, Run, Step
from steinhaus.core.pam.medoid_set import MedoidSet
from steinhaus.core.pam.pool import Pool, put_site

#: Changes the medoids one iteration at a time, and yields whether that was the last.
Iterations = Iterator[bool]

_NEAR_MISS_SHARE = 8  # one in so many sites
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
    while (values := medoids.evaluate()).savings.any():
        best = int(values.savings.argmax())
        put_site(medoids, int(values.slots[best]), best)
        yield False
    medoids.deficits = values.losses - values.gains
    yield True


def eager_swaps(medoids: MedoidSet, rng: np.random.Generator) -> Iterations:
    """Run FasterPAM. An iteration prices all sites, and makes exchanges with the best of them.

    It then tries the near misses again and again, as most of the later exchanges come from them.
    That saves whole passes. Before the first pass, random sites stand in for them.
    """
    sites = medoids.sites
    if sites.are_few:
        if Pool(sites, sites.rows).exchange(medoids):
            yield False
    else:
        count = len(sites) // _NEAR_MISS_SHARE + 3 * len(medoids.chosen)
        _exhaust(medoids, rng.permutation(len(sites))[:count])
        while len(ranked := _by_promise(medoids)) and swap_in_any(medoids, ranked):
            _exhaust(medoids, ranked[:count])
            yield False
    yield True


def _by_promise(medoids: MedoidSet, candidates: Array | None = None) -> Array:
    """Return the candidates in the order of what they save, or none if none saves anything."""
    gains, losses, _, savings = medoids.evaluate(candidates)
    if candidates is None:
        medoids.deficits = losses - gains
    if not savings.any():
        return np.empty(0, np.intp)
    order = np.lexsort((losses - gains, -savings))
    return order if candidates is None else candidates[order]


def _exhaust(medoids: MedoidSet, candidates: Array) -> None:
    if len(candidates) <= 2 * medoids.sites.pool_size(len(medoids.chosen)):
        Pool.beside(medoids, candidates).exchange(medoids)
        return
    for _ in range(_MOST_RETRIES):
        if not (len(ranked := _by_promise(medoids, candidates)) and swap_in_any(medoids, ranked)):
            return


def swap_in_any(medoids: MedoidSet, candidates: Array) -> bool:
    """Make exchanges with the first of these sites while that pays; return whether it did."""
    size, has_swapped = medoids.sites.pool_size(len(medoids.chosen)), False
    for start in range(0, min(len(candidates), max(size, 3 * len(medoids.chosen))), size):
        if not Pool.beside(medoids, candidates[start:][:size]).exchange(medoids):
            break
        has_swapped = True
    return has_swapped


def descend(medoids: MedoidSet, rng: np.random.Generator, max_iter: int) -> None:
    """Run FasterPAM without a history."""
    for _ in zip(range(max_iter), eager_swaps(medoids, rng), strict=False):
        pass
