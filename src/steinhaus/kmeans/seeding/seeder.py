"""Each row's distance to the nearest centre so far; see `kmeans.seeding.kernels`."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import run_tasks
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.means.sums import RUN
from steinhaus.core.passes import group_rows
from steinhaus.jit.cpu import LANES
from steinhaus.kmeans.seeding.kernels import (
    PAGE,
    Lists,
    choose_from_pool,
    draw_rows,
    list_improvements,
)

_LIST_ENTRIES = 2**22
_BLOCK_WORK = 3e7
_MAX_BLOCKS = 64
_NO_PRUNING = np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 0), np.float32)


class Seeder:
    """Adds centres, each on a row, from pools of up to `pool_size` candidates.

    Attributes
    ----------
    chosen : array
        The rows taken so far are `chosen[:n_chosen]`.
    closest, labels : arrays
        Per row: the squared distance to the nearest of them, to float32 precision, and its index.
    fullness : float
        The share of the lists' capacity that the last pool needed.
    """

    def __init__(self, data: Dataset, n_centers: int, pool_size: int) -> None:
        self.data, self.n_chosen, self.fullness = data, 0, 0.0
        self.chosen = np.zeros(n_centers, np.intp)
        self.closest = np.full(data.n_rows, np.finfo(np.float32).max, np.float32)
        self.labels = np.zeros(data.n_rows, np.int32)
        self._pool = CenterSet(data, pool_size)
        self._totals = np.empty(-(-data.n_rows // RUN))
        # Gains are sums of floats, so the blocks depend on the shape of the job alone.
        work = data.n_rows * (pool_size * self._pool.pair_work + 20 * data.row_work)
        n_blocks = max(min(int(work / _BLOCK_WORK), _MAX_BLOCKS), int(work / 4e9), 1)
        self._block_rows = round_up(-(-data.n_rows // n_blocks), LANES)
        n_blocks = -(-data.n_rows // self._block_rows)
        # One candidate's list must always fit, though each page may end a tile early.
        per_row = max(1.0, min(_LIST_ENTRIES / data.n_rows, pool_size))
        n_pages = int(self._block_rows * per_row / (PAGE - LANES)) + pool_size + 1
        self._lists = Lists(
            rows=np.empty((n_blocks, n_pages * PAGE), np.int32),
            distances=np.empty((n_blocks, n_pages * PAGE), np.float32),
            chains=np.empty((n_blocks, n_pages), np.int64),
            ends=np.empty((n_blocks, round_up(pool_size, 8)), np.int64),
            gains=np.empty((n_blocks, round_up(pool_size, 8))),
        )

    def draw(self, uniforms: Array) -> Array:
        """Draw rows in proportion to weight times squared distance; none if all lie on centres."""
        drawn = np.empty(len(uniforms), np.intp)
        found = draw_rows(self.closest, self.data.weights, uniforms, self._totals, drawn)
        return drawn if found else drawn[:0]

    def add(self, row: int) -> None:
        self.choose(np.array([row]), np.full(1, -1.0), 1)

    def choose(self, candidates: Array, cutoffs: Array, n_trials: int) -> int:
        """Add the best of each `n_trials` candidates whose distances are still above their cutoffs.

        The first `n_trials` must be. Returns how many candidates were used up.
        """
        self._list_improvements(candidates, n_trials)
        if self.fullness > 1:
            fullness = self.fullness
            gains = self._lists.gains[:, :n_trials].sum(axis=0)
            self.add(candidates[gains.argmax()])
            self.fullness = fullness
            return n_trials
        state = self.closest, self.data.weights, self.labels, self.chosen, self.n_chosen
        self.n_chosen, used = choose_from_pool(candidates, cutoffs, n_trials, self._lists, *state)
        return int(used)

    def _list_improvements(self, candidates: Array, n_trials: int) -> None:
        data, pool = self.data, self._pool
        pool.place_on_rows(np.arange(len(candidates)), candidates)
        trials = pool.encoded, len(candidates), n_trials
        state = self.closest, data.weights, *self._plan_pruning(len(candidates)), self._lists

        def list_block(block: int, thread: int) -> int:
            start = block * self._block_rows
            stop = min(start + self._block_rows, data.n_rows)
            work = pool.workspaces[thread]
            return int(list_improvements(data.rows, start, stop, *trials, *state, block, work))

        n_blocks, n_pages = self._lists.chains.shape
        self.fullness = max(run_tasks(list_block, n_blocks, data.n_threads)) / n_pages

    def _plan_pruning(self, n_candidates: int) -> tuple[Array, Array, Array]:
        """Return the rows by label and the centres' distances to the candidates, if that pays."""
        data, pool = self.data, self._pool
        scan_work = n_candidates * pool.pair_work
        is_cheap = scan_work < 1000 or scan_work * data.n_rows < 1e7
        if data.is_sparse or is_cheap or not 4 <= self.n_chosen < data.n_rows / LANES:
            return _NO_PRUNING
        centers = CenterSet.at(data, data.points(self.chosen[: self.n_chosen]), pool.screened)
        to_pool = aligned_zeros((self.n_chosen, round_up(n_candidates, LANES)))
        centers.measure_gaps(pool.values[:n_candidates], to_pool)
        sample = slice(None, None, data.n_rows // 128 + 1)
        reaches = 2.5 * np.sqrt(self.closest[sample, None])
        if np.mean(to_pool[self.labels[sample], :n_candidates] <= reaches) > 0.6:
            return _NO_PRUNING
        return *group_rows(self.labels, self.n_chosen), to_pool
