"""Giving a few entries to accents: colours of few pixels that lie far from every entry.

The sum of squared errors gives up a small red marker for one more shade of a large sky. The eye
does not, as it overlooks small errors and notices large ones. These are judged in plain CIELAB,
because the spaces that suit small differences compress vivid colours.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.nearest import nearest_of
from steinhaus.tasks.images.quantize.cells import merge_into_cells
from steinhaus.tasks.images.quantize.color_points import ColorPoints
from steinhaus.tasks.images.spaces import LAB

_ENTRIES_PER_ACCENT = 32
_FAR = 2  # times the mean squared error, for a colour to be looked at
_CANDIDATES = 384
# A squared error stands out from this many times the usual one between neighbouring entries.
_VISIBLE = 3
_LEAST_GAIN = 24  # as for 8 pixels at twice that limit


def _squares(first: Array, second: Array) -> Array:
    columns = zip(first.T, second.T, strict=True)
    return np.asarray(sum(np.square(one[:, None] - other) for one, other in columns))


def with_accents(centers: Array, points: Array, weights: Array, mapping: ColorPoints) -> Array:
    """Return the centres, with the most dispensable ones moved to accents."""
    if len(centers) < _ENTRIES_PER_ACCENT:
        return centers
    labels = nearest_of(centers, points)
    offsets = points - centers.take(labels, axis=0)
    errors = np.einsum("ij,ij->i", offsets, offsets)
    if not (is_far := errors > _FAR * np.average(errors, weights=weights)).any():
        return centers
    # Weighed by their errors, the farthest colours get cells of their own.
    far = merge_into_cells(points[is_far], (weights * errors**2)[is_far], _CANDIDATES)[0]
    counts = np.bincount(nearest_of(far, points[is_far]), weights[is_far], len(far))
    in_lab = ColorPoints(LAB, mapping.has_alpha).transform
    seen, entries = (in_lab(mapping.nearest_colors(part, False)) for part in (far, centers))
    apart = _squares(entries, entries)
    np.fill_diagonal(apart, np.inf)
    limit = _VISIBLE * max(np.median(apart.min(axis=1)), 1)
    # What each candidate costs now, and would cost if another one were an entry.
    shown = entries[nearest_of(centers, far)]
    current = np.maximum(np.square(seen - shown).sum(axis=1) / limit, 1) ** 2
    offered = np.maximum(_squares(seen, seen) / limit, 1) ** 2
    sizes = np.bincount(labels, weights, len(centers)) + 1
    costs = _squares(centers, centers) / (1 / sizes[:, None] + 1 / sizes)  # of merging, after Ward
    # Only a centre with a near neighbour may go, or another accent would be lost.
    costs[apart > limit] = np.inf
    centers, counts = centers.copy(), counts.astype(np.float32)
    for _ in range(len(centers) // _ENTRIES_PER_ACCENT):
        gains = np.einsum("ij,j->i", np.maximum(current - offered, 0), counts)
        accent = gains.argmax()
        moved, kept = np.unravel_index(costs.argmin(), costs.shape)
        if gains[accent] < _LEAST_GAIN or costs[moved, kept] == np.inf:
            break
        centers[kept] = np.average(centers[[moved, kept]], axis=0, weights=sizes[[moved, kept]])
        centers[moved] = far[accent]
        costs[[moved, kept]] = costs[:, [moved, kept]] = np.inf
        current = np.minimum(current, offered[accent])
    return centers
