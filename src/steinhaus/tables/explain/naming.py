"""A name for each cluster from what sets it apart: "high Grocery, low Fresh"."""

from collections import Counter

import numpy as np

from steinhaus.tables.explain.profiles import ClusterRows, Profile, without_repeats
from steinhaus.tables.formatting import shortened
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store import spans

_NOTABLE, _STRIKING = 0.35, 2.0  # in standard deviations
_MAX_PHRASES = 3
_SENTENCE_WORDS = 4  # a column of answers with so long a name is a question
_REDUNDANT = 0.9  # a column that correlates this well with one in the name adds nothing to it


def cluster_names(profiles: list[Profile], sample: Rows, groups: ClusterRows) -> list[str]:
    """Name each cluster by two phrases. Those that would share a name get more, or figures."""
    if groups.k == 1:
        has_others = spans.anywhere(lambda labels: labels < 0, groups.labels)
        return ["the main body" if has_others else "all rows"]
    scores = standard_scores(sample.take().matrix)
    profiles = without_repeats(profiles)
    traits = [_traits(profiles, cluster, scores) for cluster in range(groups.k)]
    lengths = [2] * groups.k
    for longest in range(2, _MAX_PHRASES + 1):
        keys = [
            frozenset(_phrase(profile, cluster) for profile in traits[cluster][:length])
            for cluster, length in enumerate(lengths)
        ]
        uses = Counter(keys)
        lengths = [
            longest + 1 if uses[key] > 1 else n for key, n in zip(keys, lengths, strict=True)
        ]

    def name(cluster: int) -> str:
        if not traits[cluster]:
            return "near the average" if groups.counts[cluster] else "empty"
        if uses[keys[cluster]] == 1:
            return ", ".join(_phrase(p, cluster) for p in traits[cluster][: lengths[cluster]])
        return ", ".join(f"{_phrase(p, cluster)} ({p.texts[cluster]})" for p in traits[cluster][:2])

    names = list(map(name, range(groups.k)))
    repeats = Counter(names)
    return [name if repeats[name] == 1 else f"{name} ({at})" for at, name in enumerate(names)]


def standard_scores(matrix: np.ndarray) -> np.ndarray:
    """Scale the columns so that the dot product of two is their correlation."""
    offsets = matrix - matrix.mean(axis=0)
    offsets /= np.maximum(np.abs(offsets).max(axis=0), np.finfo(float).tiny)
    return np.asarray(offsets / np.maximum(np.linalg.norm(offsets, axis=0), 1))


def _traits(profiles: list[Profile], cluster: int, scores: np.ndarray) -> list[Profile]:
    ranked = sorted(profiles, key=lambda profile: -abs(profile.effects[cluster]))
    chosen: list[Profile] = []
    for profile in ranked:
        if abs(profile.effects[cluster]) < _NOTABLE or len(chosen) == 2 * _MAX_PHRASES:
            break
        is_redundant = any(
            other.column == profile.column
            or abs((scores[:, other.position] * scores[:, profile.position]).sum()) > _REDUNDANT
            for other in chosen
        )
        if _phrase(profile, cluster) and not is_redundant:
            chosen.append(profile)
    # One high and one low trait say more than two of a kind, if the contrast is strong enough.
    for at, profile in enumerate(chosen[2:], 2):
        first, second, effect = (p.effects[cluster] for p in (*chosen[:2], profile))
        if first * second > 0 > first * effect and abs(effect) > 0.6 * abs(second):
            chosen.insert(1, chosen.pop(at))
            break
    return chosen


def _phrase(profile: Profile, cluster: int) -> str:
    """Return the phrase for a trait, or "" if the figures in the table's units contradict it."""
    effect, value = profile.effects[cluster], profile.values[cluster]
    name = shortened(profile.column)
    if not effect * (value - profile.values[-1]) > 0:
        return ""
    if profile.category is not None:
        return f"{name}: {shortened(profile.category, 30)}" if effect > 0 and value >= 0.6 else ""
    if profile.answers and len(name.split()) >= _SENTENCE_WORDS:
        name = f"on \u201c{name}\u201d"
    if profile.statistic == "date":
        return f"{'late' if effect > 0 else 'early'} {name}"
    if profile.statistic == "share":
        if effect > 0:
            return f"{'with' if value >= 0.95 else 'often'} {name}"
        return f"{'no' if value == 0 else 'rarely' if value < 0.1 else 'less often'} {name}"
    return f"{'very ' * bool(abs(effect) >= _STRIKING)}{'high' if effect > 0 else 'low'} {name}"
