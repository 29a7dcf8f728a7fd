"""Where the fit to all of a table's rows runs: in memory, from disk, on Dask or on a GPU."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, option
from steinhaus.core.backends import RUNS_ON, either, runs_on
from steinhaus.io.disk_array import mapped
from steinhaus.io.scratch import MemoryBudget, scratch_in
from steinhaus.tables.fit.dask_cluster import fit_on
from steinhaus.tables.fit.methods import METHODS, Method, as_input_error, params_option
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store import spans

if TYPE_CHECKING:
    from distributed import Client

_FIT_ROW_BYTES = 100  # beside the rows, for a fit in memory
_MIN_WORKING_BYTES, _MAX_WORKING_BYTES = 2**25, 2**29


@dataclass(frozen=True)
class Backend:
    budget: MemoryBudget | None = None
    checkpoint: PathLike | None = None
    client: "Client | None" = None
    device: str = "cpu"

    def check_rows(self, rows: Rows, method: Method, k: int) -> None:
        """Refuse a method that cannot stream if its rows exceed a budget that the user set."""
        if self.budget and (problem := _unsupported(method, "file")):
            job = f"{problem[0]} cannot stream, and"
            self.budget.require(_bytes_in_memory(rows, method, k), job, problem[1])

    def fit(self, rows: Rows, method: Method, ks: list[int] | None, seed: int) -> BaseEstimator:
        """Return the fitted estimator. If the rows are on disk, its `labels_` may be too."""
        with as_input_error(method):
            estimator = method.build(ks, seed, len(rows) * rows.matrix.shape[1])
            streams = self._streams(rows, method, max(ks or [1]))
            defaults = estimator.get_params()
            settings: dict[str, object] = {}
            if self.checkpoint is not None:
                settings["checkpoint"] = self.checkpoint
            if self.device == "cuda":
                settings["device"] = self.device
            if self.budget and "memory" in defaults and "memory" not in method.parameters:
                share = max(_MIN_WORKING_BYTES, int(self.budget.share))
                # An estimator streams only rows that exceed its memory.
                limit = 8 * len(rows) * rows.matrix.shape[1] - 1 if streams else share
                settings["memory"] = min(share, limit, _MAX_WORKING_BYTES)
            estimator.set_params(**settings)

            if self.client:
                fit_on(self.client, estimator, rows)
            elif self.device == "cuda" or streams:
                with scratch_in(self.budget.folder if self.budget and streams else None):
                    matrix = rows.matrix
                    if streams and not rows.is_stored:
                        matrix = spans.recorded(np.asarray, matrix, budget=self.budget)
                    weights = None if rows.weights is None else mapped(rows.weights)
                    estimator.fit(mapped(matrix), sample_weight=weights)
            else:
                loaded = rows.take()
                estimator.fit(loaded.input, sample_weight=loaded.weights)
        # Neither the model file nor the fits to samples are bound to this run.
        estimator.set_params(**{name: defaults[name] for name in settings})
        if self.client or streams:
            vars(estimator).pop("membership_", None)
            estimator.labels_ = rows.predicted(estimator)
        return estimator

    def _streams(self, rows: Rows, method: Method, k: int) -> bool:
        if not self.budget or self.device != "cpu" or _unsupported(method, "file"):
            return False
        return _bytes_in_memory(rows, method, k) > 2 * self.budget.share


def check_backend(method: Method, has_checkpoint: bool, has_scheduler: bool) -> None:
    if has_scheduler and (problem := _unsupported(method, "dask")):
        raise InputError(f"{problem[0]} cannot run on a {option('scheduler')}; {problem[1]}")
    if has_checkpoint and "checkpoint" not in method.known_parameters:
        fix = _use_one_of(m for m in METHODS.values() if "checkpoint" in m.known_parameters)
        raise InputError(f"{method.name} does not support {option('checkpoint')}; {fix}")


def check_for_gpu(method: Method | None, budget: MemoryBudget, has_scheduler: bool) -> None:
    cuda = option("device", "cuda")
    if method and (problem := _unsupported(method, "cuda")):
        raise InputError(f"{problem[0]} cannot run on {cuda}; {problem[1]}")
    if has_scheduler:
        raise InputError(f"Dask workers use their CPUs; leave out {option('scheduler')} or {cuda}")
    if budget.is_strict:
        raise InputError(f"{option('memory')} cannot limit PyTorch; leave out that or {cuda}")


def _use_one_of(methods: Iterable[Method]) -> str:
    return f"use {option('method')} {either([method.name for method in methods])}"


def _bytes_in_memory(rows: Rows, method: Method, k: int) -> int:
    by_cluster = k if method.name in ("fuzzy", "balanced") else 0
    return len(rows) * (8 * (rows.matrix.shape[1] + by_cluster) + _FIT_ROW_BYTES)


def _unsupported(method: Method, place: str) -> tuple[str, str] | None:
    """Return the setting that keeps the method from running there and the fix, or None."""
    if not runs_on(place, "estimator", method.kind):
        able = (other for other in METHODS.values() if runs_on(place, "estimator", other.kind))
        return method.name, _use_one_of(able)
    if method.omits_missing:
        return "nan_policy=omit", f"leave it out of {params_option()}"
    for name, value in method.parameters.items():
        if name in RUNS_ON and isinstance(value, str) and not runs_on(place, name, value):
            values = [other for other in RUNS_ON[name] if runs_on(place, name, other)]
            return f"{name}={value}", f"set {name} to {either(values)} in {params_option()}"
    return None
