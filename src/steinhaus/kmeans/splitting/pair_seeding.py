"""The two rows on which a split starts."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Csr
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.distance import exact_distance, is_dense
from steinhaus.jit.compiler import Function, by_type, inline, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import convert, lane_sum, load
from steinhaus.kmeans.splitting.planes import Pair, index_for_sparse
from steinhaus.kmeans.splitting.two_means import Members

_DRAWS = 24


@inline
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inline
def _uniform(key: int, index: int) -> float:
    """Return a SplitMix64 number (Steele, Lea and Flood, OOPSLA 2014)."""
    bits = _mix(_mix(np.uint64(key)) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15))
    return np.float64(bits >> np.uint64(11)) * 2.0**-53


@inline
def _draw(
    picked: Array, radii: Array, weights: Array, cost: float, weight: float, pull: float, at: float
) -> int:
    """Draw a member by its weight times `pull`, to which a `cost` adds its squared radius."""
    left = at * (cost + pull * weight)
    if not cost and not len(weights):
        return min(int(at * len(picked)), len(picked) - 1)
    first = 0
    while not len(weights) and first + LANES < len(picked):
        lengths = convert(load(radii, first, LANES), np.float64)
        mass = lane_sum(lengths * lengths) + LANES * pull
        if mass >= left:
            break
        first, left = first + LANES, left - mass
    for index in range(first, len(picked)):
        square = np.float64(radii[index]) ** 2 if cost else 0.0
        left -= weight_of(weights, picked[index]) * (square + pull)
        if left < 0:
            return index
    return len(picked) - 1


def _copy_dense(rows: Array, row: int, pair: Pair, center: int) -> None:
    for column in range(rows.shape[1]):
        pair.values[center, column] = rows[row, column]


def _copy_sparse(rows: Csr, row: int, pair: Pair, center: int) -> None:
    for column in range(np.uint64(pair.values.shape[1])):
        pair.values[center, column] = 0
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        pair.values[center, rows.indices[entry]] = rows.data[entry]
    index_for_sparse(pair, center)


@by_type
def _copy_row(rows: object, *_: object) -> Function:
    return _copy_dense if is_dense(rows) else _copy_sparse


@subroutine
def seed_pair(
    rows: Array | Csr,
    weights: Array,
    members: Members,
    cost: float,
    weight: float,
    key: int,
    pair: Pair,
) -> bool:
    """Put the centres on two different rows; return whether there are two.

    Given the members' `cost`, the second is drawn as in k-means++, and without a pass: no squared
    distance exceeds twice the sum of the squared radii, so draws by that sum can be thinned out.
    With a cost of 0, both are drawn by weight alone.
    """
    picked, radii = members.rows, members.radii
    first = _draw(picked, radii, weights, 0.0, weight, 1.0, _uniform(key, 0))
    _copy_row(rows, picked[first], pair, 0)
    pull = np.float64(radii[first]) ** 2 if cost else 1.0
    # If the draws find nothing, any row that differs will do.
    for attempt in range(_DRAWS + len(picked)):
        second, cutoff = attempt - _DRAWS, 0.0
        if attempt < _DRAWS:
            uniform = _uniform(key, 2 * attempt + 1)
            second = _draw(picked, radii, weights, cost, weight, pull, uniform)
            if cost:
                cutoff = (
                    2 * (pull + np.float64(radii[second]) ** 2) * _uniform(key, 2 * attempt + 2)
                )
        if exact_distance(rows, np.uint32(picked[second]), pair, 0) > cutoff:
            _copy_row(rows, picked[second], pair, 1)
            return True
    return False
