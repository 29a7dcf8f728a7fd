"""An index by which a row meets only the points in its nearest few cells.

It is an inverted file (Jégou, Douze and Schmid, "Product quantization for nearest neighbor search",
IEEE TPAMI 33, 2011) whose cells are of one size. A smaller index of the same kind finds the cells.
"""

import math

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros
from steinhaus.base.threads import run_spans
from steinhaus.core.index import kernels
from steinhaus.core.index.kernels import CELL, MOST_PROBES, Cells, ProbeWorkspace
from steinhaus.core.index.vectors import Vectors, encode_into, new_vectors_like
from steinhaus.core.layouts import Frame

# Cells are left a little short of full, so that most points get into one of their nearest.
_FILL = 0.88
_CHOICES = 6
# Each iteration of the k-means that finds the cells costs one search for each point. They may
# cost this share of the searches for rows, which miss half as much after six as after two.
_BUILDING_SHARE, _MOST_ITERATIONS = 1 / 12, 6


class IndexBuilder:
    """What the indexes of one job share: scratch memory, threads and random numbers."""

    def __init__(self, like: Vectors, most_points: int, n_threads: int, rng: "np.random.Generator"):
        self.n_threads = n_threads
        self.rng = rng
        #: For points that are in the frame's units already.
        self.frame = Frame(aligned_zeros(like.values.shape[1:]), 1.0, np.float32(0))
        #: The rows that one call searches for. They stay cached while the cells stream past,
        #: unless there are so many cells that each would then serve too few of them.
        cached = tuning.L2_BYTES // (like.words[0].nbytes + 4 * CELL)
        self.run = max(cached, most_points // 8, 64)
        self.cell_work = CELL * (like.n_words + 12)
        self.workspaces = PerThread(lambda: self._new_workspace(most_points))

    def _new_workspace(self, most_points: int) -> ProbeWorkspace:
        lowest = aligned_zeros((self.run, CELL))
        pairs = np.empty(self.run * MOST_PROBES, np.int32)
        starts = np.empty(2 * (most_points // CELL) + 4, np.int32)
        keys, ranks = aligned_zeros((2, CELL))
        return ProbeWorkspace(
            lowest, lowest.view(np.int32), pairs, starts, keys, ranks.view(np.int32)
        )


class CellIndex:
    """An index of the first `count` points. Few points are all scanned.

    Parameters
    ----------
    n_searches : int
        How many rows will be searched for, which says how much care the cells are worth.
    factors : float32 array, optional
        By which each point's squared distances are multiplied.
    earlier : CellIndex, optional
        An index of the same points before they moved, from whose cells the new ones start.

    Attributes
    ----------
    positions : int32 array
        Each point's cell times CELL, plus its place there.
    row_work : float
        What the search for one row costs, in multiply-adds.
    """

    def __init__(
        self,
        builder: IndexBuilder,
        points: Vectors,
        count: int,
        n_probes: int,
        n_searches: int,
        factors: Array | None = None,
        earlier: "CellIndex | None" = None,
    ) -> None:
        self._builder = builder
        self._coarse: CellIndex | None = None
        self._means: Array = np.empty((0, 0), np.float32)
        self._n_probes = n_probes
        self._n_searches = n_searches
        n_cells = -(-count // CELL)
        # Finding the cells to probe costs about as much as scanning a few more.
        if n_cells <= 1.5 * n_probes + 2:
            # A point hides those in its lane, so each index deals the places anew.
            self.positions: Array = builder.rng.permutation(count).astype(np.int32)
            members = np.full((n_cells, CELL), -1, np.int32)
            members.ravel()[self.positions] = np.arange(count)
            self._every_cell = np.tile(np.arange(n_cells, dtype=np.int32), (builder.run, 1))
            self.row_work: float = (n_cells + 2) * builder.cell_work
        else:
            n_cells = math.ceil(n_cells / _FILL)
            members = self._group(points, count, n_cells, earlier)
        self.cells = Cells(
            aligned_zeros((n_cells, points.n_words, CELL), points.words.dtype),
            aligned_zeros((n_cells, 3, CELL)),
            np.empty((n_cells, CELL), np.int32),
        )
        scaling = np.ones(count, np.float32) if factors is None else factors
        run_spans(
            lambda start, stop, _: kernels.fill_cells(
                points, scaling, members, start, stop, self.cells
            ),
            n_cells,
            tuning.SUM_WORK * self.cells.words.size,
            builder.n_threads,
        )

    def _group(
        self, points: Vectors, count: int, n_cells: int, earlier: "CellIndex | None"
    ) -> Array:
        """Return each cell's points, by k-means with a limit on the clusters' sizes."""
        builder = self._builder
        members = np.full((n_cells, CELL), -1, np.int32)
        n_iterations = min(1 + int(_BUILDING_SHARE * self._n_searches / count), _MOST_ITERATIONS)
        if earlier is not None and len(earlier._means) == n_cells:
            self._means, self._coarse = earlier._means, earlier._coarse
            n_iterations = (n_iterations + 1) // 2
        else:
            self._means = aligned_zeros((n_cells, points.values.shape[1]))
            members[:, 0] = builder.rng.choice(count, n_cells, replace=False)
            self._index_means(points, members)
            n_iterations = max(n_iterations, 2)
        for _ in range(n_iterations):
            assert self._coarse is not None
            choices, scores = self._coarse.search_all(points, count, _CHOICES)
            # Those that would lose most by a second choice go first.
            order = np.argsort(scores[:, 0] - scores[:, 1])
            members.fill(-1)
            self.positions = np.full(count, -1, np.int32)
            kernels.assign_cells(
                choices, order, members, np.zeros(n_cells, np.int32), self.positions
            )
            self._index_means(points, members)
        return members

    def _index_means(self, points: Vectors, members: Array) -> None:
        builder, means = self._builder, self._means
        run_spans(
            lambda start, stop, _: kernels.average_cells(points, members, start, stop, means),
            len(means),
            tuning.LOAD_WORK * CELL * means.size,
            builder.n_threads,
        )
        encoded = encode_into(
            new_vectors_like(points, len(means)), means, builder.frame, builder.n_threads
        )
        n_probes = max(self._n_probes, _CHOICES)
        self._coarse = CellIndex(
            builder, encoded, len(means), n_probes, self._n_searches // CELL, earlier=self._coarse
        )
        self.row_work = self._coarse.row_work + (self._n_probes + 2) * builder.cell_work

    def search(
        self,
        rows: Vectors,
        first: int,
        count: int,
        n_nearest: int,
        thread: int,
        labels: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return the nearest points found for one run of rows, and their squared distances.

        The cells of the points in `labels`, one for each row of the run, are always probed.
        """
        if self._coarse is None:
            probes = self._every_cell
        else:
            probes = self._coarse.search(rows, first, count, self._n_probes, thread)[0]
            if labels is not None:
                kernels.probe_label_cells(labels, self.positions, probes)
        found = np.empty((count, n_nearest), np.int32)
        scores = np.empty((count, n_nearest), np.float32)
        work = self._builder.workspaces[thread]
        kernels.search_cells(rows, first, self.cells, probes, found, scores, work)
        return found, scores

    def search_all(self, rows: Vectors, count: int, n_nearest: int) -> tuple[Array, Array]:
        """Do what `search` does for the first `count` rows, on all threads."""
        found = np.empty((count, n_nearest), np.int32)
        scores = np.empty((count, n_nearest), np.float32)
        run = self._builder.run

        def search_span(start: int, stop: int, thread: int) -> None:
            for first in range(start, stop, run):
                last = min(first + run, stop)
                found[first:last], scores[first:last] = self.search(
                    rows, first, last - first, n_nearest, thread
                )

        run_spans(search_span, count, count * self.row_work, self._builder.n_threads)
        return found, scores
