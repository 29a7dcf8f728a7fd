"""One margin per row; see `kernels.pruning.hamerly`."""

import numpy as np

from steinhaus.engine.assigners.base import Assigner
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.dataset import Dataset
from steinhaus.engine.scratch import PerThread, aligned_zeros, round_up
from steinhaus.kernels.compiler.cpu import LANES
from steinhaus.kernels.layouts import Array
from steinhaus.kernels.pruning.hamerly import Margins, assign_by_margins, measure_losses

_BYTES_PER_ROW = 12
# What it costs to sort a row by label and to score it in a tile of its own label.
_SORTING_WORK = 700


class Hamerly(Assigner):
    name = "hamerly"

    @staticmethod
    def memory(centers: CenterSet) -> int:
        return _BYTES_PER_ROW * centers.data.n_rows

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        super().__init__(centers, labels)
        data, n_centers = self.data, len(centers)
        with_gaps = (
            not data.is_sparse
            and LANES < n_centers < data.n_rows / 4
            and _BYTES_PER_ROW * len(labels) + 4 * n_centers**2 <= data.memory
        )
        self.bounds = Margins(
            margins=self.new_row_bounds(len(labels))[0],
            losses=np.zeros(n_centers, np.float32),
            gaps=aligned_zeros((n_centers * with_gaps, round_up(n_centers, LANES))),
            reaches=aligned_zeros((data.n_threads, round_up(n_centers, LANES))),
        )
        self.sweep_work = 60
        self._may_sort = with_gaps and self.full_work > 2 * (self.load_work + _SORTING_WORK)
        self._starts = PerThread(lambda: np.zeros(n_centers + 1, np.int32))
        self._queues = PerThread(lambda: np.empty((2, 0), np.int32))

    def new_row_bounds(self, n_rows: int) -> tuple[Array, ...]:
        return (np.zeros(n_rows, np.float32),)

    def turn_to(self, data: Dataset, labels: Array, row_bounds: tuple[Array, ...]) -> None:
        super().turn_to(data, labels, row_bounds)
        self.bounds = self.bounds._replace(margins=row_bounds[0])

    def prepare(self, shifts: Array | None) -> None:
        self.prunes_by_labels = self._may_sort and shifts is not None
        if shifts is not None:
            if len(self.bounds.gaps):
                self.centers.measure_gaps(self.centers.values, self.bounds.gaps)
            measure_losses(shifts, self.bounds)

    def record_work(self, n_rows: int, n_loaded: int, pairs: int) -> None:
        super().record_work(n_rows, n_loaded, pairs)
        if self.prunes_by_labels:
            self.row_work += _SORTING_WORK * n_loaded / n_rows
            # Where most centres are nearby, full tiles beat sorted ones.
            self._may_sort = pairs <= 0.9 * n_loaded * len(self.centers)

    def assign_span(self, start: int, stop: int, thread: int) -> tuple[int, int, int]:
        if self._queues[thread].shape[1] < stop - start:
            self._queues[thread] = np.empty((2, stop - start), np.int32)
        counts: tuple[int, int, int] = assign_by_margins(
            self.data.rows,
            start,
            stop,
            self.centers.encoded,
            self.labels,
            self.bounds,
            self.prunes_by_labels,
            self._queues[thread],
            self._starts[thread],
            thread,
            self.centers.workspaces[thread],
        )
        return counts
