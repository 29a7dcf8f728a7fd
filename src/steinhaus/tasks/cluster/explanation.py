"""Everything that a report says about a clustering."""

import functools
from dataclasses import dataclass

import numpy as np

from steinhaus.tables.explain.profiles import Profile
from steinhaus.tables.explain.projection import View, find_view
from steinhaus.tables.explain.rules import MAX_COLUMNS, Rule, find_rule
from steinhaus.tables.explain.unused_columns import describe_unused
from steinhaus.tables.fit.choose_k import AUTO, KScores, score_ks
from steinhaus.tables.fit.quality import measure_stability
from steinhaus.tables.prepare.sampling import lowest_rows
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tasks.cluster.cautions import Caution, find_cautions
from steinhaus.tasks.cluster.clustering import TableClusters
from steinhaus.tasks.cluster.differences import find_differences

MAX_SEGMENTS = 24  # that are explained one by one; the largest come first
_SAMPLED_ROWS = 4_000
_MAX_SCORED = 30  # the largest given k that is compared with others
_TRAITS = 8
_TYPICAL_ROWS = 3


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
    cautions: list[Caution]
    k_scores: KScores | None
    unused: list[Profile]  # of the columns that took no part
    even_rates: list[Profile]  # of the ignored columns in which no segment differs
    view: View
    sampled: dict[str, int]  # the figures that come from random rows, with the number of those


def explain(result: TableClusters) -> Explanation:
    rows, method, seed = result.prepared.rows, result.method, result.seed
    k_scores = result.k_scores
    if k_scores is None and not method.votes and result.k <= _MAX_SCORED:
        k_scores = score_ks(rows, method, list(range(1, max(AUTO[-1], result.k + 3) + 1)), seed)
    stability, n_resampled = measure_stability(
        rows, result.labels, result.estimator, method, result.k, seed
    )

    sample = rows.sample(_SAMPLED_ROWS, seed, result.labels)
    unused = describe_unused(result.table, result.prepared.choice, result.groups, result.privacy)
    features = {feature.column: feature for feature in result.preparation.features}

    @functools.lru_cache(MAX_COLUMNS)
    def values_of(position: int) -> Source:
        profile = result.profiles[position]
        feature = features[profile.column]
        values = feature.read(result.table[profile.column])
        if profile.category is None:
            return values
        place = feature.names.index(result.preparation.names[position])
        return spans.derived(lambda part: np.where(np.isnan(part), np.nan, part == place), values)

    @functools.cache
    def sampled_values_of(position: int) -> np.ndarray:
        return values_of(position)[sample.places]

    groups = result.groups
    sample_labels = result.labels[sample.places]
    nearest = lowest_rows(groups.counted(result.distances), result.labels, _TYPICAL_ROWS)
    others = [profile for profile in result.profiles if profile.category is not None] + unused
    ignored = {name for name, reason in result.left_out.items() if reason == "ignored"}
    differences = find_differences(others, ignored, min(result.k, MAX_SEGMENTS))
    sizes = result.sizes
    segments = []
    for number in range(min(result.k, MAX_SEGMENTS)):
        if not groups.counts[number]:
            continue
        ranked = sorted(result.profiles, key=lambda profile: -abs(profile.effects[number]))
        columns = [
            (profile, values_of(profile.position), sampled_values_of(profile.position))
            for profile in ranked[:MAX_COLUMNS]
        ]
        segment = Segment(
            number,
            result.names[number],
            sizes[number],
            traits=[profile for profile in ranked if profile.category is None][:_TRAITS],
            categories=differences.by_segment[number],
            typical_rows=nearest.get(number, np.empty(0, int)),
            rule=find_rule(columns, groups, number, sample_labels == number),
            stability=float(stability[number]),
        )
        segments.append(segment)
    has_medians = any(p.statistic in ("median", "date") for p in unused)
    counts = {
        "k": k_scores and k_scores.n_sampled,
        "medians": groups.n_sampled if has_medians else None,
        "stability": n_resampled,
        "rules": len(sample),
        "map": len(sample),
    }
    sampled = result.sampled | {name: n for name, n in counts.items() if n and n < rows.n_counted}
    cautions = find_cautions(result, k_scores, stability, sample)
    view = find_view(sample)
    return Explanation(segments, cautions, k_scores, unused, differences.even_rates, view, sampled)
