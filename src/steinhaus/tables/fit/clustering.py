"""Cluster a table that has been prepared, and sum up the clusters in its own units."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from steinhaus.base.errors import counted
from steinhaus.kmeans.base.voting import group_means
from steinhaus.tables.explain.naming import cluster_names
from steinhaus.tables.explain.profiles import ClusterRows, Profile, used_profiles
from steinhaus.tables.fit.backend import Backend
from steinhaus.tables.fit.choose_k import AUTO, KScores, survey_counts
from steinhaus.tables.fit.focus import focus_size
from steinhaus.tables.fit.methods import Method
from steinhaus.tables.fit.model import FAR_QUANTILE, LabelledTable, TableModel, measure, own_centers
from steinhaus.tables.fit.quality import Silhouettes, measure_silhouettes
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.outcomes import Target, measure_outcome, outcome_notes
from steinhaus.tables.prepare.preparation import CategoryFeature, DateFeature, Preparation
from steinhaus.tables.prepare.rows import PreparedTable, Rows
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Table, unique_names

# One entry for each training row: of no use in labelling others, and not for passing on.
PER_ROW = ("labels_", "membership_")


@dataclass(frozen=True, repr=False, eq=False)
class Clustering(LabelledTable):
    """The fields are described at `TableClusters`."""

    centers: pd.DataFrame
    inertia: float
    estimator: Any
    model: TableModel
    method: Method
    prepared: PreparedTable
    groups: ClusterRows
    profiles: list[Profile]
    reason: str  # for the number of clusters; empty if it was given
    survey: KScores | None
    seed: int

    @property
    def preparation(self) -> Preparation:
        return self.model.preparation

    @property
    def columns(self) -> list[str]:
        return self.preparation.columns

    @property
    def left_out(self) -> dict[str, str]:
        return self.prepared.choice.left_out

    @property
    def missing(self) -> dict[str, int]:
        return self.prepared.missing

    @cached_property
    def silhouettes(self) -> Silhouettes | None:
        return measure_silhouettes(self.prepared.rows, self.labels, self.method.metric, self.seed)

    @property
    def silhouette(self) -> float | None:
        return self.silhouettes.mean if self.silhouettes else None

    @property
    def sampled(self) -> dict[str, int]:
        """The figures that come from random rows, each with the number of those."""
        has_medians = any(profile.statistic in ("median", "date") for profile in self.profiles)
        is_focused = "unrelated" in self.left_out.values() and self.table.is_stored
        counts = {
            "columns": focus_size(self.table) if is_focused else None,
            "k": self.survey and self.survey.n_sampled,
            "medians": self.groups.n_sampled if has_medians else None,
            "silhouette": self.silhouettes and self.silhouettes.n_sampled,
        }
        return {name: count for name, count in counts.items() if count and count < len(self.table)}

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "columns": self.columns,
            "inertia": self.inertia,
            "silhouette": self.silhouette,
            "method": self.method.name,
            "scale": self.preparation.scale,
            "left_out": self.left_out,
            "missing": self.missing,
            "streamed": self.prepared.rows.is_stored,
            "sampled": self.sampled,
        }


def fit_table(
    prepared: PreparedTable,
    method: Method,
    ks: list[int] | None,
    seed: int,
    missing: Sequence[str] = (),
    progress: Callable[[str], object] = lambda step: None,
    targets: Sequence[Target] = (),
    backend: Backend | None = None,
) -> Clustering:
    """Cluster into one of `ks` clusters; None is `auto`."""
    table, rows = prepared.table, prepared.rows
    estimator, survey, reason, fit_notes = fit_rows(rows, method, ks, seed, progress, backend)

    own, centers = estimator.labels_, find_centers(estimator, rows)
    labels = rows.over_table(own, table, -1)
    distances = rows.over_table(
        measure(rows, own, estimator, centers, method.metric), table, np.nan
    )
    if rows.weights is None:
        weights = spans.derived(lambda far: 1.0 - np.isnan(far), distances)
    else:
        weights = rows.over_table(rows.weights, table, 0.0)
    groups = ClusterRows(labels, weights, len(centers))

    progress("Summing up")
    profiles = used_profiles(table, rows.preparation, groups)
    names = cluster_names(profiles, rows.sample(2_000, seed), groups)
    portable = copy.copy(estimator)
    for name in PER_ROW:
        vars(portable).pop(name, None)
    counted_distances = spans.derived(
        lambda far, w: np.where(w > 0, far, np.nan), distances, weights
    )
    far = Distribution(counted_distances).quantile(FAR_QUANTILE)
    squares = spans.total(
        lambda own, far, w: (w * far**2)[own >= 0].sum(), labels, distances, weights
    )
    outcomes = [measure_outcome(target, labels, weights, groups.k) for target in targets]
    return Clustering(
        table=table,
        labels=labels,
        distances=distances,
        names=names,
        notes=prepared.notes + fit_notes + outcome_notes(outcomes, groups.counts[-1]),
        outcomes=outcomes,
        centers=_means(table, rows.preparation, groups),
        inertia=float(getattr(estimator, "inertia_", squares)),
        estimator=estimator,
        model=TableModel(
            rows.preparation,
            method.name,
            method.metric,
            portable,
            centers,
            names,
            far,
            [*missing],
            outcomes,
        ),
        method=method,
        prepared=prepared,
        groups=groups,
        profiles=profiles,
        reason=reason,
        survey=survey,
        seed=seed,
    )


def fit_rows(
    rows: Rows,
    method: Method,
    ks: list[int] | None,
    seed: int,
    progress: Callable[[str], object],
    backend: Backend | None = None,
) -> tuple[Any, KScores | None, str, list[str]]:
    """The fitted estimator, any survey of the counts, the reason for its count, and notes."""
    survey, backend = None, backend or Backend()
    backend.check_rows(rows, method, ks[0] if ks else 1)
    rows.check_count(ks[0] if ks else 1)
    is_given = bool(ks) and len(ks or ()) == 1
    if not is_given and not method.finds_k:
        progress("Choosing the number of clusters")
        survey = survey_counts(rows, method, ks, seed)
        ks = [survey.k]
    elif not method.by_density:
        most = rows.count_distinct(max(ks or AUTO))
        ks = [k for k in ks or AUTO if k <= most] or [most]
    progress(f"Clustering {counted(len(rows), 'row')}")
    estimator = backend.fit(rows, method, ks, seed)
    reason = survey.reason if survey else "" if is_given else _own_reason(method, estimator)
    return estimator, survey, reason, _fit_notes(method, estimator, rows, ks, survey, reason)


def find_centers(estimator: Any, rows: Rows) -> np.ndarray:
    if rows.is_mixed:
        return np.asarray(rows.matrix[estimator.medoid_indices_])
    if (centers := own_centers(estimator)) is not None:
        return centers
    rows = rows.take(slice(None))
    return group_means(rows.matrix, estimator.labels_, estimator.n_clusters_, rows.weights)


def _own_reason(method: Method, estimator: Any) -> str:
    k = estimator.n_clusters_
    if method.by_density and "eps" in method.parameters:
        return f"the given radius leaves {counted(k, 'dense region')}."
    if method.by_density and k == 1:
        return "the rows show no natural grouping by density: they form one region."
    if method.by_density:
        return f"these {k} dense regions stay apart for longest as the radius grows."
    if method.votes:
        best = (
            "at its longest branches"
            if estimator.linkage == "single"
            else "with the best silhouette"
        )
        return f"k={k} cuts the tree {best}."
    end = ", the upper end of the range" * (k == estimator.max_clusters > 1)
    return f"X-means stopped splitting at k={k}{end}."


def _fit_notes(
    method: Method,
    estimator: Any,
    rows: Rows,
    ks: list[int] | None,
    survey: KScores | None,
    reason: str,
) -> list[str]:
    notes = [survey.note if survey else f"Number of clusters (-k): {reason}"] * bool(reason)
    if method.by_density:
        radius = "" if estimator.eps_ is None else f"eps={estimator.eps_:.3g} and "
        notes.append(
            f"{method.title} ran with {radius}min_samples={estimator.min_samples_} (--param)."
        )
        if ks and estimator.n_clusters_ not in ks:
            notes.append(
                f"No radius gives the clusters asked for; {estimator.n_clusters_} is nearest."
            )
        if estimator.n_sampled_ < rows.n_counted:
            notes.append(
                f"Clustered {estimator.n_sampled_:,} random rows; the others joined by a vote of "
                "their neighbours (--param max_rows)."
            )
    elif method.votes:
        leaves = f"{len(estimator.voters_):,} k-means micro-clusters"
        leaves = leaves if estimator.on_micro_clusters_ else "the rows"
        notes.append(f"Merged {leaves} by {estimator.linkage} linkage (--param linkage).")
    if noise := spans.count(lambda labels: labels < 0, estimator.labels_):
        notes.append(f"Left {counted(noise, 'row')} out as noise, with cluster -1.")
    return notes


def _means(table: Table, preparation: Preparation, groups: ClusterRows) -> pd.DataFrame:
    """Means of the cells that are there, as a pivot table of the labelled rows would give."""
    means = []
    for feature in preparation.features:
        values = feature.read(table[feature.column])
        if isinstance(feature, CategoryFeature):
            means += list(groups.shares(values, len(feature.categories))[:-1].T)
        elif isinstance(feature, DateFeature):
            means.append(pd.to_datetime(np.floor(groups.means(values)[:-1]), unit="D"))
        else:
            means.append(groups.means(values)[:-1])
    columns = dict(zip(unique_names(preparation.names), means, strict=True))
    return pd.DataFrame(columns, pd.RangeIndex(groups.k, name="cluster"))
