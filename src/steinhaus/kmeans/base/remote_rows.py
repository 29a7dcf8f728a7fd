"""How the estimators take a path, a large memmap, a Dask collection or rows for a GPU."""

import copy
import functools
import math
import operator
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from steinhaus.base.arrays import Array, MatrixLike, PathLike
from steinhaus.base.checks import check_choice, check_memory, check_threads
from steinhaus.base.errors import InputError
from steinhaus.core import backends
from steinhaus.core.blocks.dataset import BlockDataset
from steinhaus.core.blocks.files import FileRows
from steinhaus.core.blocks.shard import Shard, weights_of
from steinhaus.core.inputs import check_some_weight, check_weight_values, refuse_bad_values
from steinhaus.core.remote import RemoteDataset
from steinhaus.io.pages import memmap_under
from steinhaus.kmeans.base.estimator import Estimator
from steinhaus.kmeans.base.inputs import Weights

if TYPE_CHECKING:
    from steinhaus.core.blocks.dask_rows import DaskRows

Method = TypeVar("Method", bound=Callable[..., object])

# Attributes with a value for each row of the fit, which workers have no use for.
_PER_ROW = "labels_", "membership_"


def _limits(estimator: Estimator) -> tuple[int | None, int]:
    return check_threads(estimator.n_threads), check_memory(getattr(estimator, "memory", "auto"))


def uses_gpu(estimator: Estimator, X: MatrixLike) -> bool:
    """Return whether the estimator has a `device`, and that or X asks for a GPU."""
    if not hasattr(estimator, "device"):
        return False
    device = check_choice("device", estimator.device, backends.DEVICES)
    backend = backends.backend_of(X)
    if device == "cuda" and backend not in (None, "cuda"):
        raise InputError(
            f"A GPU takes an array, and not {backends.BACKENDS[backend]}. Pass one, such as "
            'np.load(path, mmap_mode="r"), or use device="cpu".'
        )
    return device == "cuda" or (device == "auto" and backend == "cuda")


def cuda_rows() -> ModuleType:
    """Import the module that fits and predicts on a GPU."""
    backends.require_gpu_extra()
    from steinhaus.kmeans.base import cuda_rows

    return cuda_rows


def _backend_for(estimator: Estimator, X: MatrixLike) -> str | None:
    """Return where the rows are, if not in memory. A memmap above `memory` counts as a file."""
    if uses_gpu(estimator, X):
        return "cuda"
    if isinstance(X, np.ndarray):
        is_large = memmap_under(X) is not None and X.nbytes > _limits(estimator)[1]
        return "file" if is_large else None
    # `check_rows` copies from a GPU to the host, or refuses to.
    return None if (backend := backends.backend_of(X)) == "cuda" else backend


def _open(estimator: Estimator, X: MatrixLike, backend: str, reset: bool) -> "FileRows | DaskRows":
    """Open the rows, and record or compare the number and names of their columns."""
    if backend == "dask":
        from steinhaus.core.blocks.dask_rows import DaskRows

        rows: FileRows | DaskRows = DaskRows(X, *_limits(estimator))
    else:
        rows = FileRows(cast(PathLike | Array, X), *_limits(estimator))
    columns = np.empty((0, rows.shape[1]))
    if rows.names is not None:
        import pandas as pd

        columns = pd.DataFrame(columns, columns=rows.names)
    validate_data(estimator, columns, reset=reset, skip_check_array=True)
    return rows


def open_remote(
    estimator: Estimator,
    X: MatrixLike,
    sample_weight: Weights,
    choices: dict[str, object],
    reset: bool = True,
) -> RemoteDataset | None:
    """Open the rows of a fit, or return None for rows in memory. `choices` is as in `RUNS_ON`."""
    if (backend := _backend_for(estimator, X)) is None:
        return None
    names = (kind.__name__ for kind in type(estimator).__mro__)
    class_name = next(name for name in names if name in backends.RUNS_ON["estimator"])
    for kind, name in (choices | {"estimator": class_name}).items():
        if (isinstance(name, str) or callable(name)) and not backends.runs_on(backend, kind, name):
            if backend == "file" and isinstance(X, np.ndarray):
                return None
            backends.refuse(backend, kind, name)
    if backend == "cuda":
        return cast(RemoteDataset, cuda_rows().open_dataset(estimator, X, sample_weight, reset))
    rows = _open(estimator, X, backend, reset)
    store = rows.store(sample_weight, estimator._on_sphere)
    return BlockDataset(store, rows.names, estimator._on_sphere, *_limits(estimator))


def _for_blocks(estimator: Estimator, n_threads: int | None) -> Estimator:
    """Return a light copy that takes bare arrays, and holds them in memory."""
    light = copy.copy(estimator)
    for name in (*_PER_ROW, "feature_names_in_"):
        light.__dict__.pop(name, None)
    for name in {"callback", "init"} & vars(light).keys():
        setattr(light, name, None)
    light.n_threads = n_threads
    light._in_a_block = True
    return light


def _call(
    light: Estimator,
    name: str,
    names: list[str] | None,
    matrix: Array,
    first_row: int,
    within: str = "",
    **more: object,
) -> Any:
    try:
        return getattr(light, name)(matrix, **more)
    except ValueError:
        refuse_bad_values(matrix, names, first_row, within)
        raise


def _open_new_rows(estimator: Estimator, X: MatrixLike) -> "tuple[FileRows | DaskRows, str] | None":
    if "_in_a_block" in vars(estimator) or (backend := _backend_for(estimator, X)) is None:
        return None
    check_is_fitted(estimator)
    return _open(estimator, X, backend, reset=False), backend


def row_by_row(method: Method) -> Method:
    """Let a method whose result for a row depends on that row alone take remote rows too."""

    @functools.wraps(method)
    def anywhere(self: Estimator, X: MatrixLike) -> object:
        if uses_gpu(self, X):
            return getattr(cuda_rows(), method.__name__)(self, X)
        if (opened := _open_new_rows(self, X)) is None:
            return method(self, X)
        rows, backend = opened
        # Dask runs as many blocks at once as it has threads.
        light = _for_blocks(self, 1 if backend == "dask" else self.n_threads)
        light._sklearn_output_config = {"transform": "default"}
        call = functools.partial(_call, light, method.__name__, rows.names)
        return rows.map_rows(call, call(np.ones((1, rows.shape[1]), rows.dtype), 0)[:0])

    return cast(Method, anywhere)


def _sum_shard(
    light: Estimator, name: str, names: list[str] | None, shard: Shard
) -> list[float | tuple[float, ...]]:
    light = copy.copy(light)
    sums = []
    light.n_threads = shard.n_threads
    for stored, matrix in shard.matrices():
        if (weights := weights_of(stored, has_zero_rows=False)) is not None:
            check_weight_values(weights, stored.first_row)
        if weights is None or weights.any():
            sums.append(_call(light, name, names, matrix, stored.first_row, sample_weight=weights))
    return sums


def summed_over_rows(method: Method) -> Method:
    """Let a method `(X, y, sample_weight)` that returns one or more sums take remote rows too."""

    @functools.wraps(method)
    def anywhere(
        self: Estimator, X: MatrixLike, y: object = None, sample_weight: Weights = None
    ) -> object:
        if uses_gpu(self, X):
            return getattr(cuda_rows(), method.__name__)(self, X, sample_weight)
        if (opened := _open_new_rows(self, X)) is None:
            return method(self, X, y, sample_weight)
        rows = opened[0]
        task = functools.partial(_sum_shard, _for_blocks(self, None), method.__name__, rows.names)
        sums = rows.store(sample_weight, on_sphere=False).run(task, operator.add)
        check_some_weight(sums)
        if isinstance(sums[0], tuple):
            return tuple(map(math.fsum, zip(*sums, strict=True)))
        return math.fsum(sums)

    return cast(Method, anywhere)
