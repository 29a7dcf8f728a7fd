"""report.html: the segments of a table, for someone who did not run the command."""

import math
import re
from collections.abc import Callable
from functools import cache, partial
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from steinhaus.tables.explain.profiles import Profile, without_repeats
from steinhaus.tables.fit.quality import DISSOLVED, STABLE, WEAK_SILHOUETTE
from steinhaus.tables.formatting import listed, percent, shortened
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.prepare.outcomes import counted_value
from steinhaus.tables.privacy.rule import approximately, public_notes
from steinhaus.tables.read.stored_types import printed
from steinhaus.tables.report.maps import cluster_map
from steinhaus.tables.report.page import ReportFigure, picture, render, source_name
from steinhaus.tasks.cluster import plot
from steinhaus.tasks.cluster.clustering import TableClusters
from steinhaus.tasks.cluster.explanation import Explanation, Segment

_COMPARED_COLUMNS, _COMPARED_SEGMENTS = 24, 12
_PROFILE_ROWS = 10
_SHOWN_CELLS = 4
_SHOWN_CHARACTERS = 44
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
    "rules": "the search for the rules of thumb",
    "map": "the map",
}


class Grid(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def segments_report(result: TableClusters, is_page: bool) -> str:
    explanation = result.explanation
    sampled = explanation.sampled
    ranked = sorted(_compared(result.profiles), key=lambda profile: -np.abs(profile.effects).max())
    return render(
        "cluster/report.html",
        is_page,
        source=source_name(result.table),
        result=result,
        explanation=explanation,
        n_labelled=sum(result.sizes) + result.noise,
        compared=sorted(ranked[:_COMPARED_COLUMNS], key=lambda profile: profile.position or 0),
        n_comparable=len(ranked),
        used=listed(map(shortened, result.columns), _LISTED_CHARACTERS),
        unused=_unused_columns(result),
        compared_segments=explanation.segments[:_COMPARED_SEGMENTS],
        separation=_separation(result, explanation),
        why=_why(result, explanation),
        reasons=_reasons(result, explanation),
        views=_views(result, explanation),
        typical_rows=partial(
            _typical_rows, result, cache(lambda name: _cell_printer(result, name))
        ),
        notes=public_notes(result.notes, result.table),
        sampled={_SAMPLED[key]: sampled[key] for key in _SAMPLED if key in sampled},
        stability_word=_stability_word,
        strength=_strength,
        profile_of=_profile_of,
    )


def _unused_columns(result: TableClusters) -> str:
    """Return the columns that took no part, grouped by the reason."""
    names: dict[str, list[str]] = {}
    for name, reason in result.left_out.items():
        names.setdefault(_LEFT_OUT.get(reason, reason), []).append(shortened(name))
    return "; ".join(f"{listed(each)} ({reason})" for reason, each in names.items())


def _compared(profiles: list[Profile]) -> list[Profile]:
    """Return the profiles that say something of their own. Of two values, one implies the other."""
    kept = []
    for _, group in groupby(profiles, lambda profile: profile.column):
        own = list(group)
        if len(own) == 2 and math.isclose(own[0].values[-1] + own[1].values[-1], 1):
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
    segments = np.arange(len(result.model.centers))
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


def _views(result: TableClusters, explanation: Explanation) -> list[ReportFigure]:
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
    views = [picture("Map", caption, cluster_map(view, result.labels, (440, 380)))]
    if (measured := result.silhouettes) and not result.method.by_density:
        caption = (
            "Each row's silhouette. Near 0 it lies on a border; below 0 another segment is nearer."
        )
        views.append(picture("Fit of each row", caption, plot.silhouettes(measured)))
    return views


def _typical_rows(
    result: TableClusters, printer: Callable[[str], Callable[[int], str]], segment: Segment
) -> Grid:
    """Return the typical rows in the columns asked for, and in those that set the segment apart."""
    profiles = _profile_of(segment) or result.profiles
    names = [*dict.fromkeys(profile.column for profile in profiles)][:_SHOWN_CELLS]

    def width(name: str) -> int:
        cells = [printer(name)(place) for place in segment.typical_rows]
        return max(7, *map(len, re.split("[ _]", shortened(name, 36)) + cells))

    widths = accumulate(map(width, names))
    names = names[: max(1, sum(total <= _SHOWN_CHARACTERS for total in widths))]
    names = list(dict.fromkeys([*result.privacy.shown, *names]))
    rows = [
        [str(result.table.row_numbers[place]), *(printer(name)(place) for name in names)]
        for place in segment.typical_rows
    ]
    return Grid(["Row", *names], rows)


def _cell_printer(result: TableClusters, name: str) -> Callable[[int], str]:
    """Return the function that gives a row's cell in this column, as far as it may be printed."""
    column = result.table[name]
    is_shown = name in result.privacy.shown
    stored = {p.category for p in result.profiles if p.column == name and p.category}
    codes, labels = categories_of(column) if stored else (np.empty(0, int), [])
    step = 0 if stored else result.privacy.step(column)

    def print_cell(place: int) -> str:
        value = column.cells[place].as_py()
        if isinstance(value, float) and math.isnan(value):
            return ""
        text = printed(value)
        if is_shown:
            return shortened(text, 60)
        if stored and codes[place] >= 0 and labels[codes[place]] not in stored:
            return "(other)"
        if step and not math.isnan(number := column.numbers()[place]):
            return approximately(number, step)
        return shortened(printed(float(f"{value:.7g}")) if isinstance(value, float) else text, 24)

    return print_cell
