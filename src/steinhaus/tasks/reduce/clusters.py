"""Dividing rows into clusters, each of which one row will stand for."""

import warnings

import numpy as np

from steinhaus.base.errors import InputError, option
from steinhaus.kmeans.estimator import KMeans
from steinhaus.tables.prepare.rows import Rows

_MOST_ITERATIONS = 30  # later ones gain next to nothing when clusters are many
_LARGE_FIT = 10**6  # rows times clusters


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
    labels = np.empty(len(rows), np.intp)
    for indices, part, count, end in zip(members, parts, counts, counts.cumsum(), strict=True):
        # A small fit is not worth a search, and a large one is trained sooner and better.
        effort = "normal" if device != "cuda" and len(part) * count >= _LARGE_FIT else "quick"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the clusters need not be optimal
            model = KMeans(int(count), effort=effort, max_iter=_MOST_ITERATIONS, random_state=seed)
            model.set_params(device=device).fit(part.matrix, sample_weight=part.weights)
        labels[indices] = end - count + model.labels_
    return np.unique(labels, return_inverse=True)[1]
