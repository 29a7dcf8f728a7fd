"""A whole k-medoids fit: the runs of the chosen method, and the search."""

from dataclasses import dataclass

import numpy as np

from steinhaus.core.lloyd import Observer, Run
from steinhaus.core.pam import clara
from steinhaus.core.pam import swaps as pam
from steinhaus.core.pam.medoid_set import MedoidSet, Sites
from steinhaus.core.pam.starts import Starter
from steinhaus.core.restarts import best_run
from steinhaus.methods.medoids.search import search

METHODS = "pam", "fasterpam", "clara"

_SAMPLES = {"quick": 5, "normal": 10, "best": 40}
# With fewer sites for each medoid, checking rough distances costs more than they save.
_ROUGH_SITES = 16


@dataclass
class MedoidSettings:
    n_medoids: int
    method: str
    starter: Starter
    n_runs: int
    max_iter: int
    effort: str
    sample_size: int
    memory: int


def fit_medoids(
    sites: Sites,
    settings: MedoidSettings,
    rng: np.random.Generator,
    observe: Observer | None = None,
) -> tuple[MedoidSet, Run]:
    """Return the best medoids of all runs, and the history of their run before the search.

    FasterPAM works on rough distances where those are quicker. The exchanges that fell short by
    less than their errors are then priced exactly.
    """
    if settings.method == "clara":
        return _fit(sites, settings, rng, observe)[:2]
    may_round = settings.method == "fasterpam" and _ROUGH_SITES * settings.n_medoids <= len(sites)
    rough = sites.distances.rough() if may_round else sites.distances
    stored = Sites(rough, sites.rows, sites.weights).stored(settings.memory, settings.n_medoids)
    best, run, is_finished = _fit(stored, settings, rng, observe)
    if rough is sites.distances or not is_finished:
        return best, run
    if stored.are_few:
        values = best.evaluate()
        best.deficits = values.losses - values.gains
    is_doubtful = best.deficits <= rough.slack(best.cost, sites.rows, sites.weights)
    is_doubtful[best.chosen] = False
    if is_doubtful.any():
        exact = MedoidSet(sites, best.chosen)
        if exact.evaluate(np.flatnonzero(is_doubtful)).savings.any():
            del best, stored  # and their matrix
            best = MedoidSet(sites.stored(settings.memory, settings.n_medoids), exact.chosen)
            pam.descend(best, rng, settings.max_iter)
    return best, run


def _fit(
    sites: Sites, settings: MedoidSettings, rng: np.random.Generator, observe: Observer | None
) -> tuple[MedoidSet, Run, bool]:
    """Also return whether no single exchange helps the medoids."""

    def run_once() -> tuple[MedoidSet, Run]:
        medoids = settings.starter(sites, settings.n_medoids, rng)
        if settings.method == "clara":
            n_samples = min(_SAMPLES[settings.effort], settings.max_iter)
            size = settings.sample_size
            iterations = clara.sampled_swaps(medoids, rng, n_samples, size, settings.memory)
        else:
            swaps = pam.best_swaps if settings.method == "pam" else pam.eager_swaps
            iterations = swaps(medoids, rng)
        return medoids, pam.follow(medoids, iterations, settings.max_iter, observe)

    runs = (run_once() for _ in range(settings.n_runs))
    best, run, was_stopped = best_run(runs, lambda medoids: medoids.cost)
    is_finished = settings.method != "clara" and run.ending == "converged" and not was_stopped
    if is_finished:
        search(best, settings.effort, settings.max_iter, rng)
    return best, run, is_finished
