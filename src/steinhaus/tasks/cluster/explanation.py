"""Everything that a report says about a clustering."""

import functools
from dataclasses import dataclass

import numpy as np

from steinhaus.tables.explain.profiles import Profile
from steinhaus.tables.explain.projection import View, find_view
from steinhaus.tables.explain.rules import MAX_COLUMNS, Rule, find_rule
from steinhaus.tables.explain.tree import MAX_TREE_COLUMNS, DecisionTree, find_tree
from steinhaus.tables.explain.unused_columns import describe_unused
from steinhaus.tables.fit.choose_k import AUTO, KScores, score_ks
from steinhaus.tables.fit.quality import measure_stability
from steinhaus.tables.prepare.sampling import lowest_rows
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tasks.cluster.cautions import Caution, Finding, find_weaknesses
from steinhaus.tasks.cluster.clustering import TableClusters
from steinhaus.tasks.cluster.differences import find_differences
from steinhaus.tasks.cluster.neighbors import Neighbors, find_neighbors

MAX_SEGMENTS = 24  # that are explained one by one, if they are among the largest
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
    findings: list[Finding]
    tree: DecisionTree | None
    neighbors: Neighbors | None
    k_scores: KScores | None
    unused: list[Profile]  # of the columns that took no part
    even_rates: list[Profile]  # of the ignored columns in which no segment differs
    view: View
    sampled: dict[str, int]  # the figures that come from random rows, with the number of those

    @property
    def cautions(self) -> list[Caution]:
        return [finding.caution for finding in self.findings]


def explain(result: TableClusters) -> Explanation:
    rows, method, seed = result.prepared.rows, result.method, result.seed
    k_scores = result.k_scores
    if k_scores is None and not method.votes and result.k <= _MAX_SCORED:
        k_scores = score_ks(rows, method, list(range(1, max(AUTO[-1], result.k + 3) + 1)), seed)
    stability, n_resampled = measure_stability(
        rows, result.labels, result.estimator, method, len(result.names), seed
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

    def columns(profiles: list[Profile]) -> list[tuple[Profile, Source, np.ndarray]]:
        return [(p, values_of(p.position), sampled_values_of(p.position)) for p in profiles]

    groups = result.groups
    sample_labels = result.labels[sample.places]
    nearest = lowest_rows(groups.counted(result.distances), result.labels, _TYPICAL_ROWS)
    others = [profile for profile in result.profiles if profile.category is not None] + unused
    ignored = {name for name, reason in result.left_out.items() if reason == "ignored"}
    sizes = result.sizes
    filled = [number for number in result.numbers if groups.counts[number]]
    numbers = sorted(sorted(filled, key=lambda number: -sizes[number])[:MAX_SEGMENTS])
    differences = find_differences(others, ignored, numbers)
    segments = []
    for number in numbers:
        ranked = sorted(result.profiles, key=lambda profile: -abs(profile.effects[number]))
        segment = Segment(
            number,
            result.names[number],
            sizes[number],
            traits=[profile for profile in ranked if profile.category is None][:_TRAITS],
            categories=differences.by_segment[number],
            typical_rows=nearest.get(number, np.empty(0, int)),
            rule=find_rule(columns(ranked[:MAX_COLUMNS]), groups, number, sample_labels == number),
            stability=float(stability[number]),
        )
        segments.append(segment)
    tree = None
    if len(filled) <= MAX_SEGMENTS:
        ranked = sorted(result.profiles, key=lambda profile: -np.abs(profile.effects).max())
        tree = find_tree(columns(ranked[:MAX_TREE_COLUMNS]), groups, sample_labels)
    neighbors = find_neighbors(result, k_scores)
    has_medians = any(p.statistic in ("median", "date") for p in unused)
    counts = {
        "k": k_scores and k_scores.n_sampled,
        "medians": groups.n_sampled if has_medians else None,
        "stability": n_resampled,
        "rules": len(sample),
        "neighbors": neighbors and neighbors.n_rows,
        "map": len(sample),
    }
    sampled = result.sampled | {name: n for name, n in counts.items() if n and n < rows.n_counted}
    findings = find_weaknesses(result, k_scores, stability, sample)
    rest = k_scores, unused, differences.even_rates, find_view(sample), sampled
    return Explanation(segments, findings, tree, neighbors, *rest)
