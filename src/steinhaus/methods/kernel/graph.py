"""The graph of nearest neighbours, which shows shapes whatever the kernel's width is.

Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI 22, 2000. The cut is lowered
greedily from single rows up, as in Tabatabaei, Coates and Rabbat, "GANC: greedy agglomerative
normalized cut for graph clustering", Pattern Recognition 45, 2012.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel, subroutine
from steinhaus.jit.cpu import WIDTH

_NEIGHBORS = 10
# So many more pieces than clusters grow by the density of their links, which keeps them pure.
_SPARE_PIECES = 30
_SMOOTHING_ROUNDS = 2
# Below any gain of joining two linked pieces.
_UNLINKED = -3.0


class NeighborGraph:
    """Links from each row to its nearest few, given the rows' distances with spare columns."""

    def __init__(self, distances: Array) -> None:
        n_rows = len(distances)
        # A row is its own nearest. Fewer links leave the shapes in a small table apart.
        count = min(_NEIGHBORS, n_rows // 20 + 2, n_rows - 1) + 1
        ends, reaches = np.empty((n_rows, count), np.intp), np.empty((n_rows, count))
        list_nearest(distances, ends, reaches)
        self._ends = ends.T.copy()
        #: The typical distance to the farthest of a row's neighbours.
        self.reach = float(np.partition(reaches[:, -1], n_rows // 2)[n_rows // 2])

    def cut(self, labels: Array, count: int) -> float:
        """Return the sum over the clusters of the share of their links that leave them."""
        shares = (labels.take(self._ends) == labels).sum(axis=0) / len(self._ends)
        sizes = np.maximum(np.bincount(labels, minlength=count), 1)
        return float(count - (np.bincount(labels, shares, count) / sizes).sum())

    def clusters(self, count: int) -> Array:
        """Join the rows into `count` clusters, at the end by what lowers the cut most."""
        size, ends = self._ends.shape[1], self._ends.ravel()
        starts = np.arange(len(ends)) % size
        # A sample has at most 4,000 rows, and short integers are sorted by counting.
        sides = np.concatenate([starts, ends]).astype(np.int16)
        others = np.concatenate([ends, starts])[sides.argsort(kind="stable")]
        degrees, labels = np.bincount(sides), np.arange(size)
        borders = np.concatenate([[0], degrees.cumsum()])
        inside, links, met = np.zeros((3, size + 1), np.intp)
        gains = np.full(size + WIDTH, -np.inf)
        pieces = _Pieces(labels, labels.copy(), inside, degrees, gains, links, met)
        inside[:size] = 2 * np.bincount(starts[starts == ends], minlength=size)
        join_pieces(borders, others, pieces, count + _SPARE_PIECES, False)
        join_pieces(borders, others, pieces, count, True)
        smooth_borders(borders, others, pieces)
        return np.asarray((np.bincount(labels).astype(bool).cumsum() - 1)[labels], np.int32)


class _Pieces(NamedTuple):
    """A piece has the number of one of its rows."""

    labels: Array
    following: Array  # the next row in the ring of a piece's rows
    inside: Array  # the ends of links within it,
    volumes: Array  # and all its ends of links
    gains: Array  # of its best join when that was last sought; padded
    links: Array  # scratch: the links to each other piece, left as zeros,
    met: Array  # and the pieces that have any


@kernel
def list_nearest(distances: Array, ends: Array, reaches: Array) -> None:
    """List each row's nearest rows in order, the first of equally near ones first."""
    n_rows, last = len(distances), ends.shape[1] - 1
    for row in range(n_rows):
        for place in range(last + 1):
            ends[row, place], reaches[row, place] = row, np.inf
        for first in range(0, n_rows, WIDTH):
            nearer = simd.bits(simd.load(distances, (row, first), WIDTH) < reaches[row, last])
            while nearer:
                other = first + simd.lowest_bit(nearer)
                nearer &= nearer - 1
                distance, place = distances[row, other], last
                if other < n_rows and distance < reaches[row, last]:
                    while place and distance < reaches[row, place - 1]:
                        ends[row, place] = ends[row, place - 1]
                        reaches[row, place] = reaches[row, place - 1]
                        place -= 1
                    ends[row, place], reaches[row, place] = other, distance


@subroutine
def _best_join(
    borders: Array, others: Array, pieces: _Pieces, piece: int, by_cut: bool
) -> tuple[int, int]:
    """Note the gain of a piece's best join. Return the partner or -1, and their links."""
    labels, following, inside, volumes, gains, links, met = pieces
    row, n_met = np.uint64(piece), np.uint64(0)
    while True:
        for link in range(np.uint64(borders[row]), np.uint64(borders[row + np.uint64(1)])):
            met[n_met] = label = np.uint64(labels[np.uint64(others[link])])
            n_met += np.uint64(links[label] == 0)
            links[label] += 1
        row = np.uint64(following[row])
        if row == np.uint64(piece):
            break
    best, shared, most = -1, 0, _UNLINKED
    for index in range(n_met):
        other = met[index]
        both = inside[piece] + inside[other] + 2 * links[other]
        gain = both / (volumes[piece] + volumes[other]) - inside[other] / volumes[other]
        gain = gain if by_cut else links[other] / (volumes[piece] * volumes[other])
        if other != piece and gain > most:
            best, shared, most = other, links[other], gain
        links[other] = 0
    gains[piece] = most - by_cut * inside[piece] / volumes[piece]
    return best, shared


@subroutine
def _most_promising(gains: Array) -> int:
    most = simd.splat(-np.inf, WIDTH)
    for first in range(0, len(gains) - WIDTH, WIDTH):
        most = simd.maximum(simd.load(gains, first, WIDTH), most)
    for first in range(0, len(gains) - WIDTH, WIDTH):
        found = simd.bits(simd.load(gains, first, WIDTH) == simd.lane_max(most))
        if found:
            return first + simd.lowest_bit(found)
    return 0


@kernel
def join_pieces(borders: Array, others: Array, pieces: _Pieces, count: int, by_cut: bool) -> None:
    """Go on to `count` pieces. Row i is linked to `others[borders[i]:borders[i + 1]]`.

    The pieces to join are those that lower the cut most, or else the most densely linked ones.
    A join that gains more than was noted involves a new piece, whose own note covers it. So only
    the most promising piece needs another look.
    """
    labels, following, inside, volumes, gains, _, _ = pieces
    n_pieces = 0
    for row in range(len(labels)):
        if labels[row] == row:
            _best_join(borders, others, pieces, row, by_cut)
            n_pieces += 1
    while n_pieces > count:
        piece = _most_promising(gains)
        other, shared = _best_join(borders, others, pieces, piece, by_cut)
        if _most_promising(gains) != piece:
            continue
        if other < 0:  # no links are left between pieces, and the smallest other one will do
            for row in range(len(labels)):
                is_smaller = other < 0 or volumes[row] < volumes[other]
                other = row if labels[row] == row != piece and is_smaller else other
        row = other
        while labels[row] == other:
            labels[row], row = piece, following[row]
        following[piece], following[other] = following[other], following[piece]
        inside[piece] += inside[other] + 2 * shared
        volumes[piece] += volumes[other]
        gains[other], n_pieces = -np.inf, n_pieces - 1
        _best_join(borders, others, pieces, piece, by_cut)


@kernel
def smooth_borders(borders: Array, others: Array, pieces: _Pieces) -> None:
    """Move each row to the piece that most of its links go to. No piece loses its naming row."""
    labels, links = pieces.labels, pieces.links
    for step in range(_SMOOTHING_ROUNDS * len(labels)):
        row = step % len(labels)
        best = labels[row]
        for link in range(borders[row], borders[row + 1]):
            links[labels[others[link]]] += others[link] != row
        for link in range(borders[row], borders[row + 1]):
            best = labels[others[link]] if links[labels[others[link]]] > links[best] else best
        for link in range(borders[row], borders[row + 1]):
            links[labels[others[link]]] = 0
        labels[row] = row if labels[row] == row else best
