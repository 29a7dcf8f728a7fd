"""Checkpoints, from which a killed fit resumes and reaches the same result.

Labels and exact sums follow from the centres, so a run of the loop needs only those and its running
totals. Whatever comes after the last run that was begun is repeated from the same random state.
"""

import copy
import functools
import hashlib
import json
import operator
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import measure_magnitudes
from steinhaus.core.lloyd import Run, Step
from steinhaus.core.partition import LloydSteps
from steinhaus.core.remote import AnyDataset, checksum
from steinhaus.io.checkpoint import read_checkpoint, remove_checkpoint, write_checkpoint
from steinhaus.kmeans import one_by_one
from steinhaus.kmeans.base.estimator import Estimator
from steinhaus.kmeans.base.inputs import check_init
from steinhaus.kmeans.seeding.starts import Start


@dataclass
class _SavedRun:
    centers: Array
    history: Array  # [iteration, (inertia, moved)]
    figures: dict[str, Any]


def _checked_run(
    like: Array, rng: np.random.Generator, centers: Array, history: Array, figures: dict[str, Any]
) -> _SavedRun:
    """Check a run that was read from a file, as the kernels trust its centres."""
    copy.deepcopy(rng.bit_generator).state = figures["random_state"]
    costs = np.array([figures[name] + 0.0 for name in ("cost", "peak_cost", "largest")])
    if not (
        (centers.shape, centers.dtype) == (like.shape, like.dtype)
        and (history.shape[1:], history.dtype) == ((2,), np.float64)
        and np.isfinite(costs).all()
        and np.isfinite(history).all()
        and history[:, 1].min(initial=figures["moved"]) >= 0
        and history[:, 1].max(initial=operator.index(figures["moved"])) < 2**63
        and figures["ending"] in ("converged", "max_iter", "callback")
    ):
        raise ValueError("a run does not belong to this fit")
    # A mean may be rounded to just above the largest value.
    if measure_magnitudes(centers)[0] > 2 * measure_magnitudes(costs[2:].astype(like.dtype))[0]:
        raise ValueError("the centres are larger than the data allows")
    return _SavedRun(np.ascontiguousarray(centers), history, figures)


class Checkpoint:
    """The runs of one fit, in the order in which they are made. It is the loop's `RunStore`.

    Parameters
    ----------
    estimator, data
        A file that was written for other parameters or rows is refused.
    rng : Generator
        The fit's generator. It is put back to the state that it had after the last start.
    """

    def __init__(
        self, path: Path, estimator: Estimator, data: AnyDataset, rng: np.random.Generator
    ) -> None:
        self._path = path
        self._identity = _identity_of(estimator, data)
        self._rng = rng
        like = np.empty((estimator.n_clusters, data.n_columns), data.dtype)
        self._runs = read_checkpoint(
            path, self._identity, functools.partial(_checked_run, like, rng)
        )
        self._n_begun = 0
        self._random_state = _state_of(rng)
        if not self._runs:
            self._write()  # a path that cannot be written should fail before the work

    def starts(self, data: AnyDataset, fresh: Iterator[Start], n_runs: int) -> Iterator[Start]:
        """Yield the saved centres of each run, and fresh starts for those that had not begun."""
        for index in range(n_runs):
            if index < len(self._runs):
                self._rng.bit_generator.state = self._runs[index].figures["random_state"]
                start = self.resumed(data)
            else:
                start = next(fresh)
            self._random_state = _state_of(self._rng)
            assert start is not None
            yield start

    def resumed(self, data: AnyDataset) -> Start | None:
        """Return the saved centres of the next run, if it had begun."""
        if self._n_begun == len(self._runs):
            return None
        saved = self._runs[self._n_begun]
        # A start from a function may have widened the frame.
        wide = data.covering(np.array([saved.figures["largest"]], data.dtype))
        return Start(CenterSet.at(wide, saved.centers))

    def restore(self, partition: LloydSteps, run: Run, moved: int) -> tuple[Run, int]:
        self._n_begun += 1
        if self._n_begun > len(self._runs):
            self.record(partition, run, moved)
            return run, moved
        saved = self._runs[self._n_begun - 1]
        partition.cost, partition.peak_cost = saved.figures["cost"], saved.figures["peak_cost"]
        history = [Step(inertia, int(count)) for inertia, count in saved.history.tolist()]
        return Run(history, saved.figures["ending"]), saved.figures["moved"]

    def record(self, partition: LloydSteps, run: Run, moved: int) -> None:
        figures = {
            "cost": partition.cost,
            "peak_cost": partition.peak_cost,
            "moved": int(moved),
            "ending": run.ending,
            "largest": float(partition.data.summary.largest),
            "random_state": self._random_state,
        }
        history = np.array(run.history, np.float64).reshape(-1, 2)
        self._runs[self._n_begun - 1 :] = [_SavedRun(partition.centers.values, history, figures)]
        self._write()

    def remove(self) -> None:
        remove_checkpoint(self._path)

    def _write(self) -> None:
        runs = [(run.centers, run.history, run.figures) for run in self._runs]
        write_checkpoint(self._path, self._identity, runs)


def _state_of(rng: np.random.Generator) -> object:
    """Return a generator's state in the types of JSON."""
    return json.loads(json.dumps(rng.bit_generator.state, default=np.ndarray.tolist))


_DECIDING = "n_clusters", "n_init", "max_iter", "tol", "effort", "algorithm"


def check_checkpoint(checkpoint: object, algorithm: str) -> Path | None:
    if checkpoint is None:
        return None
    if not isinstance(checkpoint, str | os.PathLike) or not Path(checkpoint).name:
        raise InputError(f"checkpoint must be the path of a file or None, not {checkpoint!r}.")
    if algorithm in one_by_one.METHODS:
        raise InputError(f"algorithm={algorithm!r} keeps no checkpoint. Use 'auto' or 'lloyd'.")
    return Path(checkpoint).expanduser()


def _identity_of(estimator: Estimator, data: AnyDataset) -> str:
    """Return a hash of the rows, the weights, and the parameters that decide the result."""
    init, seed = estimator.init, estimator.random_state
    if callable(init):
        init = "a function"
    elif not isinstance(init, str):
        init = check_init(init, estimator.n_clusters, data).tobytes().hex()
    settings = [str(getattr(estimator, name)) for name in _DECIDING]
    # The state of a generator is in the checkpoint.
    seed = int(seed) if isinstance(seed, int | np.integer) else None
    rows = data.shape, str(data.dtype), data.on_sphere, checksum(data)
    return hashlib.sha256(repr((settings, init, seed, rows)).encode()).hexdigest()
