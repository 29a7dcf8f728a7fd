"""The single passes over a shard. Each takes its arguments first, and returns a small summary."""

import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.blocks.cache import Labels
from steinhaus.core.blocks.lloyd_pass import Changes
from steinhaus.core.blocks.shard import Block, DatasetInfo, Shard, as_matrix, weights_of
from steinhaus.core.blocks.tree_sum import TreeSum
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling import label_rows
from steinhaus.core.means.update import Means
from steinhaus.core.passes import (
    farthest_distinct,
    own_distances,
    refill_distances,
    renumber,
    total_cost,
)
from steinhaus.core.sampling.priority import PrioritySample, SampleRequest, enter_rows

#: Sums something over a block, given its labels, which it may overwrite.
Summarizer = Callable[[Dataset, Array], Sequence[Array]]


def write_nearest(points: Array, block: Dataset, labels: Array) -> None:
    labels[:] = label_rows(CenterSet.at(block, points))


def cost_of(points: Array, block: Dataset, labels: Array) -> Sequence[Array]:
    return (np.array(total_cost(CenterSet.at(block, points), labels)),)


def sum_blocks(
    layout: DatasetInfo, summarize: Summarizer, labels: Labels, stamp: int | None, shard: Shard
) -> TreeSum:
    """With a stamp, the labels are overwritten and then kept under it."""
    total, cache = TreeSum(), shard.cache
    for block in shard.blocks(layout):
        own = cache.labels_of(block, labels) if stamp is None else cache.take(block, labels)
        total.add(block.number, summarize(block, own))
        if stamp is not None:
            cache.put(block, stamp, own)
    return total


def fetch_rows(rows: Array, shard: Shard) -> dict[int, Array]:
    """Per block, the values of those of the sorted rows that it has."""
    found = {}
    for stored in shard.visit():
        start, stop = rows.searchsorted([stored.first_row, stored.first_row + len(stored.values)])
        if start < stop:
            found[stored.number] = as_matrix(stored.values[rows[start:stop] - stored.first_row])
    return found


def enter_blocks(
    layout: DatasetInfo, lottery: SampleRequest, labels: Labels | None, shard: Shard
) -> tuple[PrioritySample, TreeSum]:
    shard.cache.sweep = None  # no run is under way, and the sample may need the room
    best, totals = PrioritySample(np.empty(0, np.intp), *np.empty((3, 0))), TreeSum()
    for block in shard.blocks(layout):
        known = None if labels is None else shard.cache.labels_of(block, labels)
        tickets, own = enter_rows(block, lottery, known, best.bar(lottery.size))
        best = best.merged(tickets, lottery.size)
        totals.add(block.number, (own,))
    return best, totals


def keep_farthest(count: int, *found: tuple[Array, Array]) -> tuple[Array, Array]:
    """Of several lists of rows and their distances, what `farthest_distinct` would keep."""
    rows, distances = map(np.concatenate, zip(*found, strict=True))
    order = rows.argsort()
    kept = order[farthest_distinct(distances[order], count)]
    return rows[kept], distances[kept]


def find_farthest(
    layout: DatasetInfo, points: Array, labels: Labels, count: int, shard: Shard
) -> tuple[Array, Array]:
    best = np.empty(0, np.intp), np.empty(0)
    for block in shard.blocks(layout):
        own = shard.cache.labels_of(block, labels)
        distances = refill_distances(CenterSet.at(block, points), own)
        rows = np.flatnonzero(distances > (best[1][-1] if len(best[1]) == count else 0))
        best = keep_farthest(count, best, (rows + block.first_row, distances[rows]))
    return best


def list_labels(
    layout: DatasetInfo, labels: Labels, order: Array | None, shard: Shard
) -> Iterator[Array]:
    shard.cache.sweep = None
    for block in shard.blocks(layout):
        own = shard.cache.labels_of(block, labels)
        own = own if order is None else renumber(own, order)
        if layout.with_zero_rows:
            own = np.where(block.matrix.any(axis=1), own, 0)
        yield own


def checksums(shard: Shard) -> dict[int, int]:
    found = {}
    for stored, matrix in shard.matrices():
        weights = weights_of(stored, has_zero_rows=False)
        start = 0 if weights is None else zlib.crc32(np.ascontiguousarray(weights).data)
        found[stored.number] = zlib.crc32(as_matrix(matrix).data, start)
    return found


def sum_batch(
    layout: DatasetInfo, points: Array, shares: Array, size: int, seed: int, shard: Shard
) -> Changes:
    """The sums of one row from each of `size` stretches of equal weight, by nearest point."""
    units, borders = shard.units(layout), np.append(0, shares.cumsum())
    places = (np.arange(size) + np.random.default_rng(seed).random(size)) * (borders[-1] / size)
    parts = [np.empty((0, units.n_columns), units.dtype)]
    for stored in shard.visit():
        low, high = borders[stored.number : stored.number + 2]
        if len(own := places[slice(*places.searchsorted([low, high]))]):
            weights = weights_of(stored, stored.number in layout.with_zero_rows)
            rows = _rows_at((own - low) / (high - low), weights, len(stored.values))
            parts.append(as_matrix(stored.values[rows]))
    matrix = np.concatenate(parts)
    # The rows were drawn by weight, so they weigh the same: a power of two that the sums can hold.
    weight = np.ldexp(0.5, units.weight_exponent) if layout.survey.weights else None
    weights = None if weight is None else np.full(len(matrix), weight)
    batch = Block(units, matrix, weights, shard.stored[0])
    means, costs = Means(CenterSet.at(batch, points)), []
    if len(matrix):
        labels = label_rows(means.centers)
        batch.over_rows(lambda *span: means.tally(labels, *span), 30 * batch.row_work)
        distances = batch.weigh(own_distances(means.centers, labels))
        costs = np.add.reduceat(distances, np.cumsum([len(part) for part in parts[:-1]])).tolist()
    return Changes(*means.take_sums(), tuple(costs), len(matrix), 0, "lloyd")


def _rows_at(fractions: Array, weights: Array | None, n_rows: int) -> Array:
    if weights is None:
        return np.minimum((fractions * n_rows).astype(np.intp), n_rows - 1)
    ends = (weights / weights.max()).cumsum()
    return np.minimum(ends.searchsorted(fractions * ends[-1], "right"), ends.argmax())
