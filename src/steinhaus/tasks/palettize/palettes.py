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
from steinhaus.kmeans.one_column.levels import Levels, fit_levels, index_by
from steinhaus.tasks.palettize.tensor_file import STORAGE

#: Levels are numbers of the tensor's own type, so that restoring adds no error.
ROUNDINGS = {
    "F64": (2.0, 2.0**-1022),
    "F32": (2.0 ** (53 - 24) + 1, 2.0**-126),
    "F16": (2.0 ** (53 - 11) + 1, 2.0**-14),
    "BF16": (2.0 ** (53 - 8) + 1, 2.0**-126),
}

_BLOCK = 2**18  # values
# Groups may multiply a column's noise by this, plus that over the root of the number of channels.
_NOISE_RATIO, _NOISE_BY_CHANCE = 1.25, 20
_LEAST_CHANNELS = 32
_NEGLIGIBLE = 1e-6  # of the mean noise; it covers rounding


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

    def parts_for(self, kind: str) -> dict[str, tuple[str, tuple[int, ...]]]:
        """Return the type and shape of each stored tensor."""
        return {"palette": (kind, self.palette_shape), "indices": ("U8", (self.n_index_bytes,))}

    def span(self, group: int) -> slice:
        length = self.n_values // self.shape[0] * self.group_size
        return slice(group * length, (group + 1) * length)


def as_numbers(stored: Array, kind: str) -> Array:
    """Return a tensor's values as float32, or float64 if they are that."""
    if kind == "BF16":
        return np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
    return stored.astype(np.float32) if kind == "F16" else stored


def as_stored(numbers: Array, kind: str) -> Array:
    """Reverse `as_numbers`, rounding to the nearest number that the type holds."""
    if kind == "BF16":
        bits = numbers.astype(np.float32).view(np.uint32)
        numbers = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return numbers.astype(STORAGE[kind])


def palettize_values(values: Array, kind: str, layout: PaletteLayout) -> tuple[Array, Array, float]:
    """Return the tables, packed indices and squared error for flat, finite values."""
    indices = np.empty(len(values), np.uint8)
    n_threads = default_thread_count()
    n_groups = layout.palette_shape[0]

    def fit_group(group: int, _: int) -> Levels:
        span = layout.span(group)
        return fit_table(values[span], kind, layout.bits, indices[span], n_threads // n_groups)

    fits = run_tasks(fit_group, n_groups, n_threads)
    palette = as_stored(np.array([fit.table for fit in fits]), kind)
    packed = regrouped(indices, layout.bits, layout.n_index_bytes, 8)
    return palette, packed, sum(fit.squared_error for fit in fits)


def fit_table(values: Array, kind: str, bits: int, indices: Array, n_threads: int) -> Levels:
    """Choose the levels, with zero among them if it is among the values."""
    n_nonzero = int(np.count_nonzero(values))
    if n_nonzero == len(values):
        return fit_levels(values, bits, ROUNDINGS[kind], indices, n_threads)
    # More zeros draw one level close to zero, and the others to where they then belong.
    padded = np.pad(values, (0, n_nonzero))
    scratch = np.empty(len(padded), np.uint8)
    table = fit_levels(padded, bits, ROUNDINGS[kind], scratch, n_threads).table
    table[np.abs(table).argmin()] = 0
    return Levels(table, index_by(table, values, indices, n_threads))


def palettize_in_groups(
    values: Array, kind: str, layout: PaletteLayout
) -> tuple[PaletteLayout, tuple[Array, Array, float]]:
    """Return the layout and `palettize_values` for it, or for one table if groups add noise.

    A column that is nearly constant gets one level from one table: a harmless offset. Groups round
    it differently each, and models multiply just such columns by their largest activations (Sun,
    Chen, Kolter and Liu, "Massive activations in large language models", 2024).
    With few channels, some column would seem nearly constant by chance.
    """
    grouped = palettize_values(values, kind, layout)
    if layout.palette_shape[0] == 1 or layout.shape[0] < _LEAST_CHANNELS:
        return layout, grouped
    whole_layout = layout._replace(group_size=layout.shape[0])
    whole = palettize_values(values, kind, whole_layout)
    noise, whole_noise = (
        _column_noise(values, restore_values(*fit[:2], its_layout), kind)
        for fit, its_layout in ((grouped, layout), (whole, whole_layout))
    )
    allowed = _NOISE_RATIO + _NOISE_BY_CHANCE / math.sqrt(layout.shape[0])
    is_noisier = noise > allowed * whole_noise + _NEGLIGIBLE * whole_noise.mean()
    return (whole_layout, whole) if is_noisier.any() else (layout, grouped)


def _column_noise(values: Array, restored: Array, kind: str) -> Array:
    """Return the variance of the error along the first axis, at each place on the others."""
    after = restored.reshape(len(restored), -1)
    before = values.reshape(after.shape)
    sums, squares = np.zeros((2, after.shape[1]))
    step = _BLOCK // after.shape[1] + 1
    for top in range(0, len(after), step):
        rows = slice(top, top + step)
        errors = np.subtract(as_numbers(after[rows], kind), before[rows], dtype=np.float64)
        sums += errors.sum(axis=0)
        squares += np.einsum("ij,ij->j", errors, errors)
    variances: Array = (squares / len(after) - np.square(sums / len(after))).clip(0)
    return variances


def restore_values(palette: Array, packed: Array, layout: PaletteLayout) -> Array:
    indices = regrouped(packed, 8, layout.n_values, layout.bits)
    values = np.empty(layout.n_values, palette.dtype)
    for group, table in enumerate(palette.reshape(layout.palette_shape)):
        values[layout.span(group)] = table[indices[layout.span(group)]]
    return values.reshape(layout.shape)


def regrouped(source: Array, source_bits: int, length: int, target_bits: int) -> Array:
    if source_bits == target_bits:
        return source
    target = np.empty(length, np.uint8)
    regroup_bits(read_only(source), source_bits, target, target_bits)
    return target
