"""report.html: the segments of a table, for someone who did not run the command."""

import math
from functools import cache, partial
from itertools import groupby

import numpy as np

from steinhaus.base.errors import option
from steinhaus.tables.explain.profiles import Profile, without_repeats
from steinhaus.tables.explain.rollups import noun_of
from steinhaus.tables.fit.quality import DISSOLVED, STABLE, WEAK_SILHOUETTE
from steinhaus.tables.formatting import joined, listed, percent, shortened
from steinhaus.tables.prepare.outcomes import counted_value
from steinhaus.tables.privacy.rule import public_notes
from steinhaus.tables.report.maps import cluster_map
from steinhaus.tables.report.page import ReportFigure, picture, render, source_name
from steinhaus.tables.store.table import folded
from steinhaus.tasks.cluster import plot, splits
from steinhaus.tasks.cluster.clustering import TableClusters
from steinhaus.tasks.cluster.explanation import Explanation, Segment
from steinhaus.tasks.cluster.neighbors import chosen_split
from steinhaus.tasks.cluster.typical import cell_printer, typical_rows

_COMPARED_COLUMNS = 20
_PROFILE_ROWS = 10
_LISTED_CHARACTERS = 400
_LEFT_OUT = {
    "code": "codes for categories",
    "date": "dates",
    "identifier": "identifiers",
    "running number": "running numbers",
    "target": "the outcome",
    "unrelated": "adding little about the outcome",
}
_FULL_BAR = 2.0  # standard deviations
_SAMPLED = {
    "columns": "the choice of columns",
    "k": "the comparison of the numbers of segments",
    "medians": "the medians in the profiles",
    "silhouette": "the silhouette",
    "stability": "the stability",
    "rules": "the search for the rules of thumb and the tree",
    "neighbors": "the figures for fewer or more segments",
    "map": "the map",
}


def segments_report(result: TableClusters, is_page: bool) -> str:
    explanation = result.explanation
    sampled, neighbors = explanation.sampled, explanation.neighbors
    chosen = chosen_split(result, np.empty(0, int))
    printer = cache(partial(cell_printer, result))
    noun = noun_of(result.table)
    segments = {segment.number: segment for segment in explanation.segments}
    stabilities = {at: _stability_word(segment.stability) for at, segment in segments.items()}
    return render(
        "cluster/report.html",
        is_page,
        source=source_name(result.table),
        result=result,
        explanation=explanation,
        noun=noun,
        n_labelled=sum(result.sizes) + result.noise,
        chosen=chosen,
        segments=[segments[at] for at in splits.listed_segments(chosen)],
        stabilities=stabilities if any(stabilities.values()) else None,
        shares=splits.share_bars(chosen, noun),
        splits=neighbors and splits.split_bars(neighbors),
        origins=splits.origins,
        listed_segments=splits.listed_segments,
        compared=_most_different,
        used=listed(map(shortened, result.columns), _LISTED_CHARACTERS),
        unused=_unused_columns(result),
        unreached=_unreached(explanation),
        separation=_separation(result, explanation),
        why=_why(result, explanation),
        reasons=[*_reasons(result, explanation), *_fit(result)],
        map=_map(result, explanation),
        typical_rows=lambda segment: typical_rows(result, printer, segment, _profile_of(segment)),
        notes=public_notes(result.notes, result.table),
        advice=_advice(result, explanation),
        sampled={_SAMPLED[key]: sampled[key] for key in _SAMPLED if key in sampled},
        stability_word=_stability_word,
        strength=_strength,
        profile_of=_profile_of,
    )


def _unreached(explanation: Explanation) -> str:
    reached = {leaf.cluster for _, leaf in explanation.tree.leaves} if explanation.tree else set()
    numbers = [str(each.number) for each in explanation.segments if each.number not in reached]
    return f"segment {joined(numbers, 'or')}" if numbers else ""


def _advice(result: TableClusters, explanation: Explanation) -> list[str]:
    advice = [f"{each.title}. {each.advice}" for each in explanation.findings if each.advice]
    if not result.privacy.shown:
        advice.append(
            f"Typical rows go by their number in the table. "
            f"The option {option('show')} adds a column."
        )
    if explanation.neighbors:
        advice.append(
            f"To adopt another number of segments, give it as {option('k')}. That is a new fit, so "
            "the segments may differ a little from the lettered ones."
        )
    return advice


def _unused_columns(result: TableClusters) -> str:
    """Return the columns that took no part, grouped by the reason."""
    names: dict[str, list[str]] = {}
    for name, reason in result.left_out.items():
        names.setdefault(_LEFT_OUT.get(reason, reason), []).append(shortened(name))
    return "; ".join(f"{listed(each)} ({reason})" for reason, each in names.items())


def _most_different(profiles: list[Profile]) -> tuple[list[Profile], int]:
    """Return the profiles to compare in the table's order, and how many there were."""
    ranked = sorted(_compared(profiles), key=lambda profile: -np.abs(profile.effects).max())
    return sorted(ranked[:_COMPARED_COLUMNS], key=lambda p: p.position or 0), len(ranked)


def _compared(profiles: list[Profile]) -> list[Profile]:
    """Return the profiles that say something of their own. Of two values, one implies the other."""
    kept = []
    for _, group in groupby(profiles, lambda profile: profile.column):
        own = list(group)
        if {folded(str(each.category)) for each in without_repeats(own)} == {"yes", "no"}:
            own = [each for each in own if folded(str(each.category)) == "yes"]
        elif len(own) == 2 and math.isclose(own[0].values[-1] + own[1].values[-1], 1):
            own = [own[counted_value([str(profile.category) for profile in own])]]
        kept += own
    return without_repeats(kept)


def _profile_of(segment: Segment) -> list[Profile]:
    """Return the numbers and categories that made a segment, the most distinctive first."""
    used = segment.traits + [p for p in segment.categories if p.position is not None]
    return sorted(used, key=lambda profile: -abs(profile.effects[segment.number]))[:_PROFILE_ROWS]


def _strength(profile: Profile, cluster: int) -> float:
    """Return the length of a profile's bar, from -1 to 1."""
    return float(np.clip(profile.effects[cluster] / _FULL_BAR, -1, 1))


def _stability_word(stability: float) -> str:
    if math.isnan(stability):
        return ""
    return "stable" if stability >= STABLE else "shaky" if stability >= DISSOLVED else "unstable"


def _separation(result: TableClusters, explanation: Explanation) -> str:
    """Return Kaufman and Rousseeuw's word for the silhouette; it suits only round clusters."""
    if result.silhouette is None or result.method.by_density:
        return ""
    if explanation.k_scores and not explanation.k_scores.has_clusters:
        return "gradual"
    marks = {0.7: "strong", 0.5: "clear", WEAK_SILHOUETTE: "moderate", -2: "weak"}
    return next(word for mark, word in marks.items() if round(result.silhouette, 2) > mark)


def _why(result: TableClusters, explanation: Explanation) -> str:
    k_scores = explanation.k_scores
    if reason := result.reason:
        return reason if reason.startswith("k=") else reason[0].upper() + reason[1:]
    if k_scores is None:
        return f"k={result.k} was asked for."
    if k_scores.k == result.k and k_scores.has_clusters:
        return f"k={result.k} was asked for, and the data agree: {k_scores.reason}"
    return f"k={result.k} was asked for. Left to the data: {k_scores.reason}"


def _reasons(result: TableClusters, explanation: Explanation) -> list[ReportFigure]:
    model = result.estimator
    name = result.method.name
    segments = result.model.center_segments
    if name == "hierarchical" and model.tree_[:, 2].any():
        caption = "Branches that join high up are far apart. The dashed line is the cut for this k."
        return [picture("Dendrogram", caption, plot.dendrogram(model, segments))]
    if name == "optics":
        caption = "Each valley is a dense region, and the deeper the denser. Grey rows are noise."
        return [picture("Reachability", caption, plot.reachability(model, segments))]
    if name == "dbscan" and len(getattr(model, "counts_by_radius_", ())):
        caption = "A long step is a number of clusters that does not depend on the exact radius."
        return [picture("Radius", caption, plot.counts_by_radius(model))]
    if explanation.k_scores is None or explanation.k_scores.table["silhouette"].isna().all():
        return []
    scores = explanation.k_scores.table
    by = " Measured with k-means." * (name != "kmeans" and "bic" in scores)
    elbow = f"The spread left within the segments. Past a bend, more segments gain little.{by}"
    fit = f"How much nearer rows are to their own segment than to the next, from -1 to 1.{by}"
    return [
        picture("Elbow", elbow, plot.by_count(scores["inertia"], result.k, "inertia", True)),
        picture("Silhouette", fit, plot.by_count(scores["silhouette"], result.k, "silhouette")),
    ]


def _map(result: TableClusters, explanation: Explanation) -> ReportFigure:
    view = explanation.view
    caption = "Each dot is a row."
    if len(view.points) < result.prepared.rows.n_counted:
        caption = f"Each dot is one of {len(view.points):,} random rows."
    if not view.is_exact:
        caption += (
            f" This flat view shows {percent(view.share)} of the variation, so segments "
            "may overlap here more than they do."
        )
    caption += " Grey rows are noise." * bool(result.noise)
    return picture("Map", caption, cluster_map(view, result.labels, (480, 390)))


def _fit(result: TableClusters) -> list[ReportFigure]:
    if result.method.by_density or not (measured := result.silhouettes):
        return []
    caption = (
        "Each row's silhouette. Near 0 it lies on a border; below 0 another segment is nearer."
    )
    return [picture("Fit of each row", caption, plot.silhouettes(measured))]
