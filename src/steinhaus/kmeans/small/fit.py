"""A whole fit by sweeps: the runs, a search whose budget follows them, and the exact loop."""

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import Observer, Run, run_lloyd
from steinhaus.core.partition import Partition
from steinhaus.core.remote import AnyDataset
from steinhaus.core.restarts import best_run, side_by_side
from steinhaus.kmeans.base.parameters import DEFAULT_TOL, RunSettings
from steinhaus.kmeans.fit import Fit, Solution
from steinhaus.kmeans.online.schedule import has_many_values
from steinhaus.kmeans.search.effort import LEAST_ITERATIONS
from steinhaus.kmeans.small.runs import CannotSweep, DenseRun, SparseRun, SweepRun
from steinhaus.kmeans.swaps.search import least_budget, short_search
from steinhaus.kmeans.swaps.state import WORK_UNIT, set_up_work

#: What `algorithm_` says of such a fit.
NAME = "hartigan"
# The kernels have the weights in float32, and multiply them with squared distances.
_MOST_WEIGHT_SPAN = 20
# The seeding and the set-up of a run cost about so many sweeps, and so much Python.
_SEEDING_SWEEPS, _RUN_WORK = 6, 1.4e5
_SEARCH_SHARE, _MOST_FURTHER_RUNS, _FEW_CLUSTERS = 0.3, 3, 4


def sweeps_pay(data: AnyDataset, n_clusters: int) -> bool:
    """Return whether one thread that sweeps is done before all threads that train or iterate."""
    if not isinstance(data, Dataset) or n_clusters == 1:
        return False
    weights = data.summary.weights
    if weights and weights.exponent - weights.least > _MOST_WEIGHT_SPAN:
        return False
    if has_many_values(data):
        return False
    most = tuning.SPARSE_SWEEP_MAX_WORK if data.is_sparse else tuning.SWEEP_MAX_WORK
    return data.pass_work(n_clusters) < most


def fit_by_sweeps(
    data: Dataset, settings: RunSettings, searches: bool, observe: Observer | None
) -> Fit | None:
    """Return the fit, or None where `CannotSweep` holds.

    Dense sweeps know no sphere, so there they are only the start, and the loop is the run.
    """
    n_clusters, n_runs, max_iter, tol, rng = settings
    is_start = data.on_sphere and not data.is_sparse

    kind = SparseRun if data.is_sparse else DenseRun
    shown = None if is_start else observe

    def converge(swept: SweepRun) -> tuple[SweepRun, Run]:
        return swept, swept.converge(max_iter, tol, shown)

    seeded = (kind(data, n_clusters, rng) for _ in range(n_runs))
    is_in_turn = n_runs == 1 or shown is not None
    try:
        runs = (
            map(converge, seeded)
            if is_in_turn
            else side_by_side(converge, seeded, lambda _: (data, n_clusters))
        )
        best, run, was_stopped = best_run(runs, _cost_of)
        run.ending = "callback" if was_stopped else run.ending
        has_converged = run.ending == "converged"
        labels = best.labels
        if searches and has_converged:
            best, labels = _search(best, len(run.history), settings)
    except CannotSweep:
        return None
    # Bounds cost a pass to set up, and repay it only if the loop has far to go.
    algorithm = "auto" if is_start or tol < DEFAULT_TOL else "lloyd"
    centers = CenterSet(data, n_clusters) if data.is_sparse else best.centers
    final = Partition.of_labels(centers, algorithm, labels)
    if is_start:
        run = run_lloyd(final, max_iter, tol, observe)
    else:
        run_lloyd(final, LEAST_ITERATIONS * has_converged, tol)
    return Fit(Solution.of(final), run, NAME)


def _search(best: SweepRun, n_sweeps: int, settings: RunSettings) -> tuple[SweepRun, Array]:
    """Spend a share of the run's work on swaps or on further runs. Return a run and new labels."""
    data, (n_clusters, _, _, tol, rng) = best.data, settings
    work = (n_sweeps + _SEEDING_SWEEPS) * data.pass_work(n_clusters) / WORK_UNIT
    budget = least_budget(n_clusters) + _SEARCH_SHARE * work
    n_further = min(int(budget / (work + _RUN_WORK)), _MOST_FURTHER_RUNS)
    # With few clusters a swap moves as many rows as a run does, and needs more Python.
    if n_clusters == 2 or (n_clusters <= _FEW_CLUSTERS and n_further > 1):
        for _ in range(n_further):
            (further := type(best)(data, n_clusters, rng)).converge(LEAST_ITERATIONS, tol, None)
            best = min(best, further, key=_cost_of)
        return best, best.labels
    budget = max(budget, set_up_work(data, n_clusters))
    return best, short_search(best.centers, best.labels, rng, budget).labels()


def _cost_of(swept: SweepRun) -> float:
    return swept.cost
