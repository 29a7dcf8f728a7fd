"""One tensor as tables of levels and packed indices, and back.

Han, Mao and Dally, "Deep compression", ICLR 2016, share weights in this way.
"""

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.kmeans.one_column.level_kernels import regroup_bits
from steinhaus.kmeans.one_column.levels import Levels, fit_levels
from steinhaus.tasks.palettize.tensor_file import STORAGE

#: Levels are numbers of the tensor's own type, so that restoring adds no error.
ROUNDINGS = {
    "F64": (2.0, 2.0**-1022),
    "F32": (2.0 ** (53 - 24) + 1, 2.0**-126),
    "F16": (2.0 ** (53 - 11) + 1, 2.0**-14),
    "BF16": (2.0 ** (53 - 8) + 1, 2.0**-126),
}


class PaletteLayout(NamedTuple):
    """Each `group_size` slices along the first axis share a table; the last group may be short."""

    shape: tuple[int, ...]
    bits: int
    group_size: int

    @property
    def n_values(self) -> int:
        return math.prod(self.shape)

    @property
    def palette_shape(self) -> tuple[int, int]:
        return -(-self.shape[0] // self.group_size), 2**self.bits

    @property
    def n_index_bytes(self) -> int:
        return -(-self.n_values * self.bits // 8)

    def span(self, group: int) -> slice:
        length = self.n_values // self.shape[0] * self.group_size
        return slice(group * length, (group + 1) * length)


def as_numbers(stored: Array, kind: str) -> Array:
    """Return a tensor's values as float32, or float64 if they are that."""
    if kind == "BF16":
        return np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
    return stored.astype(np.float32) if kind == "F16" else stored


def as_stored(numbers: Array, kind: str) -> Array:
    """Reverse `as_numbers`, for numbers that the type can hold."""
    if kind == "BF16":
        numbers = numbers.astype(np.float32).view(np.uint32) >> 16
    return numbers.astype(STORAGE[kind])


def palettize_values(values: Array, kind: str, layout: PaletteLayout) -> tuple[Array, Array, float]:
    """Return the tables, packed indices and squared error for flat, finite values."""
    indices = np.empty(len(values), np.uint8)
    n_threads = default_thread_count()
    n_groups = layout.palette_shape[0]

    def fit_group(group: int, _: int) -> Levels:
        span = layout.span(group)
        return fit_levels(
            values[span], layout.bits, ROUNDINGS[kind], indices[span], n_threads // n_groups
        )

    fits = run_tasks(fit_group, n_groups, n_threads)
    palette = as_stored(np.array([fit.table for fit in fits]), kind)
    packed = _regrouped(indices, layout.bits, layout.n_index_bytes, 8)
    return palette, packed, sum(fit.squared_error for fit in fits)


def restore_values(palette: Array, packed: Array, layout: PaletteLayout) -> Array:
    indices = _regrouped(packed, 8, layout.n_values, layout.bits)
    values = np.empty(layout.n_values, palette.dtype)
    for group, table in enumerate(palette.reshape(layout.palette_shape)):
        values[layout.span(group)] = table[indices[layout.span(group)]]
    return values.reshape(layout.shape)


def _regrouped(source: Array, source_bits: int, length: int, target_bits: int) -> Array:
    if source_bits == target_bits:
        return source
    target = np.empty(length, np.uint8)
    regroup_bits(read_only(source), source_bits, target, target_bits)
    return target
