"""Everything that a report says about a clustering."""

import functools
from dataclasses import dataclass

import numpy as np

from steinhaus.tables.explain.cautions import Caution, find_cautions
from steinhaus.tables.explain.profiles import Profile
from steinhaus.tables.explain.rules import MOST_COLUMNS, Rule, find_rule
from steinhaus.tables.explain.unused_columns import describe_bystanders
from steinhaus.tables.explain.view import View, find_view
from steinhaus.tables.fit.choose_k import AUTO, KScores, survey_counts
from steinhaus.tables.fit.clustering import Clustering
from steinhaus.tables.fit.quality import measure_stability
from steinhaus.tables.prepare.sampling import lowest_rows
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column

MOST_SEGMENTS = 24  # that are explained one by one; the largest come first
_SAMPLED_ROWS = 4_000
_MOST_SURVEYED = 30
_TRAITS, _CATEGORIES, _TYPICAL_ROWS = 8, 4, 3
# In standard errors. It is high, as each segment is tried against every category.
_NO_CHANCE = 3.5


@dataclass(frozen=True)
class Segment:
    """One cluster, explained."""

    number: int
    name: str
    size: int
    traits: list[Profile]  # the numeric columns that set it apart most, of those that took part
    categories: list[Profile]  # categories, and other columns that took no part
    typical_rows: np.ndarray  # the places in the table of the rows nearest to its centre
    rule: Rule | None
    stability: float  # NaN if it could not be measured


@dataclass(frozen=True, repr=False)
class Explanation:
    segments: list[Segment]
    stability: np.ndarray
    cautions: list[Caution]
    survey: KScores | None
    bystanders: list[Profile]
    identifier: Column | None
    view: View
    points: np.ndarray  # a sample of the rows in that view
    point_labels: np.ndarray
    sampled: dict[str, int]  # the figures that come from random rows, with the number of those


def explain(result: Clustering) -> Explanation:
    rows, method, seed = result.prepared.rows, result.method, result.seed
    survey = result.survey
    if survey is None and not method.votes and result.k <= _MOST_SURVEYED:
        survey = survey_counts(rows, method, list(range(1, max(AUTO[-1], result.k + 3) + 1)), seed)
    stability, n_resampled = measure_stability(
        rows, result.labels, result.estimator, method, result.k, seed
    )

    sample = rows.sample(_SAMPLED_ROWS, seed, result.labels)
    bystanders = describe_bystanders(result.table, result.prepared.choice, result.groups)
    features = {feature.column: feature for feature in result.preparation.features}

    @functools.lru_cache(MOST_COLUMNS)
    def values_of(position: int) -> Source:
        profile = result.profiles[position]
        feature = features[profile.column]
        values = feature.read(result.table[profile.column])
        if profile.category is None:
            return values
        place = feature.names.index(result.preparation.names[position])
        return spans.derived(lambda own: np.where(np.isnan(own), np.nan, own == place), values)

    @functools.cache
    def sampled_values_of(position: int) -> np.ndarray:
        return values_of(position)[sample.places]

    groups, sample_labels = result.groups, result.labels[sample.places]
    counted_distances = spans.derived(
        lambda own, weights: np.where(weights > 0, own, np.nan), result.distances, groups.weights
    )
    nearest = lowest_rows(counted_distances, result.labels, _TYPICAL_ROWS)
    segments, sizes = [], result.sizes
    for number in range(min(result.k, MOST_SEGMENTS)):
        if not groups.counts[number]:
            continue
        ranked = sorted(result.profiles, key=lambda profile: -abs(profile.effects[number]))
        columns = [
            (profile, values_of(profile.position), sampled_values_of(profile.position))
            for profile in ranked[:MOST_COLUMNS]
        ]
        others = [p for p in result.profiles if p.category is not None] + bystanders.profiles
        segments.append(
            Segment(
                number,
                result.names[number],
                sizes[number],
                traits=[profile for profile in ranked if profile.category is None][:_TRAITS],
                categories=_telling(others, number, groups.counts[number]),
                typical_rows=nearest.get(number, np.empty(0, int)),
                rule=find_rule(columns, groups, number, sample_labels == number),
                stability=float(stability[number]),
            )
        )
    view = find_view(sample)
    has_medians = any(p.statistic in ("median", "date") for p in bystanders.profiles)
    counts = {
        "k": survey and survey.n_sampled,
        "medians": groups.n_sampled if has_medians else None,
        "stability": n_resampled,
        "rules": len(sample),
        "map": len(sample),
    }
    sampled = result.sampled | {name: n for name, n in counts.items() if n and n < rows.n_counted}
    return Explanation(
        segments,
        stability,
        find_cautions(result, survey, stability, sample),
        survey,
        bystanders.profiles,
        bystanders.identifier,
        view,
        view.of(sample.matrix),
        sample_labels,
        sampled,
    )


def _telling(profiles: list[Profile], cluster: int, size: int) -> list[Profile]:
    """One for each column: those that stand out beyond chance, or else the commonest values."""

    def excess(profile: Profile) -> float:
        effect = profile.effects[cluster]
        if abs(effect) * size**0.5 < _NO_CHANCE:
            return 0
        if profile.category is None:
            return float(abs(effect)) / 2 if abs(effect) > 0.1 else 0
        gain = profile.values[cluster] - profile.values[-1]
        return float(gain) if gain > 0.05 and profile.values[cluster] * size >= 3 else 0

    def share(profile: Profile) -> float:
        return 0 if profile.category is None else float(np.nan_to_num(profile.values[cluster]))

    best: dict[str, Profile] = {}
    for profile in sorted(profiles, key=lambda profile: (-excess(profile), -share(profile))):
        best.setdefault(profile.column, profile)
    striking = [profile for profile in best.values() if excess(profile)]
    return striking[:_CATEGORIES] or [p for p in best.values() if share(p) >= 0.3][:2]
