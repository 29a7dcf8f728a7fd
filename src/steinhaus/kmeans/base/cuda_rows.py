"""How `KMeans` and `SphericalKMeans` fit and predict on a GPU. It needs the extra `gpu`."""

import numpy as np
import scipy.sparse
import torch
from sklearn.utils.validation import check_is_fitted, validate_data

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import check_memory, check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.gpu_arrays import is_on_gpu
from steinhaus.core import sphere
from steinhaus.core.cuda import passes, tensors
from steinhaus.core.cuda.dataset import CudaDataset
from steinhaus.core.cuda.device import download, float_type, host_tensor, open_gpu, upload
from steinhaus.core.dataset import NotFiniteError
from steinhaus.core.inputs import check_rows, check_weights, refuse_bad_values
from steinhaus.kmeans.base.estimator import Estimator
from steinhaus.kmeans.base.inputs import Weights


def _check_rows(
    estimator: Estimator, X: MatrixLike, reset: bool
) -> tuple[torch.Tensor, torch.device]:
    """Return the rows, where they are, and the GPU that is to work on them."""
    if is_on_gpu(X) or isinstance(X, torch.Tensor):
        rows = tensors.check_tensor(X)
        validate_data(estimator, np.empty((0, rows.shape[1])), reset=reset, skip_check_array=True)
        return rows, open_gpu(rows)
    gpu = open_gpu()
    if scipy.sparse.issparse(X):
        raise InputError('A GPU takes dense rows. Use device="cpu", or call .toarray() on X.')
    return host_tensor(check_rows(X, estimator, reset=reset)), gpu


def open_dataset(
    estimator: Estimator, X: MatrixLike, sample_weight: Weights, reset: bool
) -> CudaDataset:
    """Open the rows of a fit or, unless `reset`, new rows to compare with the fitted centres."""
    rows, gpu = _check_rows(estimator, X, reset)
    weights = check_weights(sample_weight, len(rows))
    n_threads = check_threads(estimator.n_threads)
    given = rows
    is_zero = None
    if estimator._on_sphere:
        rows, is_zero = tensors.unit_rows(rows, n_threads)
        weights = sphere.without_zero_rows(is_zero, weights)
        if reset:
            sphere.check_some_direction(weights)
    try:
        return CudaDataset(
            rows,
            gpu,
            weights,
            n_threads=n_threads,
            memory=check_memory(estimator.memory),
            also_cover=None if reset else estimator.cluster_centers_,
            zero_rows=None if is_zero is None else np.flatnonzero(is_zero),
        )
    except NotFiniteError:
        row = tensors.first_bad_row(given)
        names = getattr(estimator, "feature_names_in_", None)
        refuse_bad_values(download(given[row : row + 1].double()), names, row)
        raise


def _open_new_rows(
    estimator: Estimator, X: MatrixLike, weights: Weights = None
) -> tuple[CudaDataset, torch.Tensor]:
    check_is_fitted(estimator)
    data = open_dataset(estimator, X, weights, reset=False)
    return data, upload(estimator.cluster_centers_, data.gpu)


def labels_beside(X: MatrixLike, labels: Array) -> MatrixLike:
    """Return the labels on the GPU of X, as an array of its library."""
    return tensors.like(X, upload(labels, tensors.as_tensor(X).device, torch.int32))


def predict(estimator: Estimator, X: MatrixLike) -> MatrixLike:
    data, centers = _open_new_rows(estimator, X)
    labels = data.label_zero_rows(passes.nearest_centers(data, centers))
    return tensors.like(X, labels) if is_on_gpu(X) else download(labels)


def transform(estimator: Estimator, X: MatrixLike) -> MatrixLike:
    data, centers = _open_new_rows(estimator, X)
    shape = (data.n_rows, len(centers))
    on_gpu = is_on_gpu(X)
    table = torch.empty(shape, dtype=float_type(data.dtype), device=data.gpu if on_gpu else "cpu")
    for span, distances in passes.distance_tables(data, centers):
        table[span].copy_(distances.square_().div_(2) if data.on_sphere else distances)
    if data.zero_rows is not None:
        table.index_fill_(0, data.zero_rows.to(table.device), 1)
    return tensors.like(X, table) if on_gpu else table.numpy()


def score(estimator: Estimator, X: MatrixLike, sample_weight: Weights) -> float:
    data, centers = _open_new_rows(estimator, X, sample_weight)
    return -data.true_cost(passes.total_cost(data, centers, passes.nearest_centers(data, centers)))
