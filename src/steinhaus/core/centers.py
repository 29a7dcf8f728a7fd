"""Centres, kept in the form in which the kernels score them."""

import copy
from typing import Generic, TypeVar, cast

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, read_only, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.dataset import Dataset, as_csr
from steinhaus.core.layouts import OCTET, Centers, Codes, SparseCenters
from steinhaus.core.means.sparse_centers import place_sparse
from steinhaus.core.scoring.encode import encode_rows
from steinhaus.core.scoring.nearby import bound_distances
from steinhaus.core.scoring.workspace import NO_CODES, new_codes, new_workspace
from steinhaus.core.units import Units
from steinhaus.jit.cpu import INTEGERS_PER_WORD, LANES, SCREEN_PAYS, WIDTH

Data = TypeVar("Data", bound=Units, covariant=True)
D = TypeVar("D", bound=Units)

_MAX_SCREENED_COLUMNS = 2**16


def screen_suits(n_columns: int, n_centers: int) -> bool:
    """Return whether integer products save a dense row more than encoding and rechecking cost."""
    return (
        SCREEN_PAYS
        and tuning.SCREEN_MIN_COLUMNS <= n_columns <= _MAX_SCREENED_COLUMNS
        and n_centers >= tuning.SCREEN_MIN_CENTERS
    )


def screen_pays(data: Units, n_centers: int) -> bool:
    """Return whether the screen suits these rows, and they are enough to repay setting it up."""
    return (
        not data.is_sparse
        and screen_suits(data.n_columns, n_centers)
        and data.n_rows * data.n_columns * n_centers > tuning.SCREEN_MIN_WORK
    )


class CenterSet(Generic[Data]):
    """A fixed number of centres that can be moved.

    Attributes
    ----------
    data : Dataset or RemoteDataset
        The rows, whose units the centres take.
    values : array of shape (n_centers, n_columns)
        The coordinates. Change them through the methods, which keep `encoded` in step.
    encoded : Centers or SparseCenters
        What kernels take.
    workspaces : dict
        Each thread's scratch for scoring rows against these centres.
    """

    def __init__(self, data: Data, n_centers: int, screen: bool | None = None) -> None:
        self.data = data
        n_columns = data.n_columns
        self.values = aligned_zeros((n_centers, n_columns), data.dtype)
        self.screened = screen_pays(data, n_centers) if screen is None else screen
        word_type = np.int32 if self.screened else np.float32
        self.encoded: Centers | SparseCenters
        if data.is_sparse:
            n_words = round_up(n_centers, WIDTH)
            columns = aligned_zeros((n_columns, n_words))
            occupied = np.zeros((n_centers, -(-n_columns // (64 * OCTET))), np.int64)
            norms = np.zeros(n_centers)
            self.encoded = SparseCenters(self.values, columns, norms, occupied, data.frame)
        else:
            per_word = INTEGERS_PER_WORD if self.screened else 1
            n_words = round_up(round_up(n_columns, WIDTH) // per_word, WIDTH)
            self.codes = new_codes(n_centers, n_words, word_type)
            self.encoded = Centers(self.values, *self.codes, data.frame)
        self.row_codes = row_codes = data.screen_codes(n_words) if self.screened else NO_CODES
        self._new_workspace = lambda: new_workspace(n_centers, n_words, row_codes)
        self.workspaces = PerThread(self._new_workspace)
        #: What it costs to score one row against one centre, in float32 multiply-adds.
        self.pair_work = n_columns / INTEGERS_PER_WORD + 12 if self.screened else data.row_work

    @staticmethod
    def at(data: D, points: Array, screen: bool | None = None) -> "CenterSet[D]":
        centers = CenterSet(data, len(points), screen)
        centers.place(np.arange(len(points)), points)
        return centers

    @staticmethod
    def on_rows(data: D, rows: Array) -> "CenterSet[D]":
        centers = CenterSet(data, len(rows))
        centers.place_on_rows(np.arange(len(rows)), rows)
        return centers

    def beside(self, data: D) -> "CenterSet[D]":
        """Return these centres, unmoved and shared, for other sparse rows of the same scale."""
        other = cast("CenterSet[D]", copy.copy(self))
        other.data, other.pair_work = data, data.row_work
        other.encoded = self.encoded._replace(frame=data.frame)
        other.workspaces = PerThread(self._new_workspace)
        return other

    def __len__(self) -> int:
        return len(self.values)

    @property
    def scan_work(self) -> float:
        """Return what it costs to load one row and score it against all the centres."""
        return len(self) * self.pair_work + tuning.LOAD_WORK * self.data.row_work

    def place(self, slots: Array, points: Array) -> None:
        if self.data.is_sparse:
            rows = as_csr(points.astype(self.data.dtype, copy=False))
            place_sparse(self.encoded, slots, rows, np.arange(len(slots)))
        else:
            self.values[slots] = points
            encode_rows(read_only(self.values), slots, self.data.frame, self.codes)

    def place_on_rows(self, slots: Array, rows: Array) -> None:
        if isinstance(self.data, Dataset) and self.data.is_sparse:
            place_sparse(self.encoded, slots, self.data.rows, rows)
        else:
            self.place(slots, self.data.points(rows))

    def measure_gaps(self, points: Array, table: Array) -> None:
        """Set `table[center, point]` to at most their distance. Its rows are padded to LANES."""
        points = read_only(points)
        no_codes = Codes(*(part[:0] for part in self.row_codes))

        def measure(start: int, stop: int, thread: int) -> None:
            work = self.workspaces[thread]._replace(codes=no_codes)
            bound_distances(points, start, stop, self.encoded, table, work)

        run_spans(measure, len(points), table.size * self.pair_work, self.data.n_threads, LANES)
