"""The first pass over the blocks: it checks every value and finds the units."""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.blocks.shard import BlockStore, DatasetInfo, Shard, weights_of
from steinhaus.core.dataset import check_size, measure_magnitudes
from steinhaus.core.inputs import check_some_weight, check_weight_values, naming_bad_values
from steinhaus.core.units import ORIGIN_SAMPLE, DataSummary, Units, WeightSummary


class _Finding(NamedTuple):
    largest: float
    smallest: float
    weights: WeightSummary
    is_weighted: bool
    has_zero_rows: bool
    sample: Array


def _look(names: Any, on_sphere: bool, stride: int, shard: Shard) -> dict[int, _Finding]:
    findings = {}
    for stored, matrix in shard.matrices():
        check_size(*matrix.shape)
        with naming_bad_values(matrix, names, stored.first_row):
            largest, smallest = measure_magnitudes(matrix, shard.n_threads)
        if (given := weights_of(stored, has_zero_rows=False)) is not None:
            check_weight_values(given, stored.first_row)
        has_zero_rows = on_sphere and not matrix.any(axis=1).all()
        weights = weights_of(stored, has_zero_rows)
        ones = WeightSummary(1, 0, len(matrix) / 2)
        findings[stored.number] = _Finding(
            largest,
            smallest,
            ones if weights is None else WeightSummary.of(weights),
            weights is not None,
            has_zero_rows,
            matrix[-stored.first_row % stride :: stride].copy(),
        )
    return findings


def survey_blocks(store: BlockStore, names: Any, on_sphere: bool) -> tuple[DatasetInfo, Array]:
    """Also returns each block's share of the weight."""
    look = functools.partial(_look, names, on_sphere, store.n_rows // ORIGIN_SAMPLE + 1)
    found = [finding for _, finding in sorted(store.run(look, operator.or_).items())]
    with_zero_rows = frozenset(number for number, own in enumerate(found) if own.has_zero_rows)
    parts = [own.weights for own in found]
    if with_zero_rows and not any(part.total for part in parts):
        raise ValueError("All rows of X that have weight are zero, so they have no direction.")
    check_some_weight(any(part.total for part in parts))
    whole, sample = WeightSummary.merged(parts), np.concatenate([own.sample for own in found])
    survey = DataSummary(
        n_rows=store.n_rows,
        n_columns=sample.shape[1],
        dtype=sample.dtype,
        longest_row=sample.shape[1],
        largest=1.0 if on_sphere else max(own.largest for own in found),
        smallest=min(own.smallest for own in found),
        sample=sample,
        weights=whole if any(own.is_weighted for own in found) else None,
        on_sphere=on_sphere,
    )
    # The survey goes along with every pass, so one point replaces the sample.
    frame = Units(survey, 1, 0).frame
    survey = survey._replace(
        sample=frame.origin[None, : survey.n_columns] / np.float64(frame.scale)
    )
    totals = np.ldexp([part.total for part in parts], [p.exponent - whole.exponent for p in parts])
    return DatasetInfo(survey, with_zero_rows), totals / totals.sum()
