"""What each level of `effort` does after the first run."""

from typing import Protocol

import numpy as np

from steinhaus.base.threads import run_interruptibly
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import Run, RunStore
from steinhaus.core.partition import LloydSteps
from steinhaus.core.remote import AnyDataset, RemoteDataset
from steinhaus.kmeans.fit import Fit, fit_from_starts
from steinhaus.kmeans.one_column.optimum import distinct_values, optimal_centers
from steinhaus.kmeans.search.breathing import breathe
from steinhaus.kmeans.search.coreset import summarize
from steinhaus.kmeans.seeding.starts import METHODS, Start
from steinhaus.kmeans.swaps.search import short_search

# Up to this many distinct values, the optimum for one column takes about a second.
_AFFORDABLE_VALUES = 2**20
# The run that follows a search starts at or near its end, and must get there.
LEAST_ITERATIONS = 300
# Per row, in multiply-adds.
_SORTING_WORK = 4000


class ResumableStore(RunStore[LloydSteps], Protocol):
    def resumed(self, data: AnyDataset) -> Start | None:
        """Return the saved centres of the next run, if it had begun."""


def improve_fit(
    fit: Fit,
    effort: str,
    rng: np.random.Generator,
    algorithm: str = "auto",
    max_iter: int = 300,
    tol: float = 1e-4,
    checkpoint: ResumableStore | None = None,
) -> Fit:
    """Search from a fit's solution and converge again. The result keeps the first run's history."""
    solution, data = fit.solution, fit.solution.centers.data
    is_optimal = len(solution.centers) == 1 or solution.cost == 0
    if effort == "quick" or is_optimal or fit.run.ending == "callback":
        return fit
    is_remote = isinstance(data, RemoteDataset)
    if (start := optimal_start(data, len(solution.centers), effort, solution.cost)) is not None:
        tol = 0
    elif fit.run.ending != "converged":
        return fit
    elif getattr(data, "backend", None) == "cuda" and data.n_columns > 1:
        points = breathe(solution, data.errors_and_utilities, effort, rng)
        start = None if points is None else Start(CenterSet.at(data, points))
    else:
        start = (_search_on_a_sample if is_remote else _search)(fit, effort, rng)
    if start is None:
        return fit
    if checkpoint is not None:
        start = checkpoint.resumed(data) or start
    max_iter = max(max_iter, LEAST_ITERATIONS)
    final = fit_from_starts([start], algorithm, max_iter, tol, log=checkpoint)
    if solution.beats(final.solution):
        return fit
    return Fit(final.solution, Run(fit.run.history, final.run.ending), fit.algorithm)


def _search_on_a_sample(fit: Fit, effort: str, rng: np.random.Generator) -> Start | None:
    """Search on a coreset, as the searches move single rows and so need them in memory."""
    centers = fit.solution.centers
    sample = summarize(fit.solution, rng)
    draft = fit_from_starts([Start(CenterSet.at(sample, centers.values))])
    better = improve_fit(draft, effort, rng).solution
    # k-means|| saw few rows of a large group. A second start makes up for that, and costs no pass.
    if effort == "normal" and sample.n_columns > 1 and sample.n_rows > len(centers):
        fresh = fit_from_starts([METHODS["k-means++"].start(sample, len(centers), rng)])
        better = min(better, improve_fit(fresh, effort, rng).solution, key=lambda found: found.rank)
    if not better.beats(draft.solution):
        return None
    return Start(CenterSet.at(centers.data, better.centers.values))


def optimal_start(
    data: AnyDataset, n_centers: int, effort: str, known_cost: float | None = None
) -> Start | None:
    """Return the best centres of one column in memory, where this effort affords them."""
    if isinstance(data, RemoteDataset) or data.n_columns > 1 or data.on_sphere or n_centers == 1:
        return None
    values, weights = run_interruptibly(lambda: distinct_values(data), _SORTING_WORK * data.n_rows)
    if len(values) <= n_centers or (effort == "normal" and len(values) > _AFFORDABLE_VALUES):
        return None
    centers = optimal_centers(values, weights, data.frame.scale, n_centers, known_cost)
    return Start(CenterSet.at(data, centers))


def _search(fit: Fit, effort: str, rng: np.random.Generator) -> Start | None:
    centers = fit.solution.centers
    search = short_search(centers, fit.solution.labels, rng)
    if effort == "best":
        from steinhaus.kmeans.search.evolution import evolve

        return Start(CenterSet.at(centers.data, evolve(search.centers(), search.labels(), rng)))
    return None if search.centers() is centers else Start(search.centers(), search.labels())
