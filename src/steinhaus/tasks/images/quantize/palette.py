"""Choosing a palette by k-means on an image's distinct colours, weighted by their counts.

Celebi, "Improving the performance of k-means for color quantization", Image and Vision Computing
29, 2011.
"""

import numpy as np
from PIL import Image

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option
from steinhaus.core.dataset import Dataset
from steinhaus.core.nearest import nearest_of
from steinhaus.tasks.images.fitting import fit_centers, fit_coarse_to_fine
from steinhaus.tasks.images.quantize.accents import with_accents
from steinhaus.tasks.images.quantize.cells import merge_into_cells
from steinhaus.tasks.images.quantize.color_points import ColorPoints
from steinhaus.tasks.images.quantize.dithering import dither
from steinhaus.tasks.images.spaces import ColorSpace

# The search sees the colours merged into this many cells, and the last iterations into that many.
_COARSE_CELLS, _FINE_CELLS = 2**13, 2**18
# A colour as one number has its alpha in the highest byte.
_KEY = np.dtype("<u4")
_FIRST_VISIBLE, _FIRST_OPAQUE = np.uint32(1 << 24), np.uint32(255 << 24)
_BLOCK, _LEAST_FOR_TABLE = 2**18, 2**14


def reduce_colors(
    pixels: Array, k: int, space: ColorSpace, dithered: bool, seed: int
) -> tuple[Array, Array, Array]:
    """Return each pixel's index, the RGBA palette by falling count, and those counts."""
    keys = pixels.view(_KEY)[..., 0]
    distinct, counts = np.unique(keys, return_counts=True)
    colors = distinct.view(np.uint8).reshape(-1, 4)
    n_hidden = int(distinct.searchsorted(_FIRST_VISIBLE))
    n_visible = k - (n_hidden > 0)
    if len(colors) <= k:
        palette, labels = colors, np.arange(len(colors))
    elif len(colors) - n_hidden <= n_visible:
        palette = colors[n_hidden - 1 :]
        labels = np.maximum(np.arange(len(colors)) - (n_hidden - 1), 0)
    elif n_visible == 0:
        raise InputError(
            f"transparent pixels take one palette entry; give {option('k', 2)} or more"
        )
    else:
        mapping = ColorPoints(space, has_alpha=bool(distinct[0] < _FIRST_OPAQUE))
        palette, labels = _choose_palette(colors, counts, k, mapping, seed)
        if dithered:
            indices = dither(pixels, palette, mapping)
            used = np.array(Image.fromarray(indices).histogram()[: len(palette)])
            order, ranks = _by_falling_count(palette, used)
            return ranks[indices], palette[order], used[order]
    used = np.bincount(labels, counts, len(palette)).astype(np.int64)
    order, ranks = _by_falling_count(palette, used)
    return _look_up(keys, distinct, ranks[labels]), palette[order], used[order]


def _in_blocks(values: Array) -> list[Array]:
    return np.split(values.reshape(-1), range(_BLOCK, values.size, _BLOCK))


def _by_falling_count(palette: Array, counts: Array) -> tuple[Array, Array]:
    """Return the used entries in that order, and each entry's rank."""
    order = np.lexsort((*palette.T[::-1], -counts))
    return order[: np.count_nonzero(counts)], order.argsort().astype(np.uint8)


def _look_up(keys: Array, distinct: Array, labels: Array) -> Array:
    """Return the label of each key. Opaque colours are few enough for a table."""
    if keys.size < _LEAST_FOR_TABLE:
        return labels[distinct.searchsorted(keys)]
    n_others = int(distinct.searchsorted(_FIRST_OPAQUE))
    table = np.zeros(2**24, np.uint8)
    indices = np.empty(keys.shape, np.uint8)
    table[distinct[n_others:] - _FIRST_OPAQUE] = labels[n_others:]
    for block, found in zip(_in_blocks(keys), _in_blocks(indices), strict=True):
        found[:] = table.take(block & 0xFFFFFF)
        if n_others:
            others = np.flatnonzero(block < _FIRST_OPAQUE)
            others = others[block[others].argsort()]  # a search in order stays in the cache
            found[others] = labels[distinct.searchsorted(block[others])]
    return indices


def _choose_palette(
    colors: Array, counts: Array, k: int, mapping: ColorPoints, seed: int
) -> tuple[Array, Array]:
    """Return a palette and each colour's entry, for colours in order of rising alpha."""
    n_hidden, n_not_opaque = np.searchsorted(colors[:, 3], np.array([1, 255], np.uint8))
    visible = colors[n_hidden:]
    weights = counts[n_hidden:].astype(np.float64)
    points = mapping.transform(visible)
    n_translucent = n_not_opaque - n_hidden
    is_grey = all(np.array_equal(visible[:, 0], visible[:, channel]) for channel in (1, 2))
    on_a_line = is_grey and not n_translucent
    centers = _fit(points, weights, k - (n_hidden > 0), mapping, on_a_line, seed)
    palette = mapping.nearest_colors(centers, is_grey)
    if 0 < n_translucent < len(visible):
        _keep_opaque(palette, nearest_of(centers, points), weights, n_translucent)
    if n_hidden:
        palette = np.concatenate([palette, np.zeros((1, 4), np.uint8)])
    labels = _assign(points, n_translucent, palette, mapping)
    # Rounding can make two entries one. The unused ones go to the colours that are served worst.
    unused = np.setdiff1d(np.arange(len(centers)), np.flatnonzero(np.bincount(labels)))
    if len(unused):
        errors = weights * np.square(points - mapping.transform(palette)[labels]).sum(axis=1)
        palette[unused] = visible[np.argsort(-errors, kind="stable")[: len(unused)]]
        labels = _assign(points, n_translucent, palette, mapping)
    return palette, np.concatenate([np.full(n_hidden, len(palette) - 1), labels])


def _fit(
    points: Array, weights: Array, k: int, mapping: ColorPoints, on_a_line: bool, seed: int
) -> Array:
    if on_a_line:  # for one column the engine finds the optimum
        labels = fit_centers(points[:, :1], weights, k, seed).labels
        sums = np.stack([np.bincount(labels, weights * column) for column in points.T], axis=1)
        return (sums / np.bincount(labels, weights)[:, None]).astype(np.float32)
    fine = merge_into_cells(points, weights, _FINE_CELLS)
    centers = fit_coarse_to_fine(Dataset(*merge_into_cells(*fine, _COARSE_CELLS)), *fine, k, seed)
    return with_accents(centers, *fine, mapping)


def _keep_opaque(palette: Array, labels: Array, weights: Array, n_translucent: int) -> None:
    """Make the entries opaque that serve mostly opaque pixels, and at least one."""
    total = np.bincount(labels, weights, len(palette))
    opaque = np.bincount(labels[n_translucent:], weights[n_translucent:], len(palette))
    palette[(2 * opaque > total) | (opaque == opaque.max()), 3] = 255


def _assign(points: Array, n_translucent: int, palette: Array, mapping: ColorPoints) -> Array:
    """Return each point's nearest entry. All but the first `n_translucent` must stay opaque."""
    entries = mapping.transform(palette)
    opaque = np.flatnonzero(palette[:, 3] == 255)
    translucent, solid = np.split(points, [n_translucent])
    return np.r_[nearest_of(entries, translucent), opaque[nearest_of(entries[opaque], solid)]]
