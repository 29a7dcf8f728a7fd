"""The driver of Hartigan-Wong and MacQueen; see `kmeans.hartigan.kernels`."""

import numpy as np

from steinhaus.core.lloyd import Observer, Run, Step, run_lloyd
from steinhaus.core.partition import Partition
from steinhaus.kmeans.hartigan.clusters import PLACEHOLDER
from steinhaus.kmeans.hartigan.state import HartiganWong, MacQueen, OneByOne
from steinhaus.kmeans.seeding.starts import Start

METHODS: tuple[str, ...] = "hartigan-wong", "macqueen"

_ITERATIONS_TO_FINISH = 300


def _first_state(start: Start, method: str) -> OneByOne:
    if method == "hartigan-wong":
        return HartiganWong(start.centers)
    # The first rows found their clusters. Other centres would be dragged off by sorted rows.
    return (MacQueen.before_any_row if start.are_first_rows else MacQueen.around)(start.centers)


def run_one_by_one(
    start: Start, method: str, max_iter: int, tol: float, observe: Observer | None
) -> tuple[Partition, Run]:
    """Iterate until no row moves or, in MacQueen's method, the centres move less than `tol`."""
    state = _first_state(start, method)
    centers = start.centers
    data = state.data
    run = Run()
    means = centers.values
    while len(run.history) < max_iter and run.ending == "max_iter":
        moved = state.iterate()
        cost = state.cost
        run.history.append(Step(cost, moved))
        is_settled = moved == 0
        if method == "macqueen" and not is_settled:
            previous = means
            means = state.means()
            shifts = np.subtract(means, previous, dtype=np.float64) * data.frame.scale
            is_settled = np.square(shifts).sum() <= tol * cost / data.total_weight
        if observe is not None and observe(state, run.history):
            run.ending = "callback"
        elif is_settled:
            run.ending = "converged"
    # Like the loop, this moves the start's own centres, which come with their scratch.
    centers.place(np.arange(len(centers)), state.means())
    if run.ending == "converged" and (moved == 0 or state.weights.min() <= PLACEHOLDER):
        # The loop rounds the means correctly, and fills a cluster that no row ever joined.
        partition = Partition.of_labels(centers, "lloyd", state.labels)
        run_lloyd(partition, _ITERATIONS_TO_FINISH, 0)
    else:
        partition = Partition(centers, "lloyd")
        partition.assign()
    return partition, run
