"""Choosing the number of topics, or of kinds of log line.

The silhouette of texts keeps rising with k, as all are nearly at right angles, so it is of no use.
"""

import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from steinhaus.base.arrays import Matrix
from steinhaus.base.errors import counted
from steinhaus.tasks.text.fitting import fit_directions

SAME_KIND = 0.85  # the cosine of two lines of seven terms that differ in one
MOST_KINDS = 1_000
_FEW_PATTERNS = 100
_AUTO = range(2, 21)
_SAMPLED_TEXTS, _SAMPLED_TERMS = 2_500, 5_000
_LOOK_AHEAD = 2
_CLEAR_DROP = 1.5
_USUAL_COUNT = 10


@dataclass(frozen=True)
class ChosenK:
    k: int
    reason: str
    is_clear: bool = True
    gains: dict[int, float] = field(default_factory=dict)  # in mean cosine, from k - 1 to k
    starts: list[int] = field(default_factory=list)  # rows from which the clusters can grow


def count_topics(units: Matrix, weights: np.ndarray, ks: list[int] | None, seed: int) -> ChosenK:
    """Choose the last k whose cluster gains clearly more than any later one."""
    n_rows = units.shape[0]
    most = n_rows if ks else min(n_rows, max(2, int(weights.sum()) // 3))
    ks = [k for k in ks or _AUTO if k <= most] or [most]
    if len(ks) == 1:
        return ChosenK(ks[0], f"there are too few distinct texts for more than k={ks[0]}.")
    size = max(_SAMPLED_TEXTS, 10 * ks[-1])
    rows = np.sort(np.random.default_rng(seed).permutation(n_rows)[:size])
    sample = _common_terms(units[rows])
    weights = weights[rows]
    wanted = {*ks, *range(ks[-1], min(ks[-1] + _LOOK_AHEAD, len(rows)) + 1)} - {1}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about fits that the user never sees
        counts = wanted | {k - 1 for k in wanted}
        costs = {k: fit_directions(sample, weights, k, seed).inertia_ for k in counts}
    gains = {k: max(0, costs[k - 1] - costs[k]) / weights.sum() for k in sorted(wanted)}
    if k := last_clear_gain(gains, ks):
        reason = f"k={k} is the last to gain clearly more than any further cluster would."
        return ChosenK(k, reason, True, gains)
    k = min(ks, key=lambda k: abs(k - min(_USUAL_COUNT, (n_rows / 2) ** 0.5)))
    reason = f"no count from {ks[0]} to {ks[-1]} stands out, so k={k} is just a readable number."
    return ChosenK(k, reason, False, gains)


def last_clear_gain(gains: dict[int, float], ks: list[int]) -> int:
    """Return the last of `ks` that gains clearly more than any later count does, or else 0."""
    # Where the texts are copies of a few, what is left to gain is rounding.
    floor = 0.01 * max(gains.values()) or 1
    later = {k: max((gains[more] for more in gains if more > k), default=np.inf) for k in gains}
    # An unlucky fit of k - 1 passes some of its gain on to k, and their mean takes that back.
    own = {k: min(gain, (gain + gains.get(k - 1, gain)) / 2) for k, gain in gains.items()}
    drops = {k: own[k] / max(later[k], floor) for k in ks if k in gains}
    # Small topics give small steps at random, so a finer count must not be much less clear.
    least = max(_CLEAR_DROP, max(drops.values()) / 2)
    return max((k for k, drop in drops.items() if drop >= least), default=0)


def _common_terms(sample: Matrix) -> Matrix:
    """Drop the rare terms, which cost most of the time and hardly affect the choice of k."""
    if isinstance(sample, np.ndarray):
        return sample
    n_texts = np.bincount(sample.indices, minlength=sample.shape[1])
    return sample[:, np.sort(np.argsort(-n_texts, kind="stable")[:_SAMPLED_TERMS])]


def count_kinds(units: csr_array, weights: np.ndarray, ks: list[int] | None) -> ChosenK:
    """Count the kinds of line: the commonest line that is like no earlier leader starts one.

    Lines that differ in any term are of different kinds, unless there are so many that words must
    be values: then those that occur once join a similar kind, or all do if that is still too many.

    Hartigan's leader algorithm: "Clustering algorithms", 1975.
    """
    most = ks[-1] if ks else MOST_KINDS
    leaders = _leaders(units, weights, (weights == 1) & (len(weights) > _FEW_PATTERNS), most)
    if len(leaders) > most:
        leaders = _leaders(units, weights, weights > 0, most)
    found = len(leaders)
    if found > most:
        reason = f"the lines are of over {most:,} kinds, so similar kinds share k={most} clusters."
        return ChosenK(most, reason, False, starts=leaders[:most])
    k = min(ks or [found], key=lambda k: abs(k - found))
    reason = f"the masked lines form {counted(found, 'kind')}"
    reason += "." if k == found else f", and k={k} is the nearest in the range."
    return ChosenK(k, reason, starts=leaders if k == found else [])


def _leaders(units: csr_array, weights: np.ndarray, may_join: np.ndarray, most: int) -> list[int]:
    by_term = units.tocsc()
    unassigned = weights.astype(float)
    leaders: list[int] = []
    while len(leaders) <= most and unassigned.any():
        leaders.append(row := int(unassigned.argmax()))
        span = slice(*units.indptr[row : row + 2])
        unassigned[may_join & (by_term[:, units.indices[span]] @ units.data[span] >= SAME_KIND)] = 0
        unassigned[row] = 0
    return leaders
