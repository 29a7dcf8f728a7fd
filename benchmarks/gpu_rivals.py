"""Other k-means on a GPU: those that run a given number of iterations, and e-means."""

import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from steinhaus.core.cuda.device import download, upload

_SCORES_AT_ONCE = 2**27
SEED = 0


def starting_centers(X: torch.Tensor, k: int) -> torch.Tensor:
    """The rows that fastkmeans draws with SEED, as it cannot be given any."""
    torch.manual_seed(SEED)
    return X[torch.randperm(len(X), device="cpu")[:k].to(X.device)]


def nearest_by_products(X: torch.Tensor, centers: torch.Tensor, origin: Any = None) -> torch.Tensor:
    """In the type of the centres."""
    norms, labels = centers.square().sum(1), []
    for rows in X.split(_SCORES_AT_ONCE // max(centers.shape)):
        rows = rows if origin is None else rows - origin
        labels.append(torch.addmm(norms, rows, centers.T, alpha=-2).argmin(1))
    return torch.cat(labels)


def share_wrong(X: torch.Tensor, centers: torch.Tensor, labels: torch.Tensor) -> float:
    """The share of rows to which float64 finds a nearer centre than that of their label."""
    centers, n_wrong = centers.double(), 0
    origin = centers.mean(0)
    nearest = nearest_by_products(X, centers - origin, origin)
    size = _SCORES_AT_ONCE // X.shape[1]
    for rows, *choices in zip(X.split(size), labels.split(size), nearest.split(size), strict=True):
        given, least = ((rows - centers[choice.long()]).square().sum(1) for choice in choices)
        n_wrong += int((given > least * (1 + 1e-12)).sum())
    return n_wrong / len(X)


def inertia_of(X: torch.Tensor, centers: torch.Tensor) -> float:
    """In float64, with each row at its nearest centre."""
    centers = centers.double()
    origin = centers.mean(0)
    nearest = nearest_by_products(X, centers - origin, origin)
    size = _SCORES_AT_ONCE // X.shape[1]
    parts = zip(X.split(size), nearest.split(size), strict=True)
    return sum(float((rows - centers[labels]).square().sum()) for rows, labels in parts)


def _plain_lloyd(X: torch.Tensor, centers: torch.Tensor, n_iter: int) -> None:
    for _ in range(n_iter):
        labels = nearest_by_products(X, centers)
        counts = torch.bincount(labels, minlength=len(centers))[:, None]
        sums = torch.zeros_like(centers).index_add_(0, labels, X)
        centers = torch.where(counts > 0, sums / counts, centers)


def _flash(X: torch.Tensor, centers: torch.Tensor, n_iter: int = 1) -> torch.Tensor:
    """Its labels are those of the centres before their last move."""
    from flash_kmeans import batch_kmeans_Euclid

    options = {"max_iters": n_iter, "tol": 0.0, "init_centroids": centers[None].clone()}
    return batch_kmeans_Euclid(X[None], len(centers), **options)[0][0]


def _padded(rows: torch.Tensor) -> np.ndarray:
    """On the host, with columns of zeros, which change no distance.

    fastkmeans 0.5.0 reads a row 16 values at a time, or 32 between 32 and 384 columns, with no
    mask. Unless that divides the columns, it takes in values of the next rows.
    """
    n_columns = rows.shape[1]
    step = 32 if 32 < n_columns <= 384 else 16
    return np.pad(download(rows), ((0, 0), (0, -n_columns % step)))


def _fast_model(X: np.ndarray, k: int, n_iter: int) -> Any:
    from fastkmeans import FastKMeans

    # It must iterate on all rows, as the others do.
    return FastKMeans(X.shape[1], k, niter=n_iter, tol=-1, seed=SEED, max_points_per_centroid=None)


def _fast_labels(X: np.ndarray, centers: torch.Tensor) -> torch.Tensor:
    model = _fast_model(X, len(centers), 1)
    model.centroids = _padded(centers)
    return upload(model.predict(X), centers.device, torch.int64)


class Rival(NamedTuple):
    module: str
    iterate: Callable[[Any, torch.Tensor, int], Any]
    label: Callable[[Any, torch.Tensor], torch.Tensor]
    dtype: torch.dtype = torch.float32  # of the rows and centres that it is given
    takes: Callable[[torch.Tensor], Any] = lambda X: X  # not timed

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None


RIVALS = {
    "flash-kmeans": Rival("flash_kmeans", _flash, _flash),
    "flash-kmeans, float16": Rival("flash_kmeans", _flash, _flash, torch.float16),
    "fastkmeans": Rival(
        "fastkmeans",
        lambda X, centers, n_iter: _fast_model(X, len(centers), n_iter).train(X),
        _fast_labels,
        takes=_padded,
    ),
    "PyTorch": Rival("torch", _plain_lloyd, nearest_by_products),
}


class Trainer(NamedTuple):
    """A class of e-means (Bessa and others, arXiv 2611.09501), with its default epochs."""

    name: str
    dtype: torch.dtype  # of the rows that it is given

    def centers(self, X: torch.Tensor, k: int) -> torch.Tensor:
        from faiss.contrib import e_means

        # On an H100 it chooses its CuTe kernels, and fails if their packages are missing.
        backend = "triton" if X.is_cuda and not importlib.util.find_spec("quack") else "auto"
        model = getattr(e_means, self.name)(X.shape[1], k, seed=SEED, assignment_backend=backend)
        return model.train(X)[0]


TRAINERS = {
    "e-means": Trainer("Emeans", torch.float32),
    "e-means, bfloat16": Trainer("Emeans", torch.bfloat16),
    "e-means, quantized": Trainer("QuantizedEmeans", torch.float32),
}
