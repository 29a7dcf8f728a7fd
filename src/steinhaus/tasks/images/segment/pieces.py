"""Connected pieces of a label image, whose pixels are numbered row by row.

Each row ends in padding, and a row of padding lies above and below, so that every pixel has four
neighbours. Padding and hidden pixels have the label -1.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel

UNOWNED, _WAITING = -1, -2


@kernel
def find_pieces(labels: Array, stride: int, pieces: Array, members: Array, starts: Array) -> int:
    """Number the pieces in `pieces`, which holds -1, list the pixels of each, and count them."""
    n_pieces = n_listed = 0
    for first in range(len(labels)):
        label = labels[first]
        if label < 0 or pieces[first] >= 0:
            continue
        starts[n_pieces] = visited = n_listed
        pieces[first] = n_pieces
        members[n_listed] = first
        n_listed += 1
        while visited < n_listed:
            pixel = np.int64(members[visited])
            visited += 1
            for neighbour in pixel - 1, pixel + 1, pixel - stride, pixel + stride:
                if labels[neighbour] == label and pieces[neighbour] < 0:
                    pieces[neighbour] = n_pieces
                    members[n_listed] = neighbour
                    n_listed += 1
        n_pieces += 1
    starts[n_pieces] = n_listed
    return n_pieces


@kernel
def average_pieces(planes: Array, pieces: Array, starts: Array, means: Array) -> None:
    """Put each piece's mean colour into `means`, which holds zeros."""
    for pixel in range(len(pieces)):
        piece = pieces[pixel]
        if piece >= 0:
            share = 1 / (starts[piece + 1] - starts[piece])
            for channel in range(3):
                means[piece, channel] += planes[channel, pixel] * share


@kernel
def merge_pieces(
    pieces: Array,
    stride: int,
    members: Array,
    starts: Array,
    means: Array,
    queue: Array,
    n_queued: int,
    owners: Array,
) -> None:
    """Give each piece to the adjacent owner of the nearest colour.

    The work spreads outward from the queued pieces, which own themselves. Islands stay UNOWNED.
    """
    visited = 0
    while visited < n_queued:
        piece = queue[visited]
        visited += 1
        is_owned = owners[piece] >= 0
        best = owners[piece]
        least = np.inf
        for member in range(starts[piece], starts[piece + 1]):
            pixel = np.int64(members[member])
            for neighbour in pixel - 1, pixel + 1, pixel - stride, pixel + stride:
                other = pieces[neighbour]
                if other < 0 or other == piece:
                    continue
                owner = owners[other]
                if owner == UNOWNED:
                    owners[other] = _WAITING
                    queue[n_queued] = other
                    n_queued += 1
                elif owner >= 0 and not is_owned and owner != best:
                    square = 0.0
                    for channel in range(3):
                        difference = means[piece, channel] - means[owner, channel]
                        square += difference * difference
                    if square < least:
                        best, least = owner, square
        owners[piece] = best
