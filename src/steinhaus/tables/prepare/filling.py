"""Estimate a missing number from the other numbers in its row.

It is the conditional mean under a normal model whose correlations come from a few factors.

Tipping and Bishop, "Probabilistic principal component analysis", JRSS B 61, 1999.
"""

import numpy as np
import scipy.linalg

from steinhaus.base.blas import one_blas_thread

MAX_COLUMNS = 500
MIN_ROWS = 30
_FACTORS = 8
_NOISE = 0.2  # added to each variance of 1, so that near copies of a column give no wild estimates
_FEW_PAIRS = 10  # a correlation from fewer rows is drawn towards 0
_ROWS_AT_ONCE = 4096


def fit_factors(sample: np.ndarray, weights: np.ndarray) -> list[list[float]]:
    """Return for each column its mean, its deviation and its loadings. NaN is missing."""
    weights = weights[:, None] / weights.max()
    is_known = ~np.isnan(sample)
    if not (is_complete := is_known.all()):
        sample = np.where(is_known, sample, 0)
    counted = weights if is_complete else is_known * weights
    totals = np.maximum(counted.sum(axis=0), np.finfo(float).tiny)
    means = np.einsum("ij,i->j", sample, weights[:, 0]) / totals
    scores = sample - means if is_complete else (sample - means) * is_known
    sizes = np.abs(scores).max(axis=0)
    scores /= np.where(sizes > 0, sizes, 1)
    scores *= np.sqrt(weights)
    deviations = np.sqrt(np.einsum("ij,ij->j", scores, scores) / totals)
    scores /= np.where(deviations > 0, deviations, 1)
    with one_blas_thread():
        pairs = totals if is_complete else counted.T @ is_known
        correlations = scores.T @ scores / np.maximum(pairs, _FEW_PAIRS * weights.mean())
        largest = max(len(means) - _FACTORS, 0), len(means) - 1
        variances, axes = scipy.linalg.eigh(correlations.clip(-1, 1), subset_by_index=largest)
    loadings = axes * np.sqrt(variances.clip(0))
    return np.c_[means, sizes * deviations, loadings].tolist()


def scaled_loadings(loadings: np.ndarray) -> np.ndarray:
    """Return each column's loadings over the variance that the factors leave to it."""
    noises = _NOISE + (1 - np.square(loadings).sum(axis=1)).clip(0)
    return np.asarray(loadings / noises[:, None])


def fill(numbers: np.ndarray, is_missing: np.ndarray, factors: np.ndarray) -> None:
    """Replace the missing numbers in place. Both arrays have one row for each of `factors`."""
    means, deviations, loadings = factors[:, 0], factors[:, 1], factors[:, 2:]
    scaled = scaled_loadings(loadings)
    products = np.einsum("ji,jk->jik", scaled, loadings)
    incomplete = np.flatnonzero(is_missing.any(axis=0))
    for start in range(0, len(incomplete), _ROWS_AT_ONCE):
        rows = incomplete[start : start + _ROWS_AT_ONCE]
        values, is_known = numbers.T[rows], ~is_missing.T[rows]
        scores = np.where(is_known, values - means, 0) / np.where(
            deviations > 0, deviations, np.inf
        )
        packed = np.ascontiguousarray(np.packbits(is_known, axis=1))
        _, firsts, patterns = np.unique(
            packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        precisions = np.einsum("pj,jik->pik", is_known[firsts].astype(float), products)
        spreads = np.linalg.inv(precisions + np.eye(loadings.shape[1]))
        found = np.einsum("nik,nk->ni", spreads[patterns], np.einsum("nj,jk->nk", scores, scaled))
        estimates = means + deviations * np.einsum("ni,ji->nj", found, loadings)
        numbers.T[rows] = np.where(is_known, values, estimates)
