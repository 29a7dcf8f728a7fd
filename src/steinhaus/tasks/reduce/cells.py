"""Dividing rows into cells, each of which one row will stand for."""

import warnings

import numpy as np

from steinhaus.base.errors import InputError
from steinhaus.kmeans.estimator import KMeans
from steinhaus.tables.prepare.rows import Rows

_MOST_ITERATIONS = 30  # later ones gain next to nothing when cells are many


def share_out(k: int, weights: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """One for each class, and the rest in proportion to the weights (Webster's method).

    >>> share_out(10, np.array([90.0, 9, 1]), np.array([5, 9, 1])).tolist()
    [5, 4, 1]
    """
    if k < len(weights):
        raise InputError(
            f"-k {k} is too few for {len(weights):,} classes; "
            "raise it, or give --per-class a column of classes"
        )
    classes = np.repeat(np.arange(len(weights)), limits - 1)
    held = 1 + np.arange(len(classes)) - classes.searchsorted(classes)
    winners = np.argsort((held + 0.5) / weights[classes], kind="stable")[: k - len(weights)]
    return 1 + np.bincount(classes[winners], minlength=len(weights))


def divide(rows: Rows, classes: np.ndarray, k: int, seed: int, device: str) -> np.ndarray:
    """Each row's cell, of at most k that are numbered without gaps. No cell mixes classes."""
    order = np.argsort(classes, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
    parts = [rows] if len(members) == 1 else [rows.take(own) for own in members]
    weights = [len(part) if part.weights is None else part.weights.sum() for part in parts]
    limits = [part.count_distinct(k) for part in parts]
    counts = share_out(k, np.array(weights), np.array(limits))
    cells = np.empty(len(rows), np.intp)
    for own, part, count, end in zip(members, parts, counts, counts.cumsum(), strict=True):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # cells need not be optimal: their error is measured
            model = KMeans(int(count), effort="quick", max_iter=_MOST_ITERATIONS, random_state=seed)
            model.set_params(device=device)
            cells[own] = end - count + model.fit(part.matrix, sample_weight=part.weights).labels_
    return np.unique(cells, return_inverse=True)[1]
