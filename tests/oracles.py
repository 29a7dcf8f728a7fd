"""Plain NumPy versions of what the kernels compute."""

from fractions import Fraction

import numpy as np


def squared_distances(X, centers):
    """Sum float64 squares in the documented order: eight interleaved sums, then the rest."""
    X, centers = np.asarray(X, np.float64), np.asarray(centers, np.float64)
    squares = (X[:, None, :] - centers[None, :, :]) ** 2
    in_octets = X.shape[1] - X.shape[1] % 8
    sums = np.zeros((*squares.shape[:2], 8))
    for column in range(0, in_octets, 8):
        sums += squares[..., column : column + 8]
    while sums.shape[-1] > 1:
        sums = sums[..., ::2] + sums[..., 1::2]
    total = sums[..., 0]
    for column in range(in_octets, X.shape[1]):
        total = total + squares[..., column]
    return total


def nearest(X, centers):
    return squared_distances(X, centers).argmin(axis=1)


def inertia(X, centers, labels, weights=None):
    differences = np.asarray(X, np.float64) - np.asarray(centers, np.float64)[labels]
    return float((differences**2).sum(axis=1) @ (np.ones(len(X)) if weights is None else weights))


def exact_mean(X, weights):
    total = sum(map(Fraction, weights))
    return [
        float(
            sum(Fraction(float(x)) * Fraction(w) for x, w in zip(column, weights, strict=True))
            / total
        )
        for column in X.T
    ]


def lloyd(X, centers, max_iter=300, weights=None):
    """Labels, centres and iterations of textbook Lloyd, with centres rounded to X's type.

    Returns None if a cluster runs empty, as the textbook has no rule for that.
    """
    weights = np.ones(len(X)) if weights is None else weights
    centers, previous = np.array(centers, X.dtype), None
    for iteration in range(1, max_iter + 1):
        labels = nearest(X, centers)
        if previous is not None and (labels == previous)[weights > 0].all():
            return labels, centers, iteration
        for label in range(len(centers)):
            members = labels == label
            if not weights[members].any():
                return None
            centers[label] = np.average(
                X[members].astype(np.float64), axis=0, weights=weights[members]
            )
        previous = labels
    return nearest(X, centers), centers, max_iter
