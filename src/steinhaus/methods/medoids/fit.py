"""A whole k-medoids fit: the choice of a method, its restarts, and the search."""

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
# The most rows whose pairs "auto" goes through, and the least rows in a sample.
_ALL_PAIRS, _SAMPLE = 20_000, 2_000
# A distance that Python computes costs as much as this number squared of the others.
_PYTHON_HANDICAP = 10


def default_sample_size(n_medoids: int, is_python: bool) -> int:
    return _SAMPLE // (_PYTHON_HANDICAP if is_python else 1) + 8 * n_medoids


def method_for_size(n_rows: int, sample_size: int, is_python: bool) -> str:
    limit = max(_ALL_PAIRS // (_PYTHON_HANDICAP if is_python else 1), 3 * sample_size)
    return "fasterpam" if n_rows <= limit else "clara"


@dataclass
class Plan:
    n_medoids: int
    method: str
    starter: Starter
    n_runs: int
    max_iter: int
    effort: str
    sample_size: int
    memory: int


def fit_medoids(
    sites: Sites, plan: Plan, rng: np.random.Generator, observe: Observer | None = None
) -> tuple[MedoidSet, Run]:
    """The best medoids of all runs, and how their run went before the search."""

    def run_once() -> tuple[MedoidSet, Run]:
        medoids = plan.starter(sites, plan.n_medoids, rng)
        if plan.method == "clara":
            size, n_samples = plan.sample_size, min(_SAMPLES[plan.effort], plan.max_iter)
            iterations = clara.sampled_swaps(medoids, rng, n_samples, size, plan.memory)
        else:
            iterations = (pam.best_swaps if plan.method == "pam" else pam.eager_swaps)(medoids, rng)
        return medoids, pam.follow(medoids, iterations, plan.max_iter, observe)

    runs = (run_once() for _ in range(plan.n_runs))
    best, run, was_stopped = best_run(runs, lambda medoids: medoids.cost)
    if plan.method != "clara" and run.ending == "converged" and not was_stopped:
        search(best, plan.effort, plan.max_iter, rng)
    return best, run
