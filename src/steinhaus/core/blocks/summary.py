"""The first pass over the blocks: it checks every value and finds the units."""

import functools
import operator
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.core.blocks.shard import BlockStore, DatasetInfo, Shard, weights_of
from steinhaus.core.dataset import check_size, measure_magnitudes
from steinhaus.core.inputs import check_some_weight, check_weight_values, naming_bad_values
from steinhaus.core.units import ORIGIN_SAMPLE, DataSummary, Units, WeightSummary

#: The names of the columns, for messages.
Names = list[str] | None


class _BlockSummary(NamedTuple):
    largest: float
    smallest: float
    weights: WeightSummary | None
    n_rows: int
    has_zero_rows: bool
    sample: Array


def _summarize_shard(
    names: Names, on_sphere: bool, stride: int, shard: Shard
) -> dict[int, _BlockSummary]:
    found = {}
    for raw, matrix in shard.matrices():
        check_size(*matrix.shape)
        with naming_bad_values(matrix, names, raw.first_row):
            magnitudes = measure_magnitudes(matrix, shard.n_threads)
        if (given := weights_of(raw, has_zero_rows=False)) is not None:
            check_weight_values(given, raw.first_row)
        has_zero_rows = on_sphere and not matrix.any(axis=1).all()
        weights = weights_of(raw, has_zero_rows)
        total = None if weights is None else WeightSummary.of(weights)
        sample = matrix[-raw.first_row % stride :: stride].copy()
        found[raw.number] = _BlockSummary(*magnitudes, total, len(matrix), has_zero_rows, sample)
    return found


def summarize_blocks(store: BlockStore, names: Names, on_sphere: bool) -> tuple[DatasetInfo, Array]:
    """Return what the passes need to know about the rows, and each block's share of the weight."""
    task = functools.partial(_summarize_shard, names, on_sphere, store.n_rows // ORIGIN_SAMPLE + 1)
    found = [block for _, block in sorted(store.run(task, operator.or_).items())]
    with_zero_rows = frozenset(number for number, block in enumerate(found) if block.has_zero_rows)
    parts = [block.weights or WeightSummary(1, 0, block.n_rows / 2) for block in found]
    if with_zero_rows and not any(part.total for part in parts):
        raise InputError("All rows of X that have weight are zero, so they have no direction.")
    check_some_weight(any(part.total for part in parts))
    whole = WeightSummary.merged(parts)
    sample = np.concatenate([block.sample for block in found])
    summary = DataSummary(
        n_rows=store.n_rows,
        n_columns=sample.shape[1],
        dtype=sample.dtype,
        longest_row=sample.shape[1],
        largest=1.0 if on_sphere else max(block.largest for block in found),
        smallest=min(block.smallest for block in found),
        sample=sample,
        weights=whole if any(block.weights for block in found) else None,
        on_sphere=on_sphere,
    )
    # The summary goes along with every pass, so one point replaces the sample.
    frame = Units(summary, 1, 0).frame
    origin = frame.origin[None, : summary.n_columns] / np.float64(frame.scale)
    totals = np.ldexp([part.total for part in parts], [p.exponent - whole.exponent for p in parts])
    return DatasetInfo(summary._replace(sample=origin), with_zero_rows), totals / totals.sum()
