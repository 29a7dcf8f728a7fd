"""Dividing rows into clusters, each of which one row will stand for."""

import warnings

import numpy as np

from steinhaus.base.errors import InputError, option
from steinhaus.base.threads import default_thread_count
from steinhaus.kmeans.batch.fit import LARGE_WORK, fit_batch, pass_work
from steinhaus.kmeans.estimator import KMeans
from steinhaus.tables.prepare.rows import Rows

_MOST_ITERATIONS = 30  # later ones gain next to nothing when clusters are many
_LARGE_FIT = 10**6  # rows times clusters
_LEAST_BATCH = 8  # with fewer classes, the Python around each fit costs less than loading a kernel


def apportion(k: int, weights: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Give each class one cluster, and the rest in proportion to its weight (Webster's method).

    >>> apportion(10, np.array([90.0, 9, 1]), np.array([5, 9, 1])).tolist()
    [5, 4, 1]
    """
    if k < len(weights):
        raise InputError(
            f"{option('k', k)} is too few for {len(weights):,} classes; "
            f"raise it, or give {option('per_class')} a column of classes"
        )
    classes = np.repeat(np.arange(len(weights)), limits - 1)
    held = 1 + np.arange(len(classes)) - classes.searchsorted(classes)
    winners = np.argsort((held + 0.5) / weights[classes], kind="stable")[: k - len(weights)]
    return 1 + np.bincount(classes[winners], minlength=len(weights))


def cluster_by_class(rows: Rows, classes: np.ndarray, k: int, seed: int, device: str) -> np.ndarray:
    """Return each row's cluster, of at most k, numbered consecutively. None mixes classes."""
    order = np.argsort(classes, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
    parts = [rows] if len(members) == 1 else [rows.take(indices) for indices in members]
    weights = [len(part) if part.weights is None else np.sum(part.weights) for part in parts]
    limits = [part.count_distinct(k) for part in parts]
    counts = apportion(k, np.array(weights), np.array(limits))
    sizes, firsts = np.array([len(part) for part in parts]), counts.cumsum() - counts
    is_small = pass_work(sizes, counts, rows.matrix.shape[1]) < LARGE_WORK
    is_small &= sizes * counts < _LARGE_FIT
    is_batched = is_small & (is_small.sum() >= _LEAST_BATCH and device != "cuda")
    labels = np.empty(len(rows), np.intp)
    labels[order] = np.repeat(firsts, sizes)
    if is_batched.any():
        indices = order[np.repeat(is_batched, sizes)]
        labels[indices] += _label_batch(rows, indices, sizes[is_batched], counts[is_batched], seed)
    for index in np.flatnonzero(~is_batched):
        labels[members[index]] += _label_alone(parts[index], int(counts[index]), seed, device)
    return np.unique(labels, return_inverse=True)[1]


def _label_batch(
    rows: Rows, indices: np.ndarray, sizes: np.ndarray, counts: np.ndarray, seed: int
) -> np.ndarray:
    matrix = np.ascontiguousarray(np.asarray(rows.matrix)[indices])
    weights = None if rows.weights is None else np.asarray(rows.weights, np.float64)[indices]
    rng, n_threads = np.random.default_rng(seed), default_thread_count()
    found = fit_batch(matrix, weights, sizes, counts, rng, n_threads, max_iter=_MOST_ITERATIONS)
    return found.labels


def _label_alone(part: Rows, count: int, seed: int, device: str) -> np.ndarray:
    effort = "quick" if device == "cuda" else "normal"
    model = KMeans(count, effort=effort, max_iter=_MOST_ITERATIONS, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the clusters need not be optimal
        return model.set_params(device=device).fit(part.matrix, sample_weight=part.weights).labels_
