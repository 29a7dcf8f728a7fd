"""Fit a method to prepared rows: choose k, run the estimator, and note what was decided."""

import copy
from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator

from steinhaus.base.errors import counted
from steinhaus.kmeans.base.voting import group_means
from steinhaus.tables.fit.backend import Backend
from steinhaus.tables.fit.choose_k import AUTO, KScores, k_note, score_ks
from steinhaus.tables.fit.methods import Method, params_option
from steinhaus.tables.fit.observed import without_estimates
from steinhaus.tables.fit.segments import fitted_centers
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Table


def fit_rows(
    rows: Rows,
    method: Method,
    ks: list[int] | None,
    seed: int,
    progress: Callable[[str], object],
    backend: Backend,
    table: Table | None = None,
) -> tuple[BaseEstimator, KScores | None, str, list[str]]:
    """Return the fitted estimator, the scores of any k tried, the reason for its k, and notes."""
    backend.check_rows(rows, method, ks[0] if ks else 1)
    rows.check_count(ks[0] if ks else 1)
    is_given = ks is not None and len(ks) == 1
    scores = None
    if not is_given and not method.finds_k:
        progress("Choosing the number of clusters")
        scores = score_ks(rows, method, ks, seed)
        ks = [scores.k]
    elif not method.by_density:
        most = rows.count_distinct(max(ks or AUTO))
        ks = [k for k in ks or AUTO if k <= most] or [most]
    progress(f"Clustering {counted(len(rows), 'row')}")
    given = without_estimates(rows, table) if method.omits_missing and table is not None else rows
    estimator = backend.fit(given, method, ks, seed)
    reason = scores.reason if scores else "" if is_given else _reason_for_k(method, estimator)
    notes = [k_note(reason, scores.n_sampled if scores else None)] if reason else []
    return estimator, scores, reason, notes + _fit_notes(method, estimator, rows, ks)


def find_centers(estimator: BaseEstimator, rows: Rows) -> np.ndarray:
    if rows.is_mixed and hasattr(estimator, "medoid_indices_"):
        return np.asarray(rows.matrix[estimator.medoid_indices_])
    if not rows.is_mixed and (centers := fitted_centers(estimator)) is not None:
        return centers
    rows = rows.take()
    return group_means(rows.matrix, estimator.labels_, estimator.n_clusters_, rows.weights)


def without_training_rows(estimator: BaseEstimator) -> BaseEstimator:
    """Return a copy without the attributes by training row, which a saved model must not hold."""
    estimator = copy.copy(estimator)
    for name in "labels_", "membership_":
        vars(estimator).pop(name, None)
    return estimator


def _reason_for_k(method: Method, estimator: BaseEstimator) -> str:
    k = estimator.n_clusters_
    if method.by_density and "eps" in method.parameters:
        return f"the given radius leaves {counted(k, 'dense region')}."
    if method.by_density and k == 1:
        return "the rows show no natural grouping by density: they form one region."
    if method.by_density:
        return f"these {k} dense regions stay apart for longest as the radius grows."
    if method.votes and estimator.linkage == "single":
        return f"k={k} cuts the tree at its longest branches."
    if method.votes:
        return f"k={k} cuts the tree with the best silhouette."
    end = ", the upper end of the range" * (k == estimator.max_clusters > 1)
    return f"X-means stopped splitting at k={k}{end}."


def _fit_notes(
    method: Method, estimator: BaseEstimator, rows: Rows, ks: list[int] | None
) -> list[str]:
    notes = []
    params = params_option()
    if method.by_density:
        radius = "" if estimator.eps_ is None else f"eps={estimator.eps_:.3g} and "
        settings = f"{radius}min_samples={estimator.min_samples_}"
        notes.append(f"{method.title} ran with {settings} ({params}).")
        if ks and (k := estimator.n_clusters_) not in ks:
            notes.append(f"No radius gives the clusters asked for; {k} is nearest.")
        if estimator.n_sampled_ < rows.n_counted:
            notes.append(
                f"Clustered {estimator.n_sampled_:,} random rows; the others joined by a vote of "
                f"their neighbours ({params} max_rows)."
            )
    elif method.votes:
        leaves = f"{len(estimator.voters_):,} k-means micro-clusters"
        leaves = leaves if estimator.on_micro_clusters_ else "the rows"
        notes.append(f"Merged {leaves} by {estimator.linkage} linkage ({params} linkage).")
    if method.omits_missing:
        notes.append("The clusters omit missing cells; only k, distances and scores use estimates.")
    if noise := spans.count(lambda labels: labels < 0, estimator.labels_):
        notes.append(f"Left {counted(noise, 'row')} out as noise, with cluster -1.")
    return notes
