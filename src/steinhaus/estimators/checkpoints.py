"""The `checkpoint` parameter: its check, and what makes two fits the same."""

import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from steinhaus.algorithms import hartigan_macqueen
from steinhaus.algorithms.checkpoint import Checkpoint
from steinhaus.engine.remote import AnyDataset, checksum
from steinhaus.estimators.inputs import check_centers

_DECIDING = "n_clusters", "n_init", "max_iter", "tol", "effort", "algorithm"


def check_checkpoint(checkpoint: Any, algorithm: str) -> Path | None:
    if checkpoint is None:
        return None
    if not isinstance(checkpoint, str | os.PathLike) or not Path(checkpoint).name:
        raise ValueError(f"checkpoint must be the path of a file or None, not {checkpoint!r}.")
    if algorithm in hartigan_macqueen.METHODS:
        raise ValueError(f"algorithm={algorithm!r} keeps no checkpoint. Use 'auto' or 'lloyd'.")
    return Path(checkpoint).expanduser()


def open_checkpoint(
    path: Path, estimator: Any, data: AnyDataset, rng: np.random.Generator
) -> Checkpoint:
    like = np.empty((estimator.n_clusters, data.n_columns), data.dtype)
    return Checkpoint(path, _identity_of(estimator, data), like, rng)


def _identity_of(estimator: Any, data: AnyDataset) -> str:
    """A hash of the rows, the weights, and the parameters that decide the result."""
    init, seed = estimator.init, estimator.random_state
    if callable(init):
        init = "a function"
    elif not isinstance(init, str):
        init = check_centers("init", init, estimator.n_clusters, data).tobytes().hex()
    settings = [str(getattr(estimator, name)) for name in _DECIDING]
    # The state of a generator is in the checkpoint.
    seed = int(seed) if isinstance(seed, int | np.integer) else None
    rows = data.shape, str(data.dtype), data.on_sphere, checksum(data)
    return hashlib.sha256(repr((settings, init, seed, rows)).encode()).hexdigest()
