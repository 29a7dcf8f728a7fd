"""The way that a k-means fit takes, by its `effort` and its size."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.remote import AnyDataset
from steinhaus.kmeans.base.parameters import DEFAULT_TOL, RunSettings
from steinhaus.kmeans.base.progress import Watcher
from steinhaus.kmeans.fit import Fit, Solution, fit_from_starts
from steinhaus.kmeans.online.fit import OnlineFit
from steinhaus.kmeans.online.schedule import is_large, schedule_for, training_pays
from steinhaus.kmeans.search.effort import improve_fit, optimal_start
from steinhaus.kmeans.seeding.starts import Start, greedy_plusplus
from steinhaus.kmeans.small.fit import fit_by_sweeps, sweeps_pay

if TYPE_CHECKING:  # it imports scikit-learn, which codebooks do without
    from steinhaus.kmeans.checkpoint import Checkpoint

EFFORTS = "draft", "quick", "normal", "best"
# Of a draft that cannot be trained: these gain most of what the loop gains.
_DRAFT_ITERATIONS = 4


def fit_with_effort(
    data: AnyDataset,
    settings: RunSettings,
    effort: str,
    starts: Iterator[Start],
    algorithm: str = "auto",
    may_train: bool = True,
    watcher: Watcher | None = None,
    checkpoint: "Checkpoint | None" = None,
) -> Fit:
    """Sweep or train where that is allowed and pays. Else run the loop from `starts`."""
    n_clusters, n_runs, max_iter, tol, rng = settings
    observe = watcher.observer() if watcher else None
    is_free = may_train and effort != "quick"
    is_cut = effort == "draft" and is_large(data, n_clusters) and tol >= DEFAULT_TOL
    limit = min(max_iter, _DRAFT_ITERATIONS) if is_cut else max_iter
    if is_free and effort != "draft" and (best := optimal_start(data, n_clusters, effort)):
        return fit_from_starts([best], "lloyd", max_iter, 0, observe)
    swaps = effort == "normal"
    fit, is_final = None, effort in ("draft", "quick")
    if is_free and sweeps_pay(data, n_clusters):
        fit = fit_by_sweeps(cast(Dataset, data), settings._replace(max_iter=limit), swaps, observe)
        if fit:
            is_final, checkpoint = is_final or swaps, None
    if fit is None and is_free and training_pays(data, n_clusters):
        online = OnlineFit(data, n_clusters, schedule_for(effort, n_clusters), rng)
        if online.is_possible:
            converge = effort == "best" or tol < DEFAULT_TOL
            fit = online.fit(n_runs, max_iter, tol, converge, observe, checkpoint)
            is_final = effort != "best"
    if fit is None:
        starts = checkpoint.starts(data, starts, n_runs) if checkpoint else starts
        fit = fit_from_starts(starts, algorithm, limit, tol, observe, checkpoint)
    if fit.run.ending == "max_iter" and limit < max_iter:
        fit.run.ending = "budget"
    if is_final:
        return fit
    if watcher:
        watcher.announce("searching for better centres")
    return improve_fit(fit, effort, rng, algorithm, max_iter, tol, checkpoint)


def kmeans_starts(
    data: AnyDataset, n_clusters: int, n_runs: int, rng: np.random.Generator, first: str = "normal"
) -> Iterator[CenterSet]:
    """Yield centres for the runs of another method. A search in each would make all alike."""
    for effort in [first] + ["draft"] * (n_runs - 1):
        yield default_solution(data, n_clusters, rng, effort).centers


def default_solution(
    data: AnyDataset, n_clusters: int, rng: np.random.Generator, effort: str = "normal"
) -> Solution:
    """Return what `KMeans` finds with this effort, and its other defaults."""
    settings = RunSettings(n_clusters, 1, 300, DEFAULT_TOL, rng)
    starts = (greedy_plusplus(data, n_clusters, rng) for _ in range(1))
    return fit_with_effort(data, settings, effort, starts).solution
