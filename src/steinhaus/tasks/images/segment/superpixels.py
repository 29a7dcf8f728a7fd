"""Connected superpixels; `tasks.images.segment.slic` has the method."""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import default_thread_count, run_spans
from steinhaus.jit.cpu import WIDTH
from steinhaus.tasks.images.segment.pieces import UNOWNED, adopt_pieces, average_pieces, find_pieces
from steinhaus.tasks.images.segment.slic import assign_pixels, move_centers
from steinhaus.tasks.images.spaces import LAB

_ITERATIONS = 10
_LEAST_COMPACTNESS = 0.01  # where colours tie, the nearest centre still wins
_PIXEL_WORK = 400  # multiply-adds that take as long as one step takes for a pixel
_STRIP = 2**16  # pixels that stay in the cache while all their centres visit them


def find_superpixels(pixels: Array, count: int, compactness: float) -> Array:
    """Labels for `count` connected regions, in reading order; -1 for transparent pixels.

    There are more if transparency cuts off islands, and rarely fewer.
    """
    height, width = pixels.shape[:2]
    planes = np.zeros((3, height + 2, width + WIDTH), np.float32)
    labels = np.full(planes.shape[1:], -1, np.int32)
    inner, hidden = np.s_[1:-1, :width], pixels[..., 3] == 0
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
    pull = max(compactness, _LEAST_COMPACTNESS) ** 2 * n_cells / hidden.size
    _iterate(planes, labels, windows, reach, pull)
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


def _iterate(planes: Array, labels: Array, windows: Array, reach: Array, pull: float) -> None:
    n_threads, work = default_thread_count(), labels.size * _PIXEL_WORK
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
            assign_pixels(planes, top, bottom, centers, windows, pull, least[thread], labels)

    for _ in range(_ITERATIONS):
        run_spans(move, len(centers), work, n_threads)
        places = np.rint(centers[:, 3:])
        windows[:, ::2] = np.maximum(places - reach, lowest)
        windows[:, 1::2] = np.minimum(places + reach + 1, highest)
        run_spans(assign, len(labels), work, n_threads)


def _connect(planes: Array, labels: Array, count: int) -> Array:
    """Keep the `count` largest connected pieces, and let them absorb the others."""
    stride, pieces = labels.shape[1], np.full(labels.size, -1, np.int32)
    members, starts = np.empty_like(pieces), np.empty_like(pieces)
    n_pieces = find_pieces(labels.reshape(-1), stride, pieces, members, starts)
    means, sizes = np.zeros((n_pieces, 3)), np.diff(starts[: n_pieces + 1])
    average_pieces(planes.reshape(3, -1), pieces, starts, means)
    owners, queue = np.full(n_pieces, UNOWNED, np.int32), np.empty(n_pieces, np.int32)
    kept = np.argsort(-sizes, kind="stable")[:count]
    owners[kept] = queue[: len(kept)] = kept
    adopt_pieces(pieces, stride, members, starts, means, queue, len(kept), owners)
    is_island = owners == UNOWNED
    if is_island.any():
        regions = np.append(np.where(is_island, n_pieces, owners), -1).astype(np.int32)[pieces]
        pieces[:] = -1
        find_pieces(regions, stride, pieces, members, starts)
        return pieces.reshape(labels.shape)
    is_owner = owners == np.arange(n_pieces)
    numbers = np.append((np.cumsum(is_owner) - 1)[owners], -1).astype(np.int32)
    return numbers[pieces].reshape(labels.shape)
