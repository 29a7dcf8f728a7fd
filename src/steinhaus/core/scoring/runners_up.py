"""Each row's best cluster other than its own, as far as scores can tell."""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import INFINITY, Workspace
from steinhaus.core.scoring.scores import list_all_centers, load_run, score_batch
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import load, load_first, minimum, splat, store_first, where


@kernel
def find_runners_up(
    rows: Any,
    start: int,
    stop: int,
    centers: Any,
    labels: Array,
    runners_up: Array,
    work: Workspace,
) -> None:
    n_centers = list_all_centers(centers, work)
    for first in range(start, stop, len(work.picked)):
        count = load_run(rows, first, stop, centers, work)
        score_batch(rows, count, centers, n_centers, work)
        for slot in range(0, count, LANES):
            own = load_first(labels, first + slot, LANES, count - slot)
            best = splat(INFINITY, LANES)
            found = where(own == 0, 1, splat(np.int32(0), LANES))
            for center in range(n_centers):
                scores = load(work.scores, (slot // LANES, center, 0), LANES)
                scores = where(own == center, INFINITY, scores)
                found, best = where(scores < best, center, found), minimum(scores, best)
            store_first(runners_up, first + slot, found, count - slot)
