"""A short rule in the table's own units that picks out a cluster."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from steinhaus.tables.explain.profiles import ClusterRows, Profile
from steinhaus.tables.formatting import exact
from steinhaus.tables.read.dates import day_text
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source

MAX_COLUMNS = 12
_MAX_CONDITIONS = 3
_MIN_GAIN = 0.015  # in the F score, for one more condition
_LEVELS = np.linspace(0, 1, 33)


@dataclass(frozen=True)
class Condition:
    """A missing cell meets no condition."""

    profile: Profile
    threshold: float
    is_above: bool

    def holds(self, values: np.ndarray) -> np.ndarray:
        return values >= self.threshold if self.is_above else values < self.threshold

    @property
    def answers(self) -> list[str]:
        """Return the ordered answers that meet it."""
        return [a for a, point in self.profile.answers.items() if self.holds(np.array(point))]

    def __str__(self) -> str:
        profile = self.profile
        if profile.category is not None:
            return f"{profile.column} is {'' if self.is_above else 'not '}{profile.category}"
        if profile.statistic == "share":
            return f"{profile.column} = {int(self.is_above)}"
        if profile.answers:
            inside = self.answers
            if len(inside) == 1:
                return f"{profile.column} is {inside[0]}"
            bound = f"≥ {inside[0]}" if self.is_above else f"≤ {inside[-1]}"
            return f"{profile.column} {bound}"
        text = (day_text if profile.statistic == "date" else exact)(self.threshold)
        return f"{profile.column} {'≥' if self.is_above else '<'} {text}"


@dataclass(frozen=True)
class Rule:
    """Conditions that must all hold, and how they do on all rows that count."""

    conditions: list[Condition]
    accuracy: float  # the share of all rows that it places rightly, inside or outside
    precision: float  # of the rows that it picks, the share that belong to the cluster
    recall: float  # of the cluster's rows, the share that it picks

    @property
    def texts(self) -> list[str]:
        """Return the conditions in words. Two bounds that leave a single answer become one."""
        texts = []
        for condition in self.conditions:
            own = [c.answers for c in self.conditions if c.profile is condition.profile]
            left = [answer for answer in own[0] if all(answer in each for each in own)]
            is_single = len(left) == 1
            texts.append(
                f"{condition.profile.column} is {left[0]}" if is_single else str(condition)
            )
        return list(dict.fromkeys(texts))


def find_rule(
    columns: list[tuple[Profile, Source, np.ndarray]],
    groups: ClusterRows,
    cluster: int,
    is_member: np.ndarray,
) -> Rule | None:
    """Search on a sample for the best F score, adding and then revising conditions.

    Each column has its values in all rows, and in the sample, whose members are marked.
    """
    size = groups.counts[cluster]
    n_counted = groups.counts[-1]
    candidates = [
        (Condition(profile, threshold, is_above), values, sampled)
        for profile, values, sampled in columns
        for threshold in thresholds(profile, sampled[is_member], sampled[~is_member])
        for is_above in (True, False)
    ]
    if not candidates or is_member.all() or not is_member.any():
        return None
    holds = np.array([condition.holds(sampled) for condition, _, sampled in candidates])
    inside, outside = holds[:, is_member], holds[:, ~is_member]
    # A sample may hold more than its share of a small cluster.
    rarity = ((n_counted - size) / outside.shape[1]) / (size / inside.shape[1])

    def best_beside(others: list[int]) -> tuple[int, float]:
        hits = np.count_nonzero(inside & inside[others].all(axis=0), axis=1)
        false = np.count_nonzero(outside & outside[others].all(axis=0), axis=1)
        scores = 2 * hits / (hits + rarity * false + inside.shape[1])
        return int(scores.argmax()), float(scores.max())

    chosen: list[int] = []
    score = 0.0
    while len(chosen) < _MAX_CONDITIONS:
        trial = [*chosen, best_beside(chosen)[0]]
        for _ in range(2 * len(trial)):
            revised, trial_score = best_beside(trial[1:])
            trial = [*trial[1:], revised]
        if chosen and trial_score < score + _MIN_GAIN:
            break
        chosen, score = trial, trial_score

    conditions, sources, _ = zip(*(candidates[at] for at in sorted(set(chosen))), strict=True)

    def tally(labels: np.ndarray, weights: np.ndarray, *values: np.ndarray) -> np.ndarray:
        picked = np.all([weights > 0, *map(Condition.holds, conditions, values)], axis=0)
        return np.array([np.count_nonzero(picked), np.count_nonzero(picked & (labels == cluster))])

    n_picked, hits = spans.total(tally, groups.labels, groups.weights, *sources).tolist()
    return Rule(
        list(conditions),
        accuracy=1 - (n_picked + size - 2 * hits) / n_counted,
        precision=hits / (n_picked or 1),
        recall=hits / size,
    )


def thresholds(profile: Profile, *groups: np.ndarray) -> list[float]:
    """Return round thresholds across each group, the roundest first so that it wins a tie."""
    if profile.statistic == "share":
        return [1.0]
    parts = [part[~np.isnan(part)] for part in groups]
    marks = [np.quantile(part, _LEVELS, method="lower") for part in parts if len(part)]
    if not marks:
        return []
    ranked = np.unique(np.concatenate(marks)).tolist()
    found = [_roundest(low, high) for low, high in pairwise(ranked)]
    simplest = [value for _, value in sorted(found, key=lambda pair: -pair[0])]
    if profile.step:
        return list(dict.fromkeys(round(value / profile.step) * profile.step for value in simplest))
    return np.ceil(simplest).tolist() if profile.statistic == "date" else simplest


def _roundest(low: float, high: float) -> tuple[int, float]:
    """Return the power of 10 and the value of the roundest number in (`low`, `high`].

    >>> _roundest(3712, 4250), _roundest(0.31, 0.34), _roundest(2, 3)
    ((3, 4000.0), (-2, 0.33), (0, 3.0))
    """
    power = math.ceil(math.log10(max(abs(low), abs(high))))
    for place in range(power, power - 13, -1):
        for value in round(low / 2 + high / 2, -place), round(high, -place):
            if low < value <= high:
                return place, float(value)
    return power - 13, high
