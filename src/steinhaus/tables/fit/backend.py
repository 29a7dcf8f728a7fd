"""Where the fit to all of a table's rows runs: in memory, from scratch, on Dask or on a GPU."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from steinhaus.base.errors import InputError
from steinhaus.core.backends import RUNS_ON, either, runs_on
from steinhaus.io.spool import scratch_in
from steinhaus.tables.fit.methods import METHODS, Method, blaming
from steinhaus.tables.fit.workers import fit_on
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store import spans
from steinhaus.tables.store.disk_array import MemoryBudget, mapped

_FIT_ROW_BYTES = 100  # beside the rows, for a fit in memory
_LEAST_WORKING_BYTES, _MOST_WORKING_BYTES = 2**25, 2**29


@dataclass(frozen=True)
class Backend:
    budget: MemoryBudget | None = None
    checkpoint: str | os.PathLike[str] | None = None
    client: Any = None
    device: str = "cpu"

    def check_rows(self, rows: Rows, method: Method, k: int) -> None:
        """A method that cannot stream gets its rows in memory, unless the user set a limit."""
        if self.budget and (obstacle := _obstacle(method, "file")):
            job = f"{obstacle[0]} cannot stream, and"
            self.budget.require(_bytes_in_memory(rows, method, k), job, obstacle[1])

    def fit(self, rows: Rows, method: Method, ks: list[int] | None, seed: int) -> Any:
        """The estimator. If the rows are stored, its `labels_` may be too."""
        with blaming(method):
            estimator = method.build(ks, seed, len(rows) * rows.matrix.shape[1])
            streams = self._streams(rows, method, max(ks or [1]))
            usual, settings = estimator.get_params(), dict[str, Any]()
            if self.checkpoint is not None:
                settings["checkpoint"] = self.checkpoint
            if self.device == "cuda":
                settings["device"] = self.device
            if self.budget and "memory" in usual and "memory" not in method.parameters:
                share = max(_LEAST_WORKING_BYTES, int(self.budget.share))
                # An estimator streams only rows that exceed its memory.
                most = 8 * len(rows) * rows.matrix.shape[1] - 1 if streams else share
                settings["memory"] = min(share, most, _MOST_WORKING_BYTES)
            estimator.set_params(**settings)

            if self.client:
                fit_on(self.client, estimator, rows)
            elif self.device == "cuda":
                estimator.fit(mapped(rows.matrix), sample_weight=mapped(rows.weights))
            elif streams:
                with scratch_in(self.budget.folder if self.budget else None):
                    estimator.fit(
                        _mapped_rows(rows, self.budget), sample_weight=mapped(rows.weights)
                    )
            else:
                loaded = rows.take(slice(None))
                estimator.fit(loaded.input, sample_weight=loaded.weights)
        # Neither the model file nor the fits to samples are bound to this run.
        estimator.set_params(**{name: usual[name] for name in settings})
        if self.client or streams:
            vars(estimator).pop("membership_", None)
            estimator.labels_ = rows.predicted(estimator)
        return estimator

    def _streams(self, rows: Rows, method: Method, k: int) -> bool:
        is_large = (
            self.budget is not None and _bytes_in_memory(rows, method, k) > 2 * self.budget.share
        )
        return is_large and self.device == "cpu" and not _obstacle(method, "file")


def check_backend(method: Method, has_checkpoint: bool, has_scheduler: bool) -> None:
    if has_scheduler and (obstacle := _obstacle(method, "dask")):
        raise InputError(f"{obstacle[0]} cannot run on a --scheduler; {obstacle[1]}")
    if has_checkpoint and "checkpoint" not in method.known_parameters:
        able = [own.name for own in METHODS.values() if "checkpoint" in own.known_parameters]
        raise InputError(f"{method.name} keeps no --checkpoint; use --method {either(able)}")


def check_for_gpu(method: Method | None, budget: MemoryBudget, has_scheduler: bool) -> None:
    if method and (obstacle := _obstacle(method, "cuda")):
        raise InputError(f"{obstacle[0]} cannot run on --device cuda; {obstacle[1]}")
    if has_scheduler:
        raise InputError("a --scheduler's workers use their CPUs; leave out that or --device")
    if budget.is_strict:
        raise InputError("--memory cannot limit what PyTorch takes; leave out that or --device")


def _mapped_rows(rows: Rows, budget: MemoryBudget | None) -> np.ndarray:
    return mapped(
        rows.matrix if rows.is_stored else spans.recorded(np.asarray, rows.matrix, budget=budget)
    )


def _bytes_in_memory(rows: Rows, method: Method, k: int) -> int:
    by_cluster = k if method.name in ("fuzzy", "balanced") else 0
    return len(rows) * (8 * (rows.matrix.shape[1] + by_cluster) + _FIT_ROW_BYTES)


def _obstacle(method: Method, place: str) -> tuple[str, str] | None:
    """What keeps the method from running there, and the mend."""
    if not runs_on(place, "estimator", method.kind):
        able = [own.name for own in METHODS.values() if runs_on(place, "estimator", own.kind)]
        return method.name, f"use --method {either(able)}"
    for name, value in method.parameters.items():
        if name in RUNS_ON and isinstance(value, str) and not runs_on(place, name, value):
            able = [own for own in RUNS_ON[name] if runs_on(place, name, own)]
            return f"{name}={value}", f"give --param {name} {either(able)}"
    return None
