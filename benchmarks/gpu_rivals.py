"""Other k-means on a GPU. Each runs a given number of iterations, and labels rows."""

import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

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


def _fast_model(centers: torch.Tensor, n_iter: int) -> Any:
    from fastkmeans import FastKMeans

    return FastKMeans(centers.shape[1], len(centers), niter=n_iter, tol=-1, seed=SEED)


def _fast_labels(X: Any, centers: torch.Tensor) -> torch.Tensor:
    model = _fast_model(centers, 1)
    model.centroids = download(centers)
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
        lambda X, centers, n_iter: _fast_model(centers, n_iter).train(X),
        _fast_labels,
        takes=download,
    ),
    "PyTorch": Rival("torch", _plain_lloyd, nearest_by_products),
}
