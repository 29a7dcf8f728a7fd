"""How the estimators take a path, a large memmap, a Dask collection or rows for a GPU."""

import copy
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from steinhaus.base.arrays import Array
from steinhaus.base.checks import check_choice, check_memory, check_threads
from steinhaus.core.backends import (
    DEVICES,
    PLACES,
    RUNS_ON,
    place_of,
    refuse,
    require_gpu_extra,
    runs_on,
)
from steinhaus.core.blocks.dataset import BlockDataset
from steinhaus.core.blocks.files import FileRows
from steinhaus.core.blocks.shard import Shard, weights_of
from steinhaus.core.inputs import check_some_weight, check_weight_values, refuse_bad_values
from steinhaus.core.remote import RemoteDataset
from steinhaus.io.pages import memmap_under

Method = TypeVar("Method", bound=Callable[..., Any])

# Attributes with a value for each row of the fit, which workers have no use for.
_PER_ROW = "labels_", "membership_"


def _limits(estimator: Any) -> tuple[int | None, int]:
    return check_threads(estimator.n_threads), check_memory(getattr(estimator, "memory", "auto"))


def uses_gpu(estimator: Any, X: Any) -> bool:
    """Whether the estimator has a `device`, and that or the place of X asks for a GPU."""
    if not hasattr(estimator, "device"):
        return False
    device, place = check_choice("device", estimator.device, DEVICES), place_of(X)
    if device == "cuda" and place not in (None, "cuda"):
        raise ValueError(
            f"A GPU takes an array, and not {PLACES[place]}. Pass one, such as "
            'np.load(path, mmap_mode="r"), or use device="cpu".'
        )
    return device == "cuda" or (device == "auto" and place == "cuda")


def cuda_rows() -> Any:
    """The module that serves those calls."""
    require_gpu_extra()
    from steinhaus.kmeans.base import cuda_rows

    return cuda_rows


def _place_for(estimator: Any, X: Any) -> str | None:
    """A memmap counts as a file if it is larger than the estimator's `memory`."""
    if uses_gpu(estimator, X):
        return "cuda"
    if isinstance(X, np.ndarray):
        is_large = memmap_under(X) is not None and X.nbytes > _limits(estimator)[1]
        return "file" if is_large else None
    # `check_rows` copies from a GPU to the host, or refuses to.
    return None if (place := place_of(X)) == "cuda" else place


def _open(estimator: Any, X: Any, place: str, reset: bool) -> Any:
    """Also records or compares the columns' number and names."""
    if place == "dask":
        from steinhaus.core.blocks.dask_rows import DaskRows

        rows: Any = DaskRows(X, *_limits(estimator))
    else:
        rows = FileRows(X, *_limits(estimator))
    columns = np.empty((0, rows.shape[1]))
    if rows.names is not None:
        import pandas as pd

        columns = pd.DataFrame(columns, columns=rows.names)
    validate_data(estimator, columns, reset=reset, skip_check_array=True)
    return rows


def open_remote(
    estimator: Any,
    X: Any,
    sample_weight: Any,
    on_sphere: bool = False,
    reset: bool = True,
    **choices: Any,
) -> RemoteDataset | None:
    """The rows of a fit, or None if they are for memory. `choices` are keys of `RUNS_ON`."""
    if (place := _place_for(estimator, X)) is None:
        return None
    names = (kind.__name__ for kind in type(estimator).__mro__)
    choices["estimator"] = next(name for name in names if name in RUNS_ON["estimator"])
    for kind, name in choices.items():
        if (isinstance(name, str) or callable(name)) and not runs_on(place, kind, name):
            if place == "file" and isinstance(X, np.ndarray):
                return None
            refuse(place, kind, name)
    if place == "cuda":
        return cast(RemoteDataset, cuda_rows().open_dataset(estimator, X, sample_weight, reset))
    rows = _open(estimator, X, place, reset)
    store = rows.store(sample_weight, on_sphere)
    return BlockDataset(store, rows.names, on_sphere, *_limits(estimator))


def _for_blocks(estimator: Any, n_threads: int | None) -> Any:
    """A light copy that takes bare arrays, and holds them in memory."""
    light = copy.copy(estimator)
    for name in (*_PER_ROW, "feature_names_in_"):
        vars(light).pop(name, None)
    for name in {"callback", "init"} & vars(light).keys():
        setattr(light, name, None)
    light.n_threads, light._in_a_block = n_threads, True
    return light


def _call(
    light: Any, name: str, names: Any, matrix: Array, first_row: int, within: str = "", **more: Any
) -> Any:
    try:
        return getattr(light, name)(matrix, **more)
    except ValueError:
        refuse_bad_values(matrix, names, first_row, within)
        raise


def _open_new_rows(estimator: Any, X: Any) -> tuple[Any, str] | None:
    if "_in_a_block" in vars(estimator) or (place := _place_for(estimator, X)) is None:
        return None
    check_is_fitted(estimator)
    return _open(estimator, X, place, reset=False), place


def row_by_row(method: Method) -> Method:
    """Let a method whose result for a row depends on that row alone take remote rows too."""

    @functools.wraps(method)
    def anywhere(self: Any, X: Any) -> Any:
        if uses_gpu(self, X):
            return getattr(cuda_rows(), method.__name__)(self, X)
        if (opened := _open_new_rows(self, X)) is None:
            return method(self, X)
        rows, place = opened
        # Dask runs as many blocks at once as it has threads.
        light = _for_blocks(self, 1 if place == "dask" else self.n_threads)
        light._sklearn_output_config = {"transform": "default"}
        call = functools.partial(_call, light, method.__name__, rows.names)
        return rows.map_rows(call, call(np.ones((1, rows.shape[1]), rows.dtype), 0)[:0])

    return cast(Method, anywhere)


def _sum_shard(light: Any, name: str, names: Any, shard: Shard) -> list[Any]:
    light, sums = copy.copy(light), []
    light.n_threads = shard.n_threads
    for stored, matrix in shard.matrices():
        if (weights := weights_of(stored, has_zero_rows=False)) is not None:
            check_weight_values(weights, stored.first_row)
        if weights is None or weights.any():
            sums.append(_call(light, name, names, matrix, stored.first_row, sample_weight=weights))
    return sums


def summed_over_rows(method: Method) -> Method:
    """Let a method `(X, y, sample_weight)` that returns a sum, or a tuple of them, do so too."""

    @functools.wraps(method)
    def anywhere(self: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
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
