"""report.html: the segments of a table, for someone who did not run the command."""

import math
import re
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from steinhaus import plot
from steinhaus.tables.explain.explanation import Explanation, Segment
from steinhaus.tables.explain.profiles import Profile
from steinhaus.tables.fit.clustering import Clustering
from steinhaus.tables.fit.quality import DISSOLVED, STABLE, WEAK_SILHOUETTE
from steinhaus.tables.read.records import printed
from steinhaus.tables.report.maps import cluster_map
from steinhaus.tables.report.page import ReportFigure, picture, render, source_name
from steinhaus.tables.wording import percent, shortened
from steinhaus.tasks.cluster import plot as trees

_COMPARED_COLUMNS, _COMPARED_SEGMENTS = 24, 12
_SHOWN_CELLS, _SHOWN_CHARACTERS = 4, 38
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


def segments_report(result: Clustering, explanation: Explanation, is_page: bool = True) -> str:
    ranked = sorted(result.profiles, key=lambda profile: -np.abs(profile.effects).max())
    return render(
        "cluster/report.html",
        is_page,
        source=source_name(result.table),
        result=result,
        explanation=explanation,
        n_labelled=sum(result.sizes) + result.noise,
        compared=sorted(ranked[:_COMPARED_COLUMNS], key=lambda profile: profile.position or 0),
        compared_segments=explanation.segments[:_COMPARED_SEGMENTS],
        separation=_separation(result, explanation),
        why=_why(result, explanation),
        reasons=_reasons(result, explanation),
        views=_views(result, explanation),
        typical_rows=lambda segment: _typical_rows(result, explanation, segment),
        sampled={
            words: explanation.sampled[key]
            for key, words in _SAMPLED.items()
            if key in explanation.sampled
        },
        steadiness=_steadiness,
        strength=_strength,
    )


def _strength(profile: Profile, cluster: int) -> float:
    """From -1 to 1."""
    return float(np.clip(profile.effects[cluster] / _FULL_BAR, -1, 1))


def _steadiness(stability: float) -> str:
    if math.isnan(stability):
        return ""
    return "stable" if stability >= STABLE else "shaky" if stability >= DISSOLVED else "unstable"


def _separation(result: Clustering, explanation: Explanation) -> str:
    """Kaufman and Rousseeuw's words for the silhouette, which suit only round clusters."""
    if result.silhouette is None or result.method.by_density:
        return ""
    if explanation.survey and not explanation.survey.has_clusters:
        return "gradual"
    marks = {0.7: "strong", 0.5: "clear", WEAK_SILHOUETTE: "moderate", -2: "weak"}
    return next(word for mark, word in marks.items() if round(result.silhouette, 2) > mark)


def _why(result: Clustering, explanation: Explanation) -> str:
    survey = explanation.survey
    if result.reason:
        return (
            result.reason
            if result.reason[:2] == "k="
            else result.reason[0].upper() + result.reason[1:]
        )
    if survey is None:
        return f"k={result.k} was asked for."
    if survey.k == result.k and survey.has_clusters:
        return f"k={result.k} was asked for, and the data agree: {survey.reason}"
    return f"k={result.k} was asked for. Left to the data: {survey.reason}"


def _reasons(result: Clustering, explanation: Explanation) -> list[ReportFigure]:
    model, name = result.estimator, result.method.name
    if name == "hierarchical" and model.tree_[:, 2].any():
        caption = (
            "Branches that join high up are far apart. The dashed line is the cut; -k moves it."
        )
        return [picture("Dendrogram", caption, lambda ax: trees.dendrogram(model, ax), (6, 3.4))]
    if name == "optics":
        caption = "Each valley is a dense region, and the deeper the denser. Grey rows are noise."
        return [
            picture("Reachability", caption, lambda ax: trees.reachability(model, ax), (6, 3.2))
        ]
    if name == "dbscan" and len(getattr(model, "counts_by_radius_", ())):
        caption = "A long step is a number of clusters that does not depend on the exact radius."
        return [picture("Radius", caption, lambda ax: trees.counts_by_radius(model, ax), (6, 3.2))]
    if explanation.survey is None or explanation.survey.table["silhouette"].isna().all():
        return []
    survey = explanation.survey
    # A bend too gentle to have counted gets no mark.
    picks = {c: k for c, k in survey.picks.items() if c != "elbow" or "elbow" in survey.reason}
    survey = replace(survey, k=result.k, picks=picks)
    by = " Measured with k-means." * (name != "kmeans" and "bic" in survey.table)
    return [
        picture(
            "Elbow",
            f"The spread left within the segments. Past a bend, more segments gain little.{by}",
            lambda ax: plot.elbow(survey, ax),
        ),
        picture(
            "Silhouette",
            f"How much nearer rows are to their own segment than to the next, from -1 to 1.{by}",
            lambda ax: plot.criteria(survey, ax, names="silhouette"),
        ),
    ]


def _views(result: Clustering, explanation: Explanation) -> list[ReportFigure]:
    view, points, labels = explanation.view, explanation.points, explanation.point_labels
    is_sampled = len(points) < result.prepared.rows.n_counted
    caption = (
        f"Each dot is one of {len(points):,} random rows." if is_sampled else "Each dot is a row."
    )
    if not view.is_exact:
        caption += (
            f" This flat view shows {percent(min(view.share, 1))} of the variation, so segments "
            "may overlap here more than they do."
        )
    caption += " Grey rows are noise." * bool(result.noise)
    size = (4.2, 3.6)
    views = [picture("Map", caption, lambda ax: cluster_map(ax, view, points, labels), size)]
    if (measured := result.silhouettes) and not result.method.by_density:
        caption = (
            "Each row's silhouette. Near 0 it lies on a border; below 0 another segment is nearer."
        )
        views.append(
            picture(
                "Fit of each row",
                caption,
                lambda ax: plot.silhouette(measured.values, measured.labels, ax),
                size,
            )
        )
    return views


def _typical_rows(result: Clustering, explanation: Explanation, segment: Segment) -> Grid:
    """The cells as they were, in the columns that set the segment apart most."""
    table = result.table
    ranked = sorted(result.profiles, key=lambda profile: -abs(profile.effects[segment.number]))
    columns = [table[name] for name in [*dict.fromkeys(p.column for p in ranked)][:_SHOWN_CELLS]]
    words = (re.split("[ _]", shortened(column.name, 36)) for column in columns)
    widths = accumulate(max(7, *map(len, own)) for own in words)
    columns = columns[: max(1, sum(width <= _SHOWN_CHARACTERS for width in widths))]
    key = explanation.identifier
    rows = [
        [
            shortened(printed(key.cells[place].as_py()), 30)
            if key
            else str(table.row_numbers[place]),
            *(_cell(column.cells[place].as_py()) for column in columns),
        ]
        for place in segment.typical_rows
    ]
    return Grid([key.name if key else "Row", *(column.name for column in columns)], rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else printed(float(f"{value:.7g}"))
    return shortened(printed(value), 24)
