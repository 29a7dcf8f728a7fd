"""Whole fits by each tool, from the rows to the centres and a label for every row.

Each rival labels the rows in its own fastest way, which for some is approximate.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import steinhaus as sh
from benchmarks.harness import OURS


def ours(X: Any, k: int, seed: int, **options: Any) -> Any:
    return sh.KMeans(k, random_state=seed, **options).fit(X).cluster_centers_


def e_means(X: Any, k: int, seed: int, **options: Any) -> Any:
    """Its labels are those of the last epoch, which cost nothing."""
    from faiss.contrib.e_means import NumpyEmeans

    return NumpyEmeans(X.shape[1], k, seed=seed, **options).train(X)[0]


def faiss(X: Any, k: int, seed: int, **options: Any) -> Any:
    import faiss

    rows = X.astype(np.float32, copy=False)
    model = faiss.Kmeans(X.shape[1], k, seed=seed, min_points_per_centroid=1, **options)
    model.train(rows)
    model.index.search(rows, 1)
    return model.centroids


def superkmeans(X: Any, k: int, seed: int, **options: Any) -> Any:
    from superkmeans import SuperKMeans

    rows = X.astype(np.float32, copy=False)
    model = SuperKMeans(k, X.shape[1], seed=seed, **options)
    centers = model.train(rows)
    model.assign_training_points(rows, centers)
    return centers


def qgkmeans(X: Any, k: int, seed: int, **options: Any) -> Any:
    from rabitqlib import QGKMeans

    model = QGKMeans(X.shape[1], k, seed=seed, min_points_per_centroid=1, **options)
    model.train(X)
    return model.centroids


_FITS: dict[str, Callable[..., Any]] = {
    OURS: ours,
    "e-means": e_means,
    "faiss": faiss,
    "superkmeans": superkmeans,
    "QGKMeans": qgkmeans,
}


class Setting(NamedTuple):
    tool: str
    options: tuple[tuple[str, Any], ...]

    @property
    def name(self) -> str:
        listed = ", ".join(f"{key}={value}" for key, value in self.options)
        return f"{self.tool}, {listed or 'default'}"

    def suits(self, X: Any, k: int) -> bool:
        """QGKMeans takes no fewer columns or centres, and SuperKMeans' quantisers need as many."""
        is_demanding = self.tool == "QGKMeans" or "quantizer" in dict(self.options)
        return not is_demanding or (X.shape[1] >= 64 and k > 32)

    def fit(self, X: Any, k: int, seed: int) -> Any:
        return _FITS[self.tool](X, k, seed, **dict(self.options))


def setting(tool: str, **options: Any) -> Setting:
    return Setting(tool, tuple(options.items()))


DEFAULT, DRAFT, E_MEANS = setting(OURS), setting(OURS, effort="draft"), setting("e-means")
OUR_SETTINGS = [DRAFT, setting(OURS, max_iter=2), setting(OURS, max_iter=3), DEFAULT]
