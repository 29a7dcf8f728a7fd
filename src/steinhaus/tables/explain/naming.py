"""A name for each cluster from what sets it apart: "lapsed 15 months, small spend"."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from steinhaus.tables.explain.phrases import MOST, NEARLY_ALL, Phrases
from steinhaus.tables.explain.profiles import ClusterRows, Profile, without_repeats
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store import spans

_NOTABLE, _DIVIDING = 0.35, 0.8  # in standard deviations
_MAX_PHRASES = 3
_REDUNDANT = 0.9  # a column that correlates this well with one in the name adds nothing to it
# What a cluster is says more than what it is not, or what a part of it is.
_ABSENT, _PARTIAL, _MINOR = 0.75, 0.8, 0.5
_FIGURE = re.compile(r"\d+(%| (day|week|month|year)s?\b)")  # which alone tells no two names apart


class _Trait(NamedTuple):
    profile: Profile
    phrase: str
    strength: float  # signed


def cluster_names(profiles: list[Profile], sample: Rows, groups: ClusterRows) -> list[str]:
    """Name each cluster by two phrases. Those that would share a name get more, or figures."""
    if np.count_nonzero(groups.counts[:-1]) == 1:
        has_others = spans.anywhere(lambda labels: labels < 0, groups.labels)
        only = "the main body" if has_others else "all rows"
        return [only if count else "empty" for count in groups.counts[:-1]]
    are_alike = _likeness(sample.take().matrix)
    phrases = Phrases(profiles)
    profiles = without_repeats(profiles)
    effects = np.abs([profile.effects for profile in profiles])
    largest = effects.max(axis=1)
    dividing = [
        profiles[at] for at in (-largest).argsort(kind="stable") if largest[at] >= _DIVIDING
    ]
    traits = [
        _traits([*compress(profiles, are_notable)], dividing, phrases, at, are_alike)
        for at, are_notable in enumerate((effects.T >= _NOTABLE).tolist())
    ]
    lengths = [2] * groups.k
    for longest in range(2, _MAX_PHRASES + 1):
        keys = [
            frozenset(_FIGURE.sub("", trait.phrase) for trait in own[:length])
            for own, length in zip(traits, lengths, strict=True)
        ]
        uses = Counter(key for key, count in zip(keys, groups.counts, strict=False) if count)
        lengths = [
            longest + 1 if uses[key] > 1 else n for key, n in zip(keys, lengths, strict=True)
        ]

    def name(at: int) -> str:
        if not groups.counts[at]:
            return "empty"
        own = traits[at][: 2 if uses[keys[at]] > 1 else lengths[at]]
        own.sort(
            key=lambda trait: not (trait.profile.is_rollup and trait.profile.column == "recency")
        )
        if uses[keys[at]] > 1 and own:
            return ", ".join(
                f"{phrase} ({profile.texts[at]})"
                if strength and not _FIGURE.search(phrase)
                else phrase
                for profile, phrase, strength in own
            )
        return _joined([trait.phrase for trait in own]) or "near the average"

    names = list(map(name, range(groups.k)))
    repeats = Counter(names)
    return [name if repeats[name] == 1 else f"{name} ({at})" for at, name in enumerate(names)]


def _joined(phrases: list[str]) -> str:
    """
    >>> _joined(["with eggs", "with fins"]), _joined(["agree on A1", "agree on B2", "older"])
    ('with eggs and fins', 'agree on A1 and B2, older')
    """
    lead = re.match(r"with |average |[a-z ]+? on ", phrases[0]) if phrases[1:] else None
    if lead and phrases[1].startswith(lead[0]):
        phrases = [f"{phrases[0]} and {phrases[1].removeprefix(lead[0])}", *phrases[2:]]
    return ", ".join(phrases)


def standard_scores(matrix: np.ndarray) -> np.ndarray:
    """Scale the columns so that the dot product of two is their correlation."""
    offsets = matrix - matrix.mean(axis=0)
    offsets /= np.maximum(np.abs(offsets).max(axis=0), np.finfo(float).tiny)
    return np.asarray(offsets / np.maximum(np.linalg.norm(offsets, axis=0), 1))


def _likeness(matrix: np.ndarray) -> Callable[[int, int], bool]:
    """Return the test of whether two columns say the same. Only a few are ever compared."""
    scores = cache(lambda position: standard_scores(matrix[:, position]))
    return cache(lambda one, other: abs((scores(one) * scores(other)).sum()) > _REDUNDANT)


def _traits(
    notable: list[Profile],
    dividing: list[Profile],
    phrases: Phrases,
    cluster: int,
    are_alike: Callable[[int, int], bool],
) -> list[_Trait]:
    chosen: list[_Trait] = []

    def add(trait: _Trait) -> None:
        if trait.phrase and not any(
            other.column == trait.profile.column
            or phrase == trait.phrase
            or are_alike(other.position or 0, trait.profile.position or 0)
            for other, phrase, _ in chosen
        ):
            chosen.append(trait)

    strengths = [(profile, _strength(profile, phrases, cluster)) for profile in notable]
    for profile, strength in sorted(strengths, key=lambda pair: -abs(pair[1])):
        if len(chosen) == 2 * _MAX_PHRASES:
            break
        add(_Trait(profile, phrases.of(profile, cluster), strength))
    # One high and one low trait say more than two of a kind, if the contrast is strong enough.
    for at, trait in enumerate(chosen[2:], 2):
        first, second = (each.strength for each in chosen[:2])
        is_number = all(each.profile.statistic != "share" for each in (*chosen[:2], trait))
        is_strong = abs(trait.strength) > 0.6 * abs(second)
        if is_number and is_strong and first * second > 0 > first * trait.strength:
            chosen.insert(1, chosen.pop(at))
            break
    # A cluster in the middle is known by not being at either end.
    for profile in dividing if len(chosen) < 2 else ():
        if len(chosen) < 2 and abs(profile.effects[cluster]) < _NOTABLE:
            add(_Trait(profile, phrases.middling(profile), 0))
    return chosen


def _strength(profile: Profile, phrases: Phrases, cluster: int) -> float:
    effect = float(profile.effects[cluster])
    if profile.statistic != "share":
        return effect
    share = profile.values[cluster] if effect > 0 else 1 - profile.values[cluster]
    discount = 1 if share >= NEARLY_ALL else _PARTIAL if share >= MOST else _MINOR
    is_absent = phrases.of(profile, cluster).removeprefix("mostly ").startswith(("no ", "not "))
    return effect * discount * (_ABSENT if is_absent else 1)
