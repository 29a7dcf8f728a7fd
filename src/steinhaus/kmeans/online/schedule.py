"""Which fits are trained in a few passes, and how much work each effort gets."""

import math
from typing import NamedTuple

from steinhaus.base import tuning
from steinhaus.core.remote import AnyDataset
from steinhaus.core.sampling.subsets import count_rows


class Schedule(NamedTuple):
    rows_per_center: int  # the most that are trained on; the excess cost is about one over this
    growth_rows_per_center: int
    n_epochs: int
    n_probes: int
    tried_share: float  # of the clusters, whose split is tried after an epoch
    exact_work: float  # for the exact iterations at the end
    least_exact: int  # of those iterations, after training on a sample


# With fewer, most clusters are single rows, and there is nothing to average.
_LEAST_ROWS_PER_CENTER = 3


def schedule_for(effort: str, n_clusters: int) -> Schedule:
    """Return the schedule of "draft", or else that of the default.

    With more clusters the index misses more, and the exact labelling takes a larger share of the
    time. So more probes and epochs are both needed and cheap.
    """
    if effort == "draft":
        return Schedule(256, 12, 1, 4, 0.05, 0, 0)
    doublings = min(max(math.log2(n_clusters / 1024), 0), 6)
    n_epochs, n_probes = 6 + int(doublings / 3), 8 + int(1.5 * doublings)
    return Schedule(1500, 40, n_epochs, n_probes, 0.5, tuning.ONLINE_EXACT_WORK, 2)


def is_large(data: AnyDataset, n_clusters: int) -> bool:
    return data.n_rows * n_clusters * data.row_work >= tuning.ONLINE_MIN_WORK


def has_many_values(data: AnyDataset) -> bool:
    """Return whether dense rows are so many that even few clusters are best trained on a sample."""
    is_long = not data.is_sparse and data.n_rows >= tuning.ONLINE_MIN_ROWS
    return is_long and data.n_rows * data.row_work >= tuning.ONLINE_MIN_VALUES


def training_pays(data: AnyDataset, n_clusters: int) -> bool:
    """Return whether to prefer it to the loop and the search. One column has an exact optimum."""
    is_dense_on_cpu = not data.is_sparse and getattr(data, "backend", None) != "cuda"
    is_worth_it = is_large(data, n_clusters) or has_many_values(data)
    if not (is_dense_on_cpu and is_worth_it and min(data.n_columns, n_clusters) > 1):
        return False
    return count_rows(data) >= _LEAST_ROWS_PER_CENTER * n_clusters


def count_exact_iterations(
    data: AnyDataset, n_clusters: int, schedule: Schedule, n_trained: int
) -> int:
    """Return how many iterations of Lloyd's may follow the training on `n_trained` rows."""
    pass_work = data.n_rows * data.row_work * (n_clusters + tuning.SUM_WORK)
    affordable = int(schedule.exact_work / pass_work)
    if affordable >= tuning.ONLINE_MIN_EXACT_ITERATIONS:
        return affordable
    if n_trained >= min(data.n_rows, 0.9 * schedule.rows_per_center * n_clusters):
        return schedule.least_exact * (2 * n_trained < data.n_rows)
    # The memory budget has made the sample small, and the iterations must make up for that.
    return 4 * schedule.least_exact
