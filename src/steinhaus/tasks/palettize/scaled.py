"""One tensor as a table, packed indices and a scale for each block of values, and back.

Blocks that share a table, and scales of 8 bits, follow Dettmers and others, "QLoRA", NeurIPS 2023.
Here the table is fitted to the tensor, each scale is searched, and columns are standardised first.
"""

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.kmeans.one_column.levels import index_by
from steinhaus.tasks.palettize.kernels import N_CANDIDATES, candidate_errors
from steinhaus.tasks.palettize.palettes import as_numbers, as_stored, fit_table, regrouped
from steinhaus.tasks.palettize.tensor_file import STORAGE

# A scale's byte is its sign and its rank among `N_SCALES`. Rank 0 marks a block of zeros.
N_SCALES = 128
SMALLEST_BLOCK, LARGEST_BLOCK = 8, 2**16
_FINEST_RATIO, _COARSEST_RATIO = 2 ** (1 / 24), 2 ** (1 / 4)
_BELOW = 10  # candidates, under the scale that brings a block's largest value to 1
_LEAST_ROWS = 256  # from which a column's offset and scale take at most 1/8 bit for each value
_LEAST_SPREAD = 2.0**-20
_PIECE, _SAMPLE = 2**16, 2**18  # values
_ROUNDS = 3
_GRID_CELLS = 4096


class ScaledLayout(NamedTuple):
    """A value is `unit * (offset + spread * scale * level)`; docs/palettize.md has the details."""

    shape: tuple[int, ...]
    bits: int
    block_size: int
    dtype: str
    unit: float = 1.0
    top: float = 1.0
    ratio: float = 1.0

    @property
    def n_values(self) -> int:
        return math.prod(self.shape)

    @property
    def parts(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        """The type and shape of each stored tensor."""
        parts: dict[str, tuple[str, tuple[int, ...]]] = {
            "palette": ("F32", (1, 2**self.bits)),
            "indices": ("U8", (-(-self.n_values * self.bits // 8),)),
            "scales": ("U8", (-(-self.n_values // self.block_size),)),
        }
        if self.shape[0] >= _LEAST_ROWS and self.n_values > self.shape[0]:
            parts["columns"] = "F16", (2, self.n_values // self.shape[0])
        return parts

    def is_in_range(self, largest_unit: float) -> bool:
        """Return whether a file's numbers are such as `palettize_scaled` gives."""
        return (
            SMALLEST_BLOCK <= self.block_size <= LARGEST_BLOCK
            and 0 < self.unit < largest_unit
            and 0 < self.top < 1e30
            and 1 <= self.ratio <= 2
        )

    def scales(self) -> Array:
        """Return the scale for each value of the byte."""
        rising = self.top / np.cumprod([1.0, *[self.ratio] * (N_SCALES - 1)])[::-1]
        return np.concatenate([rising, -rising]).astype(np.float32)

    def pieces(self) -> list[slice]:
        """Return spans of whole blocks, of a size that stays in the processor's cache."""
        step = _PIECE // self.block_size + 1
        return [slice(at, at + step) for at in range(0, self.parts["scales"][1][0], step)]


def palettize_scaled(
    values: Array, layout: ScaledLayout, largest: float
) -> tuple[ScaledLayout, dict[str, Array]]:
    """Return the whole layout and the stored tensors, for flat, finite values, not all zero."""
    n_threads = default_thread_count()
    blocks = np.zeros((*layout.parts["scales"][1], layout.block_size), np.float32)
    flat = blocks.reshape(-1)[: len(values)]
    np.divide(values, values.dtype.type(largest), out=flat, casting="same_kind")
    is_used = blocks.any(axis=1)
    is_zero = flat == 0
    is_zero &= is_used.repeat(layout.block_size)[: len(flat)]
    keeps_zero = bool(is_zero.any())
    parts = {}
    if "columns" in layout.parts:
        has_zeros = is_zero.reshape(layout.shape[0], -1).any(axis=0)
        parts["columns"] = _standardize(flat.reshape(layout.shape[0], -1), has_zeros)
    blocks[~is_used] = 0
    highs, lows = blocks.max(axis=1), blocks.min(axis=1)
    # With each block's largest value positive, the table needs no level as far out on both sides.
    is_negative = -lows > highs
    np.negative(blocks, out=blocks, where=is_negative[:, None])
    layout, firsts = _choose_range(layout._replace(unit=largest), np.maximum(highs, -lows))
    scales = layout.scales()
    table = _train_table(blocks, firsts, scales, np.flatnonzero(is_used), layout, keeps_zero)
    ranks, indices = np.empty(len(blocks), np.uint8), np.empty(blocks.shape, np.uint8)
    pieces, search = layout.pieces(), _ScaleSearch(table, scales)

    def encode(number: int, _: int) -> None:
        span = pieces[number]
        ranks[span] = search.best_ranks(blocks[span], firsts[span])
        scaled = blocks[span] / scales[ranks[span], None]
        index_by(table, scaled.reshape(-1), indices[span].reshape(-1))

    run_tasks(encode, len(pieces), n_threads)
    n_bytes = layout.parts["indices"][1][0]
    return layout, parts | {
        "palette": table.astype(np.float32)[None],
        "indices": regrouped(indices.reshape(-1)[: len(values)], layout.bits, n_bytes, 8),
        "scales": ((ranks + N_SCALES * is_negative) * is_used).astype(np.uint8),
    }


def _standardize(matrix: Array, has_zeros: Array) -> Array:
    """Standardise the columns in place, and return their offsets and spreads.

    A nearly constant column would otherwise get the noise of its blocks, and models multiply just
    such columns by their largest activations. A column with zeros gets no offset, so they stay.
    """
    offsets = np.where(has_zeros, 0, matrix.mean(axis=0, dtype=np.float64)).astype(np.float16)
    matrix -= offsets.astype(np.float32)
    squares = np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64)
    spreads = np.sqrt(squares / len(matrix)).clip(_LEAST_SPREAD).astype(np.float16)
    matrix /= spreads.astype(np.float32)
    return np.array([offsets, spreads])


def _choose_range(layout: ScaledLayout, peaks: Array) -> tuple[ScaledLayout, Array]:
    """Return a layout whose scales cover the blocks, and the rank of each one's first candidate."""
    highest = float(peaks.max()) or 1.0
    lowest = float(peaks.min(where=peaks > 0, initial=highest))
    ratio = (highest / lowest) ** (1 / (N_SCALES - N_CANDIDATES - 1))
    ratio = min(max(ratio, _FINEST_RATIO), _COARSEST_RATIO)
    layout = layout._replace(top=highest * ratio ** (N_CANDIDATES - _BELOW - 1), ratio=ratio)
    ranks = layout.scales()[:N_SCALES].searchsorted(peaks)
    return layout, (ranks - _BELOW).clip(1, N_SCALES - N_CANDIDATES)


class _ScaleSearch:
    def __init__(self, table: Array, scales: Array) -> None:
        low, step = float(table[0]), float(table[-1] - table[0]) / _GRID_CELLS or 1.0
        middles = low + step * (np.arange(_GRID_CELLS) + 0.5)
        grid = table[((table[1:] + table[:-1]) / 2).searchsorted(middles)].astype(np.float32)
        self._scales, self._grid = scales, (grid, low, step)

    def best_ranks(self, blocks: Array, firsts: Array) -> Array:
        errors = np.empty((len(blocks), N_CANDIDATES), np.float32)
        candidate_errors(blocks, self._scales, firsts, *self._grid, errors.reshape(-1))
        return np.asarray(firsts + errors.argmin(axis=1))


def _train_table(
    blocks: Array, firsts: Array, scales: Array, used: Array, layout: ScaledLayout, has_zeros: bool
) -> Array:
    """Fit the table and the scales in turn, on a sample of the blocks."""
    if len(used) > (count := _SAMPLE // layout.block_size + 1):
        # Steps of the golden ratio, unlike even ones, cannot fall in step with the columns.
        used = used[(np.arange(count) * (5**0.5 - 1) / 2 % 1 * len(used)).astype(np.intp)]
    blocks, firsts = blocks[used], firsts[used]
    ranks = firsts + _BELOW
    for _ in range(_ROUNDS):
        scaled = (blocks / scales[ranks, None]).reshape(-1)
        scaled = np.append(scaled, np.float32(0)) if has_zeros else scaled
        table = fit_table(scaled, "F32", layout.bits, np.empty(len(scaled), np.uint8), 1).table
        ranks = _ScaleSearch(table, scales).best_ranks(blocks, firsts)
    return table


def restore_scaled(parts: dict[str, Array], layout: ScaledLayout) -> Array:
    """Return the tensor in its own type, as `STORAGE` has it."""
    indices = regrouped(parts["indices"], 8, layout.n_values, layout.bits)
    table, scales, size = parts["palette"].reshape(-1), layout.scales(), layout.block_size
    columns = parts["columns"].reshape(2, -1).astype(np.float32) if "columns" in parts else None
    restored = np.empty(layout.n_values, STORAGE[layout.dtype])
    pieces = layout.pieces()

    def decode(number: int, _: int) -> None:
        codes = parts["scales"][pieces[number]]
        first = pieces[number].start * size
        span = slice(first, first + len(codes) * size)
        values = table[indices[span]]
        values *= scales[codes].repeat(size)[: len(values)]
        if columns is not None:
            width = columns.shape[1]
            repeated = np.tile(columns, len(values) // width + 2)
            offsets, spreads = repeated[:, first % width :][:, : len(values)]
            values = offsets + spreads * values
        if not codes.all():
            values[(codes == 0).repeat(size)[: len(values)]] = 0
        # No value passes the largest of the original, so none overflows its type.
        numbers = np.multiply(values.clip(-1, 1), layout.unit, dtype=np.float64)
        restored[span] = as_stored(numbers, layout.dtype)

    run_tasks(decode, len(pieces), default_thread_count())
    return restored.reshape(layout.shape)


def squared_error(values: Array, restored: Array, kind: str) -> float:
    total = 0.0
    for first in range(0, len(values), _PIECE):
        span = slice(first, first + _PIECE)
        errors = np.subtract(as_numbers(restored.ravel()[span], kind), values[span], dtype="f8")
        total += float(np.einsum("i,i", errors, errors))
    return total
