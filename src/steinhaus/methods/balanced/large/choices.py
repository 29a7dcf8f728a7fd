"""Each row's few choices of a cluster, and its cheapest at given prices."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Centers
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.distance import rough_distance
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.simd import bits, convert, gather, lane_min, load, lowest_bit

N_CHOICES = 8
#: A choice that costs as much is an empty place of the index, which scores twice this.
ABSENT = 2.0**119


class Choices(NamedTuple):
    """The clusters open to each row. Its own comes first."""

    clusters: Array  # int32 [row, choice]
    costs: Array  # float32 [row, choice]: weighted, less that of its own


@kernel
def list_choices(
    rows: Array,
    start: int,
    stop: int,
    weights: Array,
    centers: Centers,
    labels: Array,
    offsets: Array,
    self_shares: Array,
    measures_all: bool,
    choices: Choices,
    margins: Array,
) -> None:
    """Turn the centres that a search found, and their scores plus `offsets`, into choices.

    A row's distance to its own centre is raised by its weight times that cluster's `self_shares`.
    `margins` gets the difference in cost between staying and the cheapest move.
    """
    clusters, costs = choices
    for row in range(start, stop):
        label, weight = labels[row], weight_of(weights, row)
        place, is_found = N_CHOICES - 1, False
        for choice in range(N_CHOICES):
            cluster = clusters[row, choice]
            if costs[row, choice] >= ABSENT:
                continue
            if measures_all:
                costs[row, choice] = rough_distance(rows, row, centers, cluster)
            else:
                costs[row, choice] -= offsets[cluster]
            if cluster == label:
                place, is_found = choice, True
        own = costs[row, place] if is_found else rough_distance(rows, row, centers, label)
        own *= 1 + min(weight * self_shares[label], 1.0)
        clusters[row, place], costs[row, place] = clusters[row, 0], costs[row, 0]
        clusters[row, 0], costs[row, 0] = label, 0
        margin = np.inf
        for choice in range(1, N_CHOICES):
            if costs[row, choice] < ABSENT:
                costs[row, choice] = (costs[row, choice] - own) * weight
                margin = min(margin, abs(costs[row, choice]))
        margins[row] = margin if margin < np.inf else 0


@inline
def _cheapest(choices: Choices, row: int, prices: Array) -> int:
    costs = convert(load(choices.costs, (row, 0), N_CHOICES), np.float64)
    offers = costs + gather(prices, load(choices.clusters, (row, 0), N_CHOICES))
    choice: int = lowest_bit(bits(offers == lane_min(offers)) | 1 << N_CHOICES)
    return choice % N_CHOICES


@kernel
def pick_cheapest(
    choices: Choices, start: int, stop: int, prices: Array, picks: Array, sizes: Array
) -> None:
    """Pick each row's choice of least cost plus price, and add to the clusters' sizes."""
    for row in range(np.uint64(start), np.uint64(stop)):
        choice = picks[row] = np.uint8(_cheapest(choices, row, prices))
        sizes[np.uint32(choices.clusters[row, choice])] += 1
