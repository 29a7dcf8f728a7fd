"""How `KMeans` and `SphericalKMeans` fit and predict on a GPU. It needs the extra `gpu`."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from sklearn.utils.validation import check_is_fitted, validate_data

from steinhaus.base.arrays import Array
from steinhaus.base.checks import check_memory, check_threads
from steinhaus.base.gpu_arrays import is_on_gpu
from steinhaus.core import sphere
from steinhaus.core.cuda import passes, tensors
from steinhaus.core.cuda.dataset import CudaDataset
from steinhaus.core.cuda.device import download, float_type, host_tensor, open_gpu, upload
from steinhaus.core.dataset import NotFiniteError
from steinhaus.core.inputs import check_rows, check_weights, refuse_bad_values


def _check_rows(estimator: Any, X: Any, reset: bool) -> tuple[torch.Tensor, torch.device]:
    """The rows, where they are, and the card that is to work on them."""
    if is_on_gpu(X) or isinstance(X, torch.Tensor):
        rows = tensors.check_tensor(X)
        validate_data(estimator, np.empty((0, rows.shape[1])), reset=reset, skip_check_array=True)
        return rows, open_gpu(rows)
    card = open_gpu()
    if scipy.sparse.issparse(X):
        raise ValueError('A GPU takes dense rows. Use device="cpu", or call .toarray() on X.')
    return host_tensor(check_rows(X, estimator, reset=reset)), card


def open_dataset(estimator: Any, X: Any, sample_weight: Any, reset: bool) -> CudaDataset:
    """The rows of a fit or, unless `reset`, new rows in a frame that holds the fitted centres."""
    rows, card = _check_rows(estimator, X, reset)
    weights, n_threads = check_weights(sample_weight, len(rows)), check_threads(estimator.n_threads)
    given, is_zero = rows, None
    if estimator._on_sphere:
        rows, is_zero = tensors.unit_rows(rows, n_threads)
        weights = sphere.without_zero_rows(is_zero, weights)
        if reset:
            sphere.check_some_direction(weights)
    try:
        return CudaDataset(
            rows,
            card,
            weights,
            n_threads=n_threads,
            memory=check_memory(estimator.memory),
            also_cover=None if reset else estimator.cluster_centers_,
            zero_rows=None if is_zero is None else np.flatnonzero(is_zero),
        )
    except NotFiniteError:
        row, names = tensors.first_bad_row(given), getattr(estimator, "feature_names_in_", None)
        refuse_bad_values(download(given[row : row + 1].double()), names, row)
        raise


def _open_new_rows(estimator: Any, X: Any, weights: Any = None) -> tuple[CudaDataset, torch.Tensor]:
    check_is_fitted(estimator)
    data = open_dataset(estimator, X, weights, reset=False)
    return data, upload(estimator.cluster_centers_, data.card)


def labels_beside(X: Any, labels: Array) -> Any:
    """Labels on the card of X, and in its library."""
    return tensors.like(X, upload(labels, tensors.as_tensor(X).device, torch.int32))


def predict(estimator: Any, X: Any) -> Any:
    data, centers = _open_new_rows(estimator, X)
    labels = data.label_zero_rows(passes.nearest_centers(data, centers))
    return tensors.like(X, labels) if is_on_gpu(X) else download(labels)


def transform(estimator: Any, X: Any) -> Any:
    data, centers = _open_new_rows(estimator, X)
    shape, stays = (data.n_rows, len(centers)), is_on_gpu(X)
    table = torch.empty(shape, dtype=float_type(data.dtype), device=data.card if stays else "cpu")
    for span, distances in passes.distance_tables(data, centers):
        table[span].copy_(distances.square_().div_(2) if data.on_sphere else distances)
    if data.zero_rows is not None:
        table.index_fill_(0, data.zero_rows.to(table.device), 1)
    return tensors.like(X, table) if stays else table.numpy()


def score(estimator: Any, X: Any, sample_weight: Any) -> float:
    data, centers = _open_new_rows(estimator, X, sample_weight)
    return -data.true_cost(passes.total_cost(data, centers, passes.nearest_centers(data, centers)))
