"""Labelling rows a span at a time, and remembering the spans in which ties were met."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.jit.cpu import LANES


class Labelling(NamedTuple):
    labels: Array
    may_tie: Array  # every row that is equally near to two centres is among these


def label_in_order(
    label: Callable[[Array, int], int], order: Array, centers: CenterSet[Dataset]
) -> Array:
    """Call `label(rows, thread)` on spans of `order`; return the rows of those that met ties."""

    def label_span(start: int, stop: int, thread: int) -> Array:
        rows = order[start:stop]
        return rows if label(rows, thread) else rows[:0]

    work = len(order) * centers.scan_work
    n_threads = centers.data.n_threads
    # In short spans a tie casts doubt on few rows.
    worst = work * tuning.LONGEST_TASK_WORK / tuning.LABELLING_TASK_WORK
    return np.concatenate(run_spans(label_span, len(order), work, n_threads, 8 * LANES, worst))
