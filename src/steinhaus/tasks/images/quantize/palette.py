"""Choosing a palette by k-means on an image's distinct colours, weighted by their counts.

Celebi, "Improving the performance of k-means for color quantization", Image and Vision Computing
29, 2011.
"""

import numpy as np
from PIL import Image

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.core.nearest import nearest_of
from steinhaus.tasks.images.fitting import draft_centers, fit_centers, refine_centers
from steinhaus.tasks.images.quantize.cells import merge_into_cells
from steinhaus.tasks.images.quantize.color_points import ColorPoints
from steinhaus.tasks.images.quantize.dithering import dither
from steinhaus.tasks.images.spaces import Space

# The search sees the colours merged into this many cells, and the last iterations into that many.
_COARSE_CELLS, _FINE_CELLS = 2**13, 2**18
_FINE_ITERATIONS = 5
# A colour as one number has its alpha in the highest byte.
_KEY = np.dtype("<u4")
_FIRST_VISIBLE, _FIRST_OPAQUE = np.uint32(1 << 24), np.uint32(255 << 24)
_BLOCK = 2**18


def reduce_colors(
    pixels: Array, k: int, space: Space, dithered: bool, seed: int
) -> tuple[Array, Array, Array]:
    """Each pixel's index, the RGBA palette by falling count, and those counts."""
    keys = pixels.view(_KEY)[..., 0]
    distinct, counts = np.unique(keys, return_counts=True)
    colors = distinct.view(np.uint8).reshape(-1, 4)
    n_clear = int(distinct.searchsorted(_FIRST_VISIBLE))
    n_visible = k - (n_clear > 0)
    if len(colors) <= k:
        palette, labels = colors, np.arange(len(colors))
    elif len(colors) - n_clear <= n_visible:
        palette = colors[n_clear - 1 :]
        labels = np.maximum(np.arange(len(colors)) - (n_clear - 1), 0)
    elif n_visible == 0:
        raise InputError("transparent pixels take one colour of the palette; give -k 2 or more")
    else:
        frame = ColorPoints(space, has_alpha=bool(distinct[0] < _FIRST_OPAQUE))
        palette, labels = _choose_palette(colors, counts, k, frame, seed)
        if dithered:
            indices = dither(pixels, palette, frame)
            used = np.array(Image.fromarray(indices).histogram()[: len(palette)])
            order = _by_falling_count(palette, used)
            return _numbers(order, len(palette))[indices], palette[order], used[order]
    used = np.bincount(labels, counts, len(palette)).astype(np.int64)
    order = _by_falling_count(palette, used)
    return (
        _look_up(keys, distinct, _numbers(order, len(palette))[labels]),
        palette[order],
        used[order],
    )


def _in_blocks(values: Array) -> list[Array]:
    return np.split(values.reshape(-1), range(_BLOCK, values.size, _BLOCK))


def _by_falling_count(palette: Array, counts: Array) -> Array:
    """The entries that are used."""
    return np.lexsort((*palette.T[::-1], -counts))[: np.count_nonzero(counts)]


def _numbers(order: Array, n_entries: int) -> Array:
    numbers = np.zeros(n_entries, np.uint8)
    numbers[order] = np.arange(len(order))
    return numbers


def _look_up(keys: Array, distinct: Array, labels: Array) -> Array:
    """The label of each key. Opaque colours are few enough for a table."""
    n_others = int(distinct.searchsorted(_FIRST_OPAQUE))
    table, indices = np.zeros(2**24, np.uint8), np.empty(keys.shape, np.uint8)
    table[distinct[n_others:] - _FIRST_OPAQUE] = labels[n_others:]
    for block, found in zip(_in_blocks(keys), _in_blocks(indices), strict=True):
        found[:] = table.take(block & 0xFFFFFF)
        if n_others:
            others = np.flatnonzero(block < _FIRST_OPAQUE)
            others = others[block[others].argsort()]  # a search in order stays in the cache
            found[others] = labels[distinct.searchsorted(block[others])]
    return indices


def _choose_palette(
    colors: Array, counts: Array, k: int, frame: ColorPoints, seed: int
) -> tuple[Array, Array]:
    """A palette and each colour's entry, for colours in order of rising alpha."""
    n_clear, n_not_opaque = np.searchsorted(colors[:, 3], np.array([1, 255], np.uint8))
    visible, weights = colors[n_clear:], counts[n_clear:].astype(np.float64)
    points, n_translucent = frame.of(visible), n_not_opaque - n_clear
    is_grey = bool(
        (visible[:, 0] == visible[:, 1]).all() and (visible[:, 0] == visible[:, 2]).all()
    )
    centers = _fit(points, weights, k - (n_clear > 0), is_grey and not n_translucent, seed)
    palette = frame.nearest_colors(centers, is_grey)
    if 0 < n_translucent < len(visible):
        _keep_opaque(palette, nearest_of(centers, points), weights, n_translucent)
    if n_clear:
        palette = np.concatenate([palette, np.zeros((1, 4), np.uint8)])
    labels = _assign(points, n_translucent, palette, frame)
    # Rounding can make two entries one. The spare ones go to the colours that are served worst.
    spare = np.setdiff1d(np.arange(len(centers)), np.flatnonzero(np.bincount(labels)))
    if len(spare):
        errors = weights * np.square(points - frame.of(palette)[labels]).sum(axis=1)
        palette[spare] = visible[np.argsort(-errors, kind="stable")[: len(spare)]]
        labels = _assign(points, n_translucent, palette, frame)
    return palette, np.concatenate([np.full(n_clear, len(palette) - 1), labels])


def _fit(points: Array, weights: Array, k: int, on_a_line: bool, seed: int) -> Array:
    if on_a_line:  # for one column the engine finds the optimum
        labels = fit_centers(points[:, :1], weights, k, seed).labels
        sums = np.stack([np.bincount(labels, weights * column) for column in points.T], axis=1)
        return (sums / np.bincount(labels, weights)[:, None]).astype(np.float32)
    fine = merge_into_cells(points, weights, _FINE_CELLS)
    centers = draft_centers(*merge_into_cells(*fine, _COARSE_CELLS), k, seed)
    return refine_centers(*fine, centers, _FINE_ITERATIONS).centers.values


def _keep_opaque(palette: Array, labels: Array, weights: Array, n_translucent: int) -> None:
    """Make the entries opaque that serve mostly opaque pixels, and at least one."""
    total = np.bincount(labels, weights, len(palette))
    opaque = np.bincount(labels[n_translucent:], weights[n_translucent:], len(palette))
    palette[(2 * opaque > total) | (opaque == opaque.max()), 3] = 255


def _assign(points: Array, n_translucent: int, palette: Array, frame: ColorPoints) -> Array:
    """Each point's nearest entry. All but the first `n_translucent` are opaque, and stay so."""
    entries, opaque = frame.of(palette), np.flatnonzero(palette[:, 3] == 255)
    translucent, solid = np.split(points, [n_translucent])
    return np.r_[nearest_of(entries, translucent), opaque[nearest_of(entries[opaque], solid)]]
