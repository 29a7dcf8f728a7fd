"""Cluster a prepared table, and summarise the clusters in the table's units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from steinhaus.base.public import public
from steinhaus.io.disk_array import mapped
from steinhaus.io.display import Reported
from steinhaus.tables.explain.naming import cluster_names
from steinhaus.tables.explain.profiles import ClusterRows, Profile, group_rows, used_profiles
from steinhaus.tables.explain.value import ValueShares
from steinhaus.tables.fit.backend import Backend
from steinhaus.tables.fit.choose_k import KScores, k_note
from steinhaus.tables.fit.fitting import find_centers, fit_rows, without_training_rows
from steinhaus.tables.fit.focus import focus_count, focus_size
from steinhaus.tables.fit.labelled import LabelledTable, with_arrays
from steinhaus.tables.fit.methods import Method
from steinhaus.tables.fit.model import FAR_QUANTILE, TableModel, center_distances
from steinhaus.tables.fit.quality import Silhouettes, measure_silhouettes
from steinhaus.tables.fit.segments import taken_names
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.outcomes import Target, measure_outcome, outcome_notes
from steinhaus.tables.prepare.preparation import Preparation
from steinhaus.tables.prepare.rows import PreparedTable
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.report.presentation import Presentation
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Table, unique_names
from steinhaus.tables.track.drift import measure_baseline

if TYPE_CHECKING:
    from steinhaus.tables.explain.tree import DecisionTree
    from steinhaus.tasks.cluster.explanation import Explanation, Segment
    from steinhaus.tasks.cluster.neighbors import Neighbors


@public
@dataclass(frozen=True, repr=False, eq=False)
class TableClusters(LabelledTable, Reported):
    """The clusters of a table's rows. A notebook displays it as the report.

    Attributes
    ----------
    k : int
    labels : ndarray of shape (rows,)
        Each row's cluster; -1 for noise, and for a row with no usable value.
    distances : ndarray of shape (rows,)
        Each row's distance to its centre after preparation; NaN for a row with no usable value.
    names, sizes : list
        By number.
    numbers : list of int
        Those in use: 0 to k - 1, unless a merge or a refit has left gaps.
    centers : DataFrame
        Each cluster's mean in the table's units, and its share of each encoded category.
    inertia : float
        The estimator's own, or else the weighted sum of squared distances.
    silhouette : float or None
        None unless there are at least two clusters, and fewer than rows.
    segments : list of Segment
        The largest clusters, each with its traits, typical rows, rule and stability.
    columns : list of str
        Those that took part, in the table's order.
    left_out, missing : dict
        The other columns, each with the reason; the number of cells filled in, by column.
    notes : list of str
        What was decided.
    outcomes : list of Outcome
        The rate or mean of each target by cluster, with intervals and a ranking.
    value : ValueShares or None
        Each cluster's total and share of the `value` column.
    tree : DecisionTree or None
        Gives every row a cluster. It has `leaves` and `agreement`, and prints as rules.
    neighbors : Neighbors or None
        Its `splits` are the clusters at the neighbouring k, with names, shares and profiles.
    tracking : Tracking or None
        With `like` or `previous`: shares then and now, drift, changed segments and movements.
    model : TableModel
        Labels other tables. `steinhaus.save` writes it.
    estimator
        As fitted to the prepared rows.
    """

    centers: pd.DataFrame
    inertia: float
    estimator: BaseEstimator
    model: TableModel
    method: Method
    prepared: PreparedTable
    groups: ClusterRows
    profiles: list[Profile]
    reason: str  # for the number of clusters; empty if it was given
    k_scores: KScores | None
    seed: int
    privacy: Privacy
    presentation: Presentation = field(default=Presentation(), kw_only=True)

    @cached_property
    def value(self) -> ValueShares | None:
        return self.presentation.value(self.groups)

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
        """Return the figures that come from a sample, each with the size of that sample."""
        has_medians = any(profile.statistic in ("median", "date") for profile in self.profiles)
        is_focused = "unrelated" in self.left_out.values() and self.table.is_stored
        counts = {
            "columns": focus_size(self.table) if is_focused else None,
            "k": self.k_scores and self.k_scores.n_sampled,
            "medians": self.groups.n_sampled if has_medians else None,
            "silhouette": self.silhouettes and self.silhouettes.n_sampled,
        }
        return {name: count for name, count in counts.items() if count and count < len(self.table)}

    def summary(self) -> dict[str, object]:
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
            "value": self.value and self.value.summary(),
        }

    @cached_property
    def explanation(self) -> "Explanation":
        from steinhaus.tasks.cluster.explanation import explain

        return explain(self)

    @property
    def segments(self) -> "list[Segment]":
        return self.explanation.segments

    @property
    def tree(self) -> "DecisionTree | None":
        return self.explanation.tree

    @property
    def neighbors(self) -> "Neighbors | None":
        return self.explanation.neighbors

    def predict(self, table: TableSource) -> np.ndarray:
        """Return the cluster of each row of another file or frame. Columns are matched by name."""
        return self.model.predict(table)

    def report(self, is_page: bool = True) -> str:
        from steinhaus.tasks.cluster.report import segments_report

        return segments_report(self, is_page)


@dataclass(frozen=True)
class Job:
    """How a table is to be clustered, beside its preparation."""

    method: Method
    seed: int
    missing: list[str]
    targets: Sequence[Target]
    privacy: Privacy
    weights: str | None
    backend: Backend = field(default_factory=Backend)


def fit_table(
    prepared: PreparedTable,
    ks: list[int] | None,
    focus: bool,
    job: Job,
    progress: Callable[[str], object],
) -> TableClusters:
    """Cluster into one of `ks` clusters; None is "auto". With `focus`, the targets choose."""
    rows, method = prepared.rows, job.method
    focus_reason = ""
    if focus and not method.finds_k and (ks is None or len(ks) > 1):
        progress("Choosing the number of clusters")
        k, focus_reason = focus_count(rows, job.targets, ks, job.seed)
        prepared.notes.append(k_note(focus_reason))
        ks = [k]
    estimator, k_scores, reason, notes = fit_rows(
        rows, method, ks, job.seed, progress, job.backend, prepared.table
    )
    progress("Summarising")
    centers = find_centers(estimator, rows)
    fitted = method.name, method.metric, without_training_rows(estimator), centers
    model = TableModel(
        rows.preparation, *fitted, [""] * len(centers), 0.0, job.missing, weights=job.weights
    )
    result = summarize(prepared, model, estimator, job, notes)
    return replace(result, reason=focus_reason or reason, k_scores=k_scores)


def summarize(
    prepared: PreparedTable, model: TableModel, estimator: BaseEstimator, job: Job, notes: list[str]
) -> TableClusters:
    """Describe the model's segments by the rows that the estimator has labelled.

    The result's model takes its names, outcomes, baseline and `far` from those rows.
    """
    table, rows = prepared.table, prepared.rows
    distances = center_distances(rows, estimator.labels_, estimator, model.centers, model.metric)
    labels, distances = rows.over_table(table, model.to_segments(estimator.labels_), distances)
    groups = group_rows(rows, labels, distances, len(model.names))
    profiles = used_profiles(table, rows.preparation, groups)
    names = cluster_names(profiles, rows.sample(2_000, job.seed), groups)
    squares = spans.total(
        lambda ids, d, w: (w * d**2)[ids >= 0].sum(), labels, distances, groups.weights
    )
    outcomes = [measure_outcome(each, labels, groups.weights, groups.k) for each in job.targets]
    labelled = LabelledTable(table, labels, distances, names, [])
    model = replace(
        model,
        names=names,
        far=Distribution(groups.counted(distances)).quantile(FAR_QUANTILE),
        outcomes=outcomes,
        taken=taken_names(table),
        baseline=measure_baseline(table, rows, [*labelled.sizes, labelled.noise]),
    )
    means = _means(table, rows.preparation, groups, profiles)
    return TableClusters(
        table=table,
        labels=labels,
        distances=distances,
        names=names,
        notes=prepared.notes + notes + outcome_notes(outcomes, groups.counts[-1]),
        outcomes=outcomes,
        retired=model.retired,
        centers=means.drop(index=model.retired) if model.retired else means,
        inertia=float(getattr(estimator, "inertia_", squares)),
        estimator=estimator,
        model=model,
        method=job.method,
        prepared=prepared,
        groups=groups,
        profiles=profiles,
        reason="",
        k_scores=None,
        seed=job.seed,
        privacy=job.privacy,
    )


def finished(result: TableClusters) -> TableClusters:
    """Return the result with NumPy arrays in place of those on disk."""
    result.estimator.labels_ = mapped(result.estimator.labels_)
    return with_arrays(result)


def _means(
    table: Table, preparation: Preparation, groups: ClusterRows, profiles: list[Profile]
) -> pd.DataFrame:
    """Return the means without missing values, as a pivot table of the labelled rows would."""
    means = []
    features = {feature.column: feature for feature in preparation.features}
    for profile in profiles:
        found = profile.values[:-1]
        if profile.statistic in ("median", "date") or profile.step:
            found = groups.means(features[profile.column].read(table[profile.column]))[:-1]
        is_date = profile.statistic == "date"
        means.append(pd.to_datetime(np.floor(found), unit="D") if is_date else found)
    index, names = pd.RangeIndex(groups.k, name="cluster"), unique_names(preparation.names)
    if any(profile.statistic == "date" for profile in profiles):
        return pd.DataFrame(dict(zip(names, means, strict=True)), index)
    return pd.DataFrame(np.transpose(means), index, names)
