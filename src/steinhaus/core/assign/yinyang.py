"""Lower bounds per group of centres (Yinyang) or per centre (Elkan).

A group is one tile of centres, and the rows that need it stream past it through the same
register-blocked loop that otherwise scores centres against a tile of rows. Where a bound for each
group would exceed the memory budget, several neighbouring groups share one.

Invariant: `upper[row]` is more than the distance to the row's centre, and a row's lower bound b is
less than the distance to each other centre that b covers.

Elkan, "Using the triangle inequality to accelerate k-means", ICML 2003; Ding, Zhao, Shen,
Musuvathi and Mytkowicz, "Yinyang k-means", ICML 2015.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, read_only, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.assign.base import Assigner
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import FLOOR, INFINITY, N_TERMS, NORM, STRIDE, Centers, Codes, Workspace
from steinhaus.core.means.update import sums_bytes
from steinhaus.core.scoring.distance import compare_exactly, rough_distance
from steinhaus.core.scoring.encode import encode_tile, fetch_row, prefetch_codes, prefetch_dense
from steinhaus.core.scoring.nearby import DOWN, UP, root_below
from steinhaus.core.scoring.scores import score_tile
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector, load, splat, store, where

# How many rows ahead are prefetched.
_AHEAD = 4


class CenterGroups(NamedTuple):
    members: Array  # the centres, LANES to a group; the last is repeated to fill its group
    places: Array  # where each centre is in `members`
    tile_words: Array
    tile_terms: Array
    shifts: Array  # per centre
    drifts: Array  # per bound: the largest shift of the centres that it covers
    upper: Array
    lower: Array  # [row // LANES, bound, row % LANES], so that a sweep takes LANES rows at once
    centers_per_bound: int  # 1, or a multiple of LANES


class BoundsWorkspace(NamedTuple):
    """One thread's scratch for a run of rows. A row's slot is its place in the run."""

    words: Array
    terms: Array
    best: Array  # the rough squared distance to the label so far
    slots: Array  # of the rows that are being worked on
    scores: Array
    lowest: Array
    roots: Array


@kernel
def encode_groups(
    values: Array, start: int, stop: int, centers: Centers, groups: CenterGroups, work: Workspace
) -> None:
    """Make tiles of the groups, through a workspace whose tiles are the groups' own."""
    for group in range(start, stop):
        encode_tile(values, groups.members, group, centers.frame, work)
        for lane in range(len(values) - group * LANES, LANES):
            groups.tile_terms[group, NORM, lane] = INFINITY


@inline
def _above(squared: float, centers: Centers) -> np.float32:
    return np.float32(squared * (1 + 2 * centers.frame.tolerance) + FLOOR)


@inline
def _list_lanes(
    lanes: int, row: int, start: int, stop: int, batch: BoundsWorkspace, count: int
) -> int:
    """Append the slots of the given lanes of the tile at `row`."""
    real = (1 << min(LANES, stop - row)) - 1
    slots = simd.lane_numbers(LANES) + (row - start)
    return count + simd.store_selected(batch.slots, count, slots, lanes & real)


@subroutine
def _loosen(
    start: int, stop: int, labels: Array, groups: CenterGroups, batch: BoundsWorkspace
) -> int:
    """Let the bounds follow the centres, and list the rows for which one of them fails."""
    count = 0
    for row in range(start, stop, LANES):
        shifts = simd.gather(groups.shifts, simd.load_first(labels, row, LANES, stop - row))
        upper = (load(groups.upper, row, LANES) + shifts) * UP
        least = splat(INFINITY, LANES)
        store(groups.upper, row, upper)
        for bound in range(len(groups.drifts)):
            place = row // LANES, bound, 0
            lower = load(groups.lower, place, LANES) * DOWN - groups.drifts[bound]
            store(groups.lower, place, lower)
            least = simd.minimum(lower, least)
        count = _list_lanes(simd.bits(least <= upper), row, start, stop, batch, count)
    return count


@subroutine
def _tighten(
    rows: Array,
    start: int,
    count: int,
    centers: Centers,
    labels: Array,
    groups: CenterGroups,
    codes: Codes,
    batch: BoundsWorkspace,
) -> None:
    """Measure the listed rows' own distances, and fetch their words."""
    for position in range(-_AHEAD, count):
        if position + _AHEAD < count:
            prefetch_dense(rows, start + batch.slots[position + _AHEAD])
            prefetch_codes(codes, start + batch.slots[position + _AHEAD])
        if position >= 0:
            slot = np.uint32(batch.slots[position])
            row = np.uint32(start + slot)
            batch.best[slot] = best = rough_distance(rows, row, centers, labels[row])
            groups.upper[row] = np.sqrt(_above(best, centers)) * UP
            fetch_row(rows, row, centers.frame, codes, batch, slot)


@subroutine
def _list_failing(
    start: int, stop: int, group: int, groups: CenterGroups, batch: BoundsWorkspace
) -> int:
    """List the rows for which a bound of the group fails."""
    count = 0
    first = group * LANES // groups.centers_per_bound
    n_bounds = LANES if groups.centers_per_bound == 1 else 1
    for row in range(start, stop, LANES):
        least = splat(INFINITY, LANES)
        for bound in range(first, first + n_bounds):
            least = simd.minimum(load(groups.lower, (row // LANES, bound, 0), LANES), least)
        failed = simd.bits(least <= load(groups.upper, row, LANES))
        count = _list_lanes(failed, row, start, stop, batch, count)
    return count


@subroutine
def _renew_bounds(
    start: int, count: int, group: int, labels: Array, groups: CenterGroups, batch: BoundsWorkspace
) -> None:
    """Take the group's bounds from the scores, leaving out each row's own centre.

    A row that needs a recheck gets its bound for the group from that.
    """
    members = load(groups.members, group * LANES, LANES)
    for position in range(count):
        is_label = members == labels[np.uint32(start + batch.slots[position])]
        scores = where(is_label, INFINITY, load(batch.scores, (position, 0), LANES))
        store(batch.scores, (position, 0), scores)
        batch.lowest[position] = simd.lane_min(scores)
    for position in range(0, count, LANES):
        store(batch.lowest, position, root_below(load(batch.lowest, position, LANES)))
    bound = group * LANES // groups.centers_per_bound
    is_first = group * LANES == bound * groups.centers_per_bound
    for position in range(count):
        row = np.uint32(start + batch.slots[position])
        if groups.centers_per_bound > 1:
            lowest = batch.lowest[position]
            lowest = lowest if lowest > groups.upper[row] else INFINITY
            if not is_first:
                lowest = min(lowest, groups.lower[row // LANES, bound, row % LANES])
            groups.lower[row // LANES, bound, row % LANES] = lowest
            continue
        store(batch.roots, 0, root_below(load(batch.scores, (position, 0), LANES)))
        for lane in range(LANES):
            groups.lower[row // LANES, group * LANES + lane, row % LANES] = batch.roots[lane]


@subroutine
def _recheck(
    rows: Array,
    row: int,
    slot: int,
    scores: Vector,
    group: int,
    centers: Centers,
    labels: Array,
    groups: CenterGroups,
    batch: BoundsWorkspace,
) -> int:
    """Compare the group's close centres exactly with the row's own, the lowest score first."""
    members = load(groups.members, group * LANES, LANES)
    lower = groups.lower[row // LANES]
    lane = row % LANES
    per_center = groups.centers_per_bound == 1
    ties = 0
    lowest = simd.lane_min(scores)
    while lowest <= _above(batch.best[slot], centers):
        label = labels[row]
        other = groups.members[group * LANES + simd.lowest_bit(simd.bits(scores == lowest))]
        winner, best, loser, tied = compare_exactly(
            rows, row, centers, label, batch.best[slot], other
        )
        labels[row] = winner
        batch.best[slot] = best
        ties = ties + tied
        place = groups.places[label + other - winner] // groups.centers_per_bound
        bound = (
            np.sqrt(np.float32(max(loser * (1 - 2 * centers.frame.tolerance) - FLOOR, 0.0))) * DOWN
        )
        if per_center:
            lower[place, lane], lower[groups.places[winner], lane] = bound, INFINITY
        else:
            lower[place, lane] = min(lower[place, lane], bound)
        scores = where(members == other, INFINITY, scores)
        lowest = simd.lane_min(scores)
    groups.upper[row] = min(groups.upper[row], np.sqrt(_above(batch.best[slot], centers)) * UP)
    if not per_center:
        place = group * LANES // groups.centers_per_bound
        lower[place, lane] = min(lower[place, lane], np.sqrt(lowest) * DOWN)
    return ties


@kernel
def assign_by_groups(
    rows: Array,
    start: int,
    stop: int,
    centers: Centers,
    labels: Array,
    groups: CenterGroups,
    codes: Codes,
    batch: BoundsWorkspace,
) -> tuple[int, int, int]:
    """Improve on the labels where bounds fail; return the ties, rows and pairs that it took."""
    ties = n_stale = pairs = 0
    for first in range(start, stop, len(batch.best)):
        end = min(first + len(batch.best), stop)
        count = _loosen(first, end, labels, groups, batch)
        if count == 0:
            continue
        _tighten(rows, first, count, centers, labels, groups, codes, batch)
        n_stale += count
        for group in range(len(groups.tile_words)):
            # Groups that share a bound share the list of its rows.
            if group * LANES % groups.centers_per_bound == 0:
                count = _list_failing(first, end, group, groups, batch)
            pairs += count * LANES
            score_tile(
                groups.tile_words,
                groups.tile_terms,
                group,
                batch.words,
                batch.terms,
                batch.slots,
                0,
                count,
                rows.shape[1],
                batch.scores,
            )
            _renew_bounds(first, count, group, labels, groups, batch)
            for position in range(count):
                slot = np.uint32(batch.slots[position])
                row = np.uint32(first + slot)
                if batch.lowest[position] <= groups.upper[row]:
                    scores = load(batch.scores, (position, 0), LANES)
                    ties += _recheck(rows, row, slot, scores, group, centers, labels, groups, batch)
    return ties, n_stale, pairs


def order_in_groups(points: Array) -> Array:
    """Order the points by repeated halving, so that each run of LANES is compact."""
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

    @staticmethod
    def centers_per_bound(centers: CenterSet) -> int:
        """Return the fewest whole groups whose bounds fit in memory beside the clusters' sums."""
        data = centers.data
        affordable = (data.memory - sums_bytes(centers)) // (4 * data.n_rows) - 1
        n_bounds = max(affordable, tuning.YINYANG_MIN_BOUNDS)
        return round_up(-(-len(centers) // n_bounds), LANES)

    @classmethod
    def _count_bounds(cls, centers: CenterSet) -> int:
        return -(-round_up(len(centers), LANES) // cls.centers_per_bound(centers))

    @classmethod
    def memory(cls, centers: CenterSet) -> int:
        return 4 * centers.data.n_rows * (cls._count_bounds(centers) + 1)

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        super().__init__(centers, labels)
        order = order_in_groups((centers.values * self.data.frame.scale).astype(np.float32))
        members = np.pad(order, (0, -len(order) % LANES), mode="edge").astype(np.int32)
        n_groups, n_bounds = len(members) // LANES, self._count_bounds(centers)
        words = centers.codes.words
        self._n_bounds = n_bounds
        upper, lower = self.new_row_bounds(len(labels))
        self.groups = CenterGroups(
            members=members,
            places=order.argsort().astype(np.int32),
            tile_words=aligned_zeros((n_groups, words.shape[1], LANES), words.dtype),
            tile_terms=aligned_zeros((n_groups, N_TERMS, LANES)),
            shifts=np.zeros(len(centers), np.float32),
            drifts=aligned_zeros((n_bounds,)),
            upper=upper,
            lower=lower,
            centers_per_bound=self.centers_per_bound(centers),
        )
        self.sweep_work = 40 + 10 * n_bounds
        batch = min(round_up(tuning.L2_OPERAND_BYTES // (4 * words.shape[1]) + 1, 4 * LANES), 512)
        self._batches = PerThread(
            lambda: BoundsWorkspace(
                words=aligned_zeros((batch, words.shape[1]), words.dtype),
                terms=aligned_zeros((batch, N_TERMS)),
                best=np.zeros(batch),
                slots=np.zeros(batch + LANES, np.int32),
                lowest=aligned_zeros((batch,)),
                roots=aligned_zeros((LANES,)),
                scores=aligned_zeros((batch + STRIDE, LANES)),
            )
        )

    def new_row_bounds(self, n_rows: int) -> tuple[Array, ...]:
        n_tiles = -(-n_rows // LANES)
        return aligned_zeros((n_tiles * LANES,)), aligned_zeros((n_tiles, self._n_bounds, LANES))

    def set_rows(self, data: Dataset, labels: Array, row_bounds: tuple[Array, ...]) -> None:
        super().set_rows(data, labels, row_bounds)
        self.groups = self.groups._replace(upper=row_bounds[0], lower=row_bounds[1])

    def prepare(self, shifts: Array | None) -> None:
        groups = self.groups
        centers = self.centers
        if shifts is None:
            self.labels.fill(0)
        else:
            groups.shifts[:] = shifts
            firsts = np.arange(0, len(groups.members), groups.centers_per_bound)
            np.maximum.reduceat(shifts[groups.members], firsts, out=groups.drifts)

        def encode(start: int, stop: int, thread: int) -> None:
            work = centers.workspaces[thread]._replace(
                tile_words=groups.tile_words, tile_terms=groups.tile_terms, codes=centers.codes
            )
            encode_groups(read_only(centers.values), start, stop, centers.encoded, groups, work)

        work = len(centers) * 2 * self.load_work
        run_spans(encode, len(groups.tile_words), work, self.data.n_threads)

    def record_work(self, n_rows: int, n_loaded: int, pairs: int) -> None:
        super().record_work(n_rows, 2 * n_loaded, pairs)
        self.row_work += tuning.YINYANG_GROUP_WORK * pairs / LANES / n_rows

    def assign_span(self, start: int, stop: int, thread: int) -> tuple[int, int, int]:
        return assign_by_groups(
            self.data.rows,
            start,
            stop,
            self.centers.encoded,
            self.labels,
            self.groups,
            self.centers.row_codes,
            self._batches[thread],
        )


class Elkan(Yinyang):
    name = "elkan"

    @staticmethod
    def centers_per_bound(centers: CenterSet) -> int:
        return 1
