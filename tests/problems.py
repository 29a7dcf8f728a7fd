"""Small clustering problems of every awkward kind, for property tests."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st


@dataclass
class Problem:
    X: np.ndarray
    weights: np.ndarray | None
    start: np.ndarray


def make_rows(rng, kind, n_rows, n_columns):
    shape = n_rows, n_columns
    blobs = (
        rng.normal(size=shape) + 4 * rng.normal(size=(7, n_columns))[rng.integers(7, size=n_rows)]
    )
    match kind:
        case "blobs":
            return blobs
        case "ties":
            return rng.integers(0, 3, size=shape).astype(float)
        case "duplicates":
            return blobs[rng.integers(min(9, n_rows), size=n_rows)]
        case "offset":
            return blobs + 1e5
        case "two offsets":
            return blobs + rng.choice([-1e5, 1e5], size=(n_rows, 1))
        case "outlier":
            return blobs * np.where(np.arange(n_rows) == n_rows // 2, 1e17, 1)[:, None]
        case "tiny":
            return blobs * 1e-25
        case "uneven columns":
            return blobs * 10.0 ** rng.integers(-8, 8, size=n_columns)
        case "mostly zero":
            return blobs * (rng.random(shape) < 0.15)
    raise ValueError(kind)


KINDS = [
    "blobs",
    "ties",
    "duplicates",
    "offset",
    "two offsets",
    "outlier",
    "tiny",
    "uneven columns",
    "mostly zero",
]


@st.composite
def problems(draw, kinds=tuple(KINDS), dtypes=(np.float32, np.float64)):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    # From the seed and not from Hypothesis, which would favour the smallest shapes.
    n_rows = rng.choice([1, 2, 7, 31, 33, 100, 257, 400, 600])
    n_columns = rng.choice([1, 2, 3, 7, 8, 9, 16, 17, 33, 70, 130])
    n_clusters = min(n_rows, rng.choice([1, 2, 5, 7, 16, 33, 65, 100]))
    X = make_rows(rng, rng.choice(kinds), n_rows, n_columns).astype(rng.choice(dtypes))
    weights = [None, rng.integers(0, 4, n_rows).astype(float), rng.lognormal(0, 3, n_rows)]
    weights = weights[rng.integers(3)]
    if weights is not None:
        weights[0] = 1
    return Problem(X, weights, X[rng.choice(n_rows, n_clusters, replace=rng.random() < 0.2)])
