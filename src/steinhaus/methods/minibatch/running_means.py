"""Centres that are running means of all the rows that batches have given them."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET
from steinhaus.core.passes import EXACT_WORK, group_rows
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.methods.minibatch.kernels import Averages, MiniBatch, absorb_batch, label_picked


def new_batch(picked: Array, weights: Array) -> MiniBatch:
    return MiniBatch(picked, weights, np.empty(len(picked), np.int32), *np.empty((2, len(picked))))


class RunningMeans:
    """The state of a fit. Distances and weights are in the frame's units, `means` in the data's.

    Parameters
    ----------
    means, counts : float64 arrays, optional
        What earlier batches left. They are updated in place.
    """

    def __init__(
        self, centers: CenterSet, means: Array | None = None, counts: Array | None = None
    ) -> None:
        self.centers, self.data = centers, centers.data
        self.means = centers.values.astype(np.float64) if means is None else means
        self.counts = np.zeros(len(centers)) if counts is None else counts
        self._averages = Averages(self.means, self.counts, np.zeros(len(centers)))
        shape = (round_up(self.data.n_columns, OCTET),)
        self._scratch = PerThread(lambda: aligned_zeros(shape, np.float64))

    def label(self, batch: MiniBatch) -> float:
        """Give the batch its exact labels, and return its cost."""
        centers = self.centers
        data = self.data
        count = len(batch.picked)
        # A batch of dense rows may be done before another thread has woken.
        pair_work = centers.pair_work * (1 if data.is_sparse else 4 / WIDTH)
        run_spans(
            lambda start, stop, thread: label_picked(
                data.rows, start, stop, centers.encoded, batch, centers.workspaces[thread]
            ),
            count,
            count * (len(centers) * pair_work + 16 * data.row_work),
            data.n_threads,
            LANES,
        )
        return float(np.add.reduce(batch.weights * batch.distances))

    def absorb(self, batch: MiniBatch, memory: float = 1.0) -> float:
        """Take in a labelled batch, and return the sum of the centres' squared shifts.

        Earlier rows weigh `memory` times their count against the new ones.
        """
        data = self.data
        n_centers = len(self.centers)
        task = self.centers.encoded, batch, *group_rows(batch.labels, n_centers), memory
        run_spans(
            lambda start, stop, thread: absorb_batch(
                data.rows, start, stop, *task, self._averages, self._scratch[thread]
            ),
            n_centers,
            EXACT_WORK * (len(batch.picked) * data.row_work + 3 * self.means.size),
            data.n_threads,
        )
        return float(np.add.reduce(self._averages.squared_shifts))

    def relabel(self, batch: MiniBatch) -> Array:
        """Return the exact labels of the batch just absorbed. Bounds settle most of them."""
        shifts = np.sqrt(self._averages.squared_shifts)
        slack = 1 + 2 * self.data.frame.tolerance
        reaches = np.sqrt(batch.distances) + (shifts + shifts.max())[batch.labels]
        doubtful = np.flatnonzero(np.square(reaches * slack) >= batch.seconds)
        labels = batch.labels.copy()
        again = new_batch(batch.picked[doubtful], batch.weights[doubtful])
        if len(doubtful):
            self.label(again)
            labels[doubtful] = again.labels
        return labels

    def absorb_means(self, means: Array, weights: Array, memory: float) -> float:
        """Absorb a batch of which only each cluster's mean and weight are known."""
        values = self.centers.values
        used = np.flatnonzero(weights)
        rows = Dataset(means, n_threads=self.data.n_threads, also_cover=values)
        local = RunningMeans(CenterSet.at(rows, values, screen=False), self.means, self.counts)
        batch = new_batch(used, weights[used])
        batch.labels[:] = used
        shift = local.absorb(batch, memory)
        self.centers.place(used, local.centers.values[used])
        return shift * float(self.data.frame.scale / rows.frame.scale) ** 2

    def merge(self, center: int, into: int) -> None:
        """Hand a centre's rows to another."""
        self.counts[into] += self.counts[center]
        share, self.counts[center] = self.counts[center] / self.counts[into], 0
        self.means[into] += share * (self.means[center] - self.means[into])
        self.centers.place(np.array([into]), self.means[into, None])

    def restart(self, centers: Array, rows: Array) -> None:
        """Put centres on rows, with nothing taken in."""
        self.centers.place_on_rows(centers, rows)
        self.means[centers], self.counts[centers] = self.centers.values[centers], 0
