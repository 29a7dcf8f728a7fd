"""Bounds per group of centres or per centre; see `kernels.pruning.yinyang_elkan`."""

import numpy as np

from steinhaus.engine.assigners.base import Assigner
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.dataset import Dataset
from steinhaus.engine.scratch import PerThread, aligned_zeros, read_only, round_up
from steinhaus.engine.threads import run_spans
from steinhaus.kernels.compiler.cpu import LANES
from steinhaus.kernels.layouts import N_TERMS, STRIDE, Array
from steinhaus.kernels.pruning.yinyang_elkan import Batch, Groups, assign_by_groups, encode_groups

_BATCH_BYTES = 2**17
_GROUP_WORK = 700


def order_in_groups(points: Array) -> Array:
    """An order of the points in which each run of LANES is compact: halve, and halve again."""
    if len(points) <= LANES:
        return np.arange(len(points))
    centered = points - points.mean(axis=0)
    direction = centered[np.einsum("ij,ij->i", centered, centered).argmax()]
    for _ in range(2):
        direction = direction / (np.abs(direction).max() + 1e-30)
        positions = np.einsum("ij,j->i", centered, direction)
        direction = np.einsum("ij,i->j", centered, positions / (np.abs(positions).max() + 1e-30))
    sides = np.split(positions.argsort(), [round_up(len(points) // 2, LANES)])
    return np.concatenate([side[order_in_groups(points[side])] for side in sides])


class Yinyang(Assigner):
    name = "yinyang"
    centers_per_bound = LANES

    @classmethod
    def memory(cls, centers: CenterSet) -> int:
        n_bounds = round_up(len(centers), LANES) // cls.centers_per_bound
        return 4 * centers.data.n_rows * (n_bounds + 1)

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        super().__init__(centers, labels)
        order = order_in_groups((centers.values * self.data.frame.scale).astype(np.float32))
        members = np.pad(order, (0, -len(order) % LANES), mode="edge").astype(np.int32)
        n_groups, n_bounds = len(members) // LANES, len(members) // self.centers_per_bound
        words, self._n_bounds = centers.encoded.words, n_bounds
        upper, lower = self.new_row_bounds(len(labels))
        self.groups = Groups(
            members=members,
            places=order.argsort().astype(np.int32),
            tile_words=aligned_zeros((n_groups, words.shape[1], LANES), words.dtype),
            tile_terms=aligned_zeros((n_groups, N_TERMS, LANES)),
            shifts=np.zeros(len(centers), np.float32),
            drifts=aligned_zeros((n_bounds,)),
            upper=upper,
            lower=lower,
        )
        self.sweep_work = 40 + 10 * n_bounds
        batch = min(round_up(_BATCH_BYTES // (4 * words.shape[1]) + 1, 4 * LANES), 512)
        self._batches = PerThread(
            lambda: Batch(
                words=aligned_zeros((batch, words.shape[1]), words.dtype),
                terms=aligned_zeros((batch, N_TERMS)),
                held=np.zeros(batch),
                slots=np.zeros(batch + LANES, np.int32),
                lowest=aligned_zeros((batch,)),
                roots=aligned_zeros((LANES,)),
                scores=aligned_zeros((batch + STRIDE, LANES)),
            )
        )

    def new_row_bounds(self, n_rows: int) -> tuple[Array, ...]:
        n_tiles = -(-n_rows // LANES)
        return aligned_zeros((n_tiles * LANES,)), aligned_zeros((n_tiles, self._n_bounds, LANES))

    def turn_to(self, data: Dataset, labels: Array, row_bounds: tuple[Array, ...]) -> None:
        super().turn_to(data, labels, row_bounds)
        self.groups = self.groups._replace(upper=row_bounds[0], lower=row_bounds[1])

    def prepare(self, shifts: Array | None) -> None:
        groups, centers = self.groups, self.centers
        if shifts is None:
            self.labels.fill(0)
        else:
            groups.shifts[:] = shifts
            shifts[groups.members].reshape(len(groups.drifts), -1).max(axis=1, out=groups.drifts)

        def encode(start: int, stop: int, thread: int) -> None:
            work = centers.workspaces[thread]._replace(
                tile_words=groups.tile_words, tile_terms=groups.tile_terms, codes=centers.codes
            )
            encode_groups(read_only(centers.values), start, stop, centers.encoded, groups, work)

        work = len(centers) * 2 * self.load_work
        run_spans(encode, len(groups.tile_words), work, self.data.n_threads)

    def record_work(self, n_rows: int, n_loaded: int, pairs: int) -> None:
        super().record_work(n_rows, 2 * n_loaded, pairs)
        self.row_work += _GROUP_WORK * pairs / LANES / n_rows

    def assign_span(self, start: int, stop: int, thread: int) -> tuple[int, int, int]:
        counts: tuple[int, int, int] = assign_by_groups(
            self.data.rows,
            start,
            stop,
            self.centers.encoded,
            self.labels,
            self.groups,
            self.centers.row_codes,
            self._batches[thread],
        )
        return counts


class Elkan(Yinyang):
    name = "elkan"
    centers_per_bound = 1
