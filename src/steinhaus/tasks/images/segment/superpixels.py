"""Superpixels by SLIC: k-means in which a centre sees only the pixels in a window around it.

Achanta, Shaji, Smith, Lucchi, Fua and Süsstrunk, "SLIC superpixels compared to state-of-the-art
superpixel methods", IEEE TPAMI 34, 2012.

A centre is a row of L, a, b, y and x, and its window one of top, bottom, left and right. Rows of
pixels are padded by WIDTH. A pixel whose lightness is NaN joins no centre.
"""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import default_thread_count, run_spans
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.tasks.images.segment.pieces import UNOWNED, average_pieces, find_pieces, merge_pieces
from steinhaus.tasks.images.spaces import LAB

_ITERATIONS = 10
_LEAST_COMPACTNESS = 0.01  # where colours tie, the nearest centre still wins
_PIXEL_WORK = 400  # multiply-adds that take as long as one step takes for a pixel
_STRIP = 2**16  # pixels that stay in the cache while all their centres visit them


def find_superpixels(pixels: Array, count: int, compactness: float) -> Array:
    """Label `count` connected regions in reading order, with -1 for transparent pixels.

    There are more if transparency cuts off islands, and rarely fewer.
    """
    height, width = pixels.shape[:2]
    planes = np.zeros((3, height + 2, width + WIDTH), np.float32)
    labels = np.full(planes.shape[1:], -1, np.int32)
    inner = np.s_[1:-1, :width]
    hidden = pixels[..., 3] == 0
    LAB.fill(planes[:, *inner], pixels)
    n_visible = hidden.size - np.count_nonzero(hidden)
    # Centres start all over the image, and those without a visible pixel drop out.
    n_cells = min(hidden.size, math.ceil(count * hidden.size / n_visible))
    windows = _lay_grid(labels[inner], n_cells) + np.array([1, 1, 0, 0], np.int32)
    reach = (windows[:, 1::2] - windows[:, ::2]).max(axis=0)
    if n_visible < hidden.size:
        planes[0][inner][hidden], labels[inner][hidden] = np.nan, -1
        is_used = np.zeros(n_cells + 1, bool)
        is_used[labels] = True
        windows = windows[is_used[:-1]]
        labels = np.where(labels < 0, labels, np.cumsum(is_used, dtype=np.int32)[labels] - 1)
    weight = max(compactness, _LEAST_COMPACTNESS) ** 2 * n_cells / hidden.size
    _iterate(planes, labels, windows, reach, weight)
    return _connect(planes, labels, count)[inner]


def _lay_grid(labels: Array, n_cells: int) -> Array:
    """Label rows of nearly square cells, and return the top, bottom, left and right of each."""
    height, width = labels.shape
    n_rows = round(math.sqrt(n_cells * height / width))
    n_rows = min(max(n_rows, -(-n_cells // width)), height, n_cells)
    tops, firsts = (np.arange(n_rows + 1) * total // n_rows for total in (height, n_cells))
    cells = np.empty((n_cells, 4), np.int32)
    for top, bottom, first, last in zip(tops, tops[1:], firsts, firsts[1:], strict=False):
        lefts = np.arange(last - first + 1) * width // (last - first)
        labels[top:bottom] = np.repeat(np.arange(first, last), np.diff(lefts))
        cells[first:last].T[:] = np.broadcast_arrays(top, bottom, lefts[:-1], lefts[1:])
    return cells


@kernel
def assign_pixels(
    planes: Array,
    start: int,
    stop: int,
    centers: Array,
    windows: Array,
    weight: float,
    least: Array,
    labels: Array,
) -> None:
    """Label rows of pixels. `weight` weighs the squared distance in position."""
    least = least[: stop - start]
    for row in range(len(least)):
        for x in range(0, least.shape[1] - WIDTH, WIDTH):
            simd.store(least, (row, x), simd.splat(np.float32(np.inf), WIDTH))
    for center in range(len(centers)):
        top, bottom = max(windows[center, 0], start), min(windows[center, 1], stop)
        if top >= bottom:
            continue
        left, right = windows[center, 2], windows[center, 3]
        point = centers[center]
        lightness, red, yellow = point[0], point[1], point[2]
        center_y, center_x = point[3], point[4]
        for y in range(top, bottom):
            down = (y - center_y) * (y - center_y)
            for x in range(left, right, WIDTH):
                columns = simd.lane_numbers(WIDTH) + x
                across = simd.convert(columns, np.float32) - center_x
                a = simd.load(planes, (0, y, x), WIDTH) - lightness
                b = simd.load(planes, (1, y, x), WIDTH) - red
                c = simd.load(planes, (2, y, x), WIDTH) - yellow
                spatial = simd.multiply_add(across, across, down) * weight
                squares = simd.where(columns < right, spatial, np.inf)
                squares = simd.multiply_add(c, c, squares)
                squares = simd.multiply_add(a, a, simd.multiply_add(b, b, squares))
                known = simd.load(least, (y - start, x), WIDTH)
                simd.store(least, (y - start, x), simd.minimum(squares, known))
                found = simd.where(squares < known, center, simd.load(labels, (y, x), WIDTH))
                simd.store(labels, (y, x), found)


@kernel
def move_centers(
    planes: Array, labels: Array, start: int, stop: int, windows: Array, centers: Array
) -> None:
    """Move some centres to the mean of their pixels in their windows, if they have any."""
    for center in range(start, stop):
        left, right = windows[center, 2], windows[center, 3]
        # Sums are of differences from the centre, which float32 holds well enough.
        point = centers[center]
        count = a = b = c = down = across = simd.splat(np.float32(0), WIDTH)
        for y in range(windows[center, 0], windows[center, 1]):
            for x in range(left, right, WIDTH):
                columns = simd.lane_numbers(WIDTH) + x
                found = simd.load(labels, (y, x), WIDTH)
                is_member = simd.where(columns < right, found, -1) == center
                count = simd.where(is_member, count + 1, count)
                a = simd.where(is_member, a + (simd.load(planes, (0, y, x), WIDTH) - point[0]), a)
                b = simd.where(is_member, b + (simd.load(planes, (1, y, x), WIDTH) - point[1]), b)
                c = simd.where(is_member, c + (simd.load(planes, (2, y, x), WIDTH) - point[2]), c)
                down = simd.where(is_member, down + (y - point[3]), down)
                offset = simd.convert(columns, np.float32) - point[4]
                across = simd.where(is_member, across + offset, across)
        total = max(simd.lane_sum(count), np.float32(1))
        point[0] += simd.lane_sum(a) / total
        point[1] += simd.lane_sum(b) / total
        point[2] += simd.lane_sum(c) / total
        point[3] += simd.lane_sum(down) / total
        point[4] += simd.lane_sum(across) / total


def _iterate(planes: Array, labels: Array, windows: Array, reach: Array, weight: float) -> None:
    n_threads = default_thread_count()
    work = labels.size * _PIXEL_WORK
    centers = np.zeros((len(windows), 5), np.float32)
    centers[:, 3:] = windows[:, ::2]
    step = max(_STRIP // labels.shape[1], 16)
    least = np.zeros((n_threads, step, labels.shape[1]), np.float32)
    lowest, highest = (1, 0), (len(labels) - 1, labels.shape[1] - WIDTH)

    def move(start: int, stop: int, _: int) -> None:
        move_centers(planes, labels, start, stop, windows, centers)

    def assign(start: int, stop: int, thread: int) -> None:
        for top in range(start, stop, step):
            bottom = min(top + step, stop)
            assign_pixels(planes, top, bottom, centers, windows, weight, least[thread], labels)

    for _ in range(_ITERATIONS):
        run_spans(move, len(centers), work, n_threads)
        positions = np.rint(centers[:, 3:])
        windows[:, ::2] = np.maximum(positions - reach, lowest)
        windows[:, 1::2] = np.minimum(positions + reach + 1, highest)
        run_spans(assign, len(labels), work, n_threads)


def _connect(planes: Array, labels: Array, count: int) -> Array:
    """Keep the `count` largest connected pieces, and let them absorb the others."""
    stride = labels.shape[1]
    pieces = np.full(labels.size, -1, np.int32)
    members, starts = np.empty_like(pieces), np.empty_like(pieces)
    n_pieces = find_pieces(labels.reshape(-1), stride, pieces, members, starts)
    means = np.zeros((n_pieces, 3))
    sizes = np.diff(starts[: n_pieces + 1])
    average_pieces(planes.reshape(3, -1), pieces, starts, means)
    owners = np.full(n_pieces, UNOWNED, np.int32)
    queue = np.empty(n_pieces, np.int32)
    kept = np.argsort(-sizes, kind="stable")[:count]
    owners[kept] = queue[: len(kept)] = kept
    merge_pieces(pieces, stride, members, starts, means, queue, len(kept), owners)
    is_island = owners == UNOWNED
    if is_island.any():
        regions = np.append(np.where(is_island, n_pieces, owners), -1).astype(np.int32)[pieces]
        pieces[:] = -1
        find_pieces(regions, stride, pieces, members, starts)
        return pieces.reshape(labels.shape)
    is_owner = owners == np.arange(n_pieces)
    numbers = np.append((np.cumsum(is_owner) - 1)[owners], -1).astype(np.int32)
    return numbers[pieces].reshape(labels.shape)
