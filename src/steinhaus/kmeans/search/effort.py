"""What each level of `effort` does after the first run."""

import numpy as np

from steinhaus.base.threads import run_interruptibly
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import Run
from steinhaus.core.remote import RemoteDataset
from steinhaus.kmeans.checkpoint import Checkpoint
from steinhaus.kmeans.fit import Fit, fit_from_starts
from steinhaus.kmeans.one_column.optimum import distinct_values, optimal_centers
from steinhaus.kmeans.search.breathing import breathe
from steinhaus.kmeans.search.coreset import summarize
from steinhaus.kmeans.search.swaps import short_search
from steinhaus.kmeans.seeding.starts import METHODS, Start

EFFORTS = "quick", "normal", "best"

# Up to this many distinct values, the optimum for one column takes about a second.
_AFFORDABLE_VALUES = 2**20
# The run that follows a search starts at or near its end, and must get there.
_LEAST_ITERATIONS = 300
# Per row, in multiply-adds.
_SORTING_WORK = 4000


def improve_fit(
    fit: Fit,
    effort: str,
    rng: np.random.Generator,
    algorithm: str = "auto",
    max_iter: int = 300,
    tol: float = 1e-4,
    checkpoint: Checkpoint | None = None,
) -> Fit:
    """Search from a fit's solution and converge again. The result keeps the first run's history."""
    solution, data = fit.solution, fit.solution.centers.data
    is_optimal = len(solution.centers) == 1 or solution.cost == 0
    if effort == "quick" or is_optimal or fit.run.ending == "callback":
        return fit
    if getattr(data, "place", None) == "cuda" and data.n_columns > 1:
        start = _search_on_the_card(fit, effort, rng)
    elif isinstance(data, RemoteDataset):
        start = _search_on_a_sample(fit, effort, rng)
    elif (start := _optimum_on_a_line(fit, effort)) is not None:
        tol = 0
    elif fit.run.ending == "converged":
        start = _search(fit, effort, rng)
    if start is None:
        return fit
    if checkpoint is not None:
        start = checkpoint.resumed(data) or start
    final = fit_from_starts(
        [start], algorithm, max(max_iter, _LEAST_ITERATIONS), tol, log=checkpoint
    )
    if solution.beats(final.solution):
        return fit
    return Fit(final.solution, Run(fit.run.history, final.run.ending), fit.algorithm)


def _search_on_the_card(fit: Fit, effort: str, rng: np.random.Generator) -> Start | None:
    if fit.run.ending != "converged":
        return None
    data = fit.solution.centers.data
    points = breathe(fit.solution, data.errors_and_utilities, effort, rng)
    return None if points is None else Start(CenterSet.at(data, points))


def _search_on_a_sample(fit: Fit, effort: str, rng: np.random.Generator) -> Start | None:
    """The searches move single rows, so for remote ones they work on a weighted summary."""
    if fit.run.ending != "converged":
        return None
    centers = fit.solution.centers
    sample = summarize(fit.solution, rng)
    draft = fit_from_starts([Start(CenterSet.at(sample, centers.values))])
    better = improve_fit(draft, effort, rng).solution
    # k-means|| saw few rows of a large group. A second start makes up for that, and costs no pass.
    if effort == "normal" and sample.n_columns > 1 and sample.n_rows > len(centers):
        fresh = fit_from_starts([METHODS["k-means++"].start(sample, len(centers), rng)])
        better = min(better, improve_fit(fresh, effort, rng).solution, key=lambda own: own.rank)
    if not better.beats(draft.solution):
        return None
    return Start(CenterSet.at(centers.data, better.centers.values))


def _optimum_on_a_line(fit: Fit, effort: str) -> Start | None:
    data, n_centers = fit.solution.centers.data, len(fit.solution.centers)
    if data.n_columns > 1 or data.on_sphere:
        return None
    values, weights = run_interruptibly(lambda: distinct_values(data), _SORTING_WORK * data.n_rows)
    if len(values) <= n_centers or (effort == "normal" and len(values) > _AFFORDABLE_VALUES):
        return None
    centers = optimal_centers(values, weights, data.frame.scale, n_centers, fit.solution.cost)
    return Start(CenterSet.at(data, centers))


def _search(fit: Fit, effort: str, rng: np.random.Generator) -> Start | None:
    centers = fit.solution.centers
    search = short_search(centers, fit.solution.labels, rng)
    if effort == "best":
        from steinhaus.kmeans.search.evolution import evolve

        return Start(CenterSet.at(centers.data, evolve(search.centers(), search.labels(), rng)))
    return None if search.centers() is centers else Start(search.centers(), search.labels())
