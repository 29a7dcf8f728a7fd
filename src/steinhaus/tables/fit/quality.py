"""How well the clusters are apart, and whether they come back in a resample."""

import copy
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator

from steinhaus.metrics.silhouette import silhouette_samples
from steinhaus.metrics.stability import cluster_stability
from steinhaus.tables.fit.methods import Method
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source

WEAK_SILHOUETTE = 0.25  # Kaufman and Rousseeuw, "Finding groups in data", 1990
STABLE, DISSOLVED = 0.75, 0.5  # Hennig's thresholds for the Jaccard similarity
_SILHOUETTE_WORK = 1e10  # rows x rows x columns
_STABILITY_CELLS = 100_000


@dataclass(frozen=True)
class Silhouettes:
    mean: float
    values: np.ndarray  # of the rows that were measured
    labels: np.ndarray
    n_sampled: int | None  # if not all rows were looked at


def measure_silhouettes(rows: Rows, labels: Source, metric: str, seed: int) -> Silhouettes | None:
    """Return the silhouettes of the table's labels without noise, or None for a single cluster."""
    size = int(np.clip((_SILHOUETTE_WORK / rows.matrix.shape[1]) ** 0.5, 2_000, 20_000))
    sample = rows.sample(size if metric == "euclidean" else min(size, 5_000), seed, labels)
    n_sampled = len(sample) if len(sample) < rows.n_counted else None
    sample = sample.take(labels[sample.places] >= 0)
    sampled = labels[sample.places]
    if not 1 < len(np.unique(sampled)) < len(sampled):
        return None
    values = silhouette_samples(sample.input, sampled, metric=metric, sample_weight=sample.weights)
    weights = np.ones(len(sampled)) if sample.weights is None else sample.weights
    # Small clusters have more than their share of a sample, so the true sizes weigh them.
    k = 1 + max(part.max() for (part,) in spans.parts(labels))
    sizes = spans.total(
        lambda part, weights: np.bincount(part + 1, weights, k + 1),
        rows.from_table(labels),
        rows.weights,
    )[1:]
    totals = np.bincount(sampled, weights, len(sizes))
    means = np.bincount(sampled, weights * values, len(sizes)) / np.where(
        totals > 0, totals, np.nan
    )
    return Silhouettes(float(np.nansum(means * sizes) / sizes.sum()), values, sampled, n_sampled)


def measure_stability(
    rows: Rows, labels: Source, estimator: BaseEstimator, method: Method, k: int, seed: int
) -> tuple[np.ndarray, int]:
    """Return each cluster's stability, and the number of rows that it is measured on.

    It is NaN where the method's settings, such as sizes, do not suit a resample. A merged segment
    has the mean stability of its parts.
    """
    stability = np.full(k, np.nan)
    size = int(np.clip(_STABILITY_CELLS // rows.matrix.shape[1], 1_000, 5_000))
    model = copy.copy(estimator)
    n_resamples = 20
    if method.by_density:  # it needs rows as dense as those that it saw
        size = estimator.n_sampled_
        n_resamples = 3 if method.name == "optics" else 10
        model.eps, model.min_samples = estimator.eps_, estimator.min_samples_
    elif method.name != "kmeans" or k > 30:
        size = min(size, 2_000)
        n_resamples = 10
    if method.votes:
        model.n_clusters = estimator.n_clusters_
    if isinstance(getattr(model, "n_init", None), int):
        model.n_init = min(model.n_init, 3)
    sample = rows.sample(size, seed, labels)
    model.labels_ = spans.scattered(estimator.labels_, rows.places, len(labels), -1)[sample.places]
    if k == 1 or len(sample) < 2 * k:
        return stability, 0
    settings = {"n_resamples": n_resamples, "sample_size": len(sample), "random_state": seed}
    try:
        with warnings.catch_warnings(action="ignore"):  # about fits that the user never sees
            scores = cluster_stability(
                model, sample.input, sample_weight=sample.weights, **settings
            )
    except ValueError:
        return stability, 0
    clustered = model.labels_ >= 0
    segments = labels[sample.places][clustered]
    counts = np.bincount(segments, None, k)
    sums = np.bincount(segments, scores[model.labels_[clustered]], k)
    # Rounded, so that a figure and its verdict agree.
    stability = np.round(sums / np.where(counts > 0, counts, np.nan), 2)
    return stability, len(sample)
