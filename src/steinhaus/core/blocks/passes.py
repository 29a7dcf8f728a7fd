"""The single passes over a shard. Each takes its arguments first, and returns a small summary."""

import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core import passes as in_memory
from steinhaus.core.blocks.cache import Labels
from steinhaus.core.blocks.lloyd_pass import Changes
from steinhaus.core.blocks.shard import Block, DatasetInfo, Shard, as_matrix, weights_of
from steinhaus.core.blocks.tree_sum import TreeSum
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.means.update import Means
from steinhaus.core.sampling.priority import PrioritySample, SampleRequest, sample_rows

#: Sums something over a block, given its labels, which it may overwrite.
Summarizer = Callable[[Dataset, Array], Sequence[Array]]
#: A sample of some blocks, and the sums of their sizes and costs.
Sampled = tuple[PrioritySample, TreeSum]


def write_nearest(points: Array, block: Dataset, labels: Array) -> None:
    labels[:] = label_rows(CenterSet.at(block, points))


def cost_of(points: Array, block: Dataset, labels: Array) -> Sequence[Array]:
    return (np.array(in_memory.total_cost(CenterSet.at(block, points), labels)),)


def sum_blocks(
    info: DatasetInfo, summarize: Summarizer, labels: Labels, version: int | None, shard: Shard
) -> TreeSum:
    """Sum the blocks' summaries. With a `version`, cache the overwritten labels under it."""
    total = TreeSum()
    cache = shard.cache
    for block in shard.blocks(info):
        values = cache.labels_of(block, labels) if version is None else cache.take(block, labels)
        total.add(block.number, summarize(block, values))
        if version is not None:
            cache.put(block, version, values)
    return total


def fetch_rows(rows: Array, shard: Shard) -> dict[int, Array]:
    """Return, by block number, the values of those of the sorted rows that lie in each block."""
    found = {}
    for raw in shard.visit():
        start, stop = rows.searchsorted([raw.first_row, raw.first_row + len(raw.values)])
        if start < stop:
            found[raw.number] = shard.take(raw, rows[start:stop] - raw.first_row)
    return found


def sample_blocks(
    info: DatasetInfo, request: SampleRequest, labels: Labels | None, shard: Shard
) -> Sampled:
    shard.cache.lloyd_pass = None  # no run is under way, and the sample may need the memory
    best = PrioritySample(np.empty(0, np.intp), *np.empty((3, 0)))
    totals = TreeSum()
    for block in shard.blocks(info):
        known = None if labels is None else shard.cache.labels_of(block, labels)
        sample, total = sample_rows(block, request, known, best.threshold(request.size))
        best = best.merged(sample, request.size)
        totals.add(block.number, (total,))
    return best, totals


def merge_samples(size: int, first: Sampled, second: Sampled) -> Sampled:
    return first[0].merged(second[0], size), first[1].merged(second[1])


def keep_farthest(count: int, *found: tuple[Array, Array]) -> tuple[Array, Array]:
    """Merge lists of rows and their distances, keeping what `farthest_distinct` would keep."""
    rows, distances = map(np.concatenate, zip(*found, strict=True))
    order = rows.argsort()
    kept = order[in_memory.farthest_distinct(distances[order], count)]
    return rows[kept], distances[kept]


def find_farthest(
    info: DatasetInfo, points: Array, labels: Labels, count: int, shard: Shard
) -> tuple[Array, Array]:
    best = np.empty(0, np.intp), np.empty(0)
    for block in shard.blocks(info):
        values = shard.cache.labels_of(block, labels)
        distances = in_memory.refill_distances(CenterSet.at(block, points), values)
        rows = np.flatnonzero(distances > (best[1][-1] if len(best[1]) == count else 0))
        best = keep_farthest(count, best, (rows + block.first_row, distances[rows]))
    return best


def list_labels(
    info: DatasetInfo, labels: Labels, order: Array | None, shard: Shard
) -> Iterator[Array]:
    shard.cache.lloyd_pass = None
    for block in shard.blocks(info):
        values = shard.cache.labels_of(block, labels)
        values = values if order is None else in_memory.renumber(values, order)
        if info.with_zero_rows:
            values = np.where(block.matrix.any(axis=1), values, 0)
        yield values


def checksums(shard: Shard) -> dict[int, int]:
    found = {}
    for raw, matrix in shard.matrices():
        weights = weights_of(raw, has_zero_rows=False)
        start = 0 if weights is None else zlib.crc32(np.ascontiguousarray(weights).data)
        found[raw.number] = zlib.crc32(as_matrix(matrix).data, start)
    return found


def sum_batch(
    info: DatasetInfo, points: Array, shares: Array, size: int, seed: int, shard: Shard
) -> Changes:
    """Draw one row from each of `size` strata of equal weight, and sum them by nearest point."""
    units = shard.units(info)
    borders = np.append(0, shares.cumsum())
    targets = (np.arange(size) + np.random.default_rng(seed).random(size)) * (borders[-1] / size)
    parts = [np.empty((0, units.n_columns), units.dtype)]
    for raw in shard.visit():
        low, high = borders[raw.number : raw.number + 2]
        if len(inside := targets[slice(*targets.searchsorted([low, high]))]):
            weights = weights_of(raw, raw.number in info.with_zero_rows)
            rows = _rows_at((inside - low) / (high - low), weights, len(raw.values))
            parts.append(shard.take(raw, rows))
    matrix = np.concatenate(parts)
    # The rows were drawn by weight, so they weigh the same: a power of two that the sums can hold.
    weight = np.ldexp(0.5, units.weight_exponent) if info.summary.weights else None
    weights = None if weight is None else np.full(len(matrix), weight)
    batch = Block(units, matrix, weights, shard.raw_blocks[0])
    means = Means(CenterSet.at(batch, points))
    costs = []
    if len(matrix):
        labels = label_rows(means.centers)
        batch.over_rows(lambda *span: means.tally(labels, *span), 30 * batch.row_work)
        distances = batch.weigh(in_memory.assigned_distances(means.centers, labels))
        costs = np.add.reduceat(distances, np.cumsum([len(part) for part in parts[:-1]])).tolist()
    return Changes(*means.take_sums(), tuple(costs), len(matrix), 0, "lloyd")


def _rows_at(fractions: Array, weights: Array | None, n_rows: int) -> Array:
    if weights is None:
        return np.minimum((fractions * n_rows).astype(np.intp), n_rows - 1)
    ends = (weights / weights.max()).cumsum()
    return np.minimum(ends.searchsorted(fractions * ends[-1], "right"), ends.argmax())
