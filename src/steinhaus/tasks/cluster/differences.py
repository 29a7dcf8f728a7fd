"""The categories and unused columns that are listed for each segment."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from steinhaus.tables.explain.chance import are_real
from steinhaus.tables.explain.profiles import Profile, without_repeats

_MAX_LISTED = 4  # of the ignored columns, and again of the others
_MAX_USED = 6  # of the categories that took part
_LEAST_EFFECT, _LEAST_GAIN = 0.1, 0.05  # for a number, and for a category's share


class Differences(NamedTuple):
    by_segment: dict[int, list[Profile]]
    even_rates: list[Profile]  # of the ignored columns in which no segment differs


def find_differences(
    profiles: list[Profile], ignored: Collection[str], numbers: list[int]
) -> Differences:
    """Return what differs beyond chance in these segments.

    An ignored column with one figure, such as a rate, is listed for all segments if any differs.
    """
    k = len(numbers)
    columns = [profile.column for profile in profiles]
    asked = [p for p in profiles if p.column in ignored and columns.count(p.column) == 1]
    asked.sort(key=lambda profile: profile.p_values[numbers].min())
    real = [p for p in asked if are_real(p.p_values[numbers], k * len(asked)).any()]
    everywhere = real[:_MAX_LISTED]
    listed = {profile.column for profile in everywhere}
    used = without_repeats([profile for profile in profiles if profile.position is not None])
    others = [p for p in profiles if p.position is None and p.column not in listed]
    by_segment = {
        cluster: everywhere
        + _distinctive(used, (), cluster, k * len(used))[:_MAX_USED]
        + _distinctive(others, ignored, cluster, k * len(others))[:_MAX_LISTED]
        for cluster in numbers
    }
    even = [profile for profile in asked[len(real) :] if profile.statistic == "share"]
    return Differences(by_segment, even[:_MAX_LISTED] if k > 1 else [])


def _distinctive(
    profiles: list[Profile], ignored: Collection[str], cluster: int, n_comparisons: int
) -> list[Profile]:
    def excess(profile: Profile) -> float:
        if not are_real(profile.p_values[cluster], n_comparisons):
            return 0
        if profile.category is None:
            effect = float(np.abs(profile.effects[cluster]))
            return effect / 2 if effect > _LEAST_EFFECT else 0
        gain = float(profile.values[cluster] - profile.values[-1])
        return gain if gain > _LEAST_GAIN else 0

    best: dict[str, Profile] = {}
    for profile in sorted(filter(excess, profiles), key=excess, reverse=True):
        best.setdefault(profile.column, profile)
    return sorted(best.values(), key=lambda profile: profile.column not in ignored)
